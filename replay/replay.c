#include "replay/replay.h"

#include "base/interrupt.h"
#include "base/message.h"
#include "check/identity.h"
#include "format/hash.h"
#include "replay/script/write.h"
#include "replay/tuning.h"
#include "runtime/launch.h"
#include "runtime/supervisor/owned.h"

#include <errno.h>
#include <stdio.h>

const char *replay_verdict_name(enum replay_verdict verdict)
{
	return (const char *[]){"clean", "diverged", "different", "reproduced"}[verdict];
}

struct names {
	struct phrase text;
	size_t more;
};

static void names_add(struct names *names, const char *name)
{
	enum { ROOM_FOR_COUNT = 32 };

	if (strlen(names->text.text) + strlen(name) + ROOM_FOR_COUNT < sizeof(names->text.text))
		phrase_add(&names->text, "%s%s", names->text.text[0] ? " " : "", name);
	else
		names->more++;
}

static struct phrase names_text(struct names *names)
{
	if (names->more)
		phrase_add(&names->text, " and %zu more", names->more);
	return names->text;
}

static struct phrase settings_applied(const char *scratch)
{
	struct names names = {.more = 0};
	const struct script *script = script_open(scratch, 0);

	if (!script)
		return names.text;

	const char *setting = script_array(script, settings, char);

	for (size_t i = 0; i < script->settings.count; i++, setting += strlen(setting) + 1)
		if (!getenv(phrase("%.*s", (int)strcspn(setting, "="), setting).text))
			names_add(&names, setting);
	script_close(script);
	return names_text(&names);
}

static struct phrase settings_left_out(const struct tapeset *set)
{
	struct names names = {.more = 0};
	struct map listed = {0};

	vector_each(tape, &set->tapes) {
		vector_each(setting, &(*tape)->settings) {
			uint64_t key = hash_bytes(setting->name, strlen(setting->name));

			if (map_get(&listed, key) || !is_tuning(setting) ||
			    is_safe_tuning(setting) || getenv(setting->name))
				continue;
			map_put(&listed, key, setting);
			names_add(&names, setting->name);
		}
	}
	map_free(&listed, NULL);
	return names_text(&names);
}

static bool came_back(const struct replay_request *request, const struct report *recorded,
		      const struct finding *finding)
{
	const struct finding *first = report_find_same(recorded, finding);

	if (request->finding != FINDING_KIND_COUNT)
		return finding->kind == request->finding ||
		       (first && first->kind == request->finding);
	return finding->severity == SEVERITY_ERROR && first && is_to_be_reproduced(first);
}

static enum replay_verdict judge(const struct replay_request *request,
				 const struct report *recorded, const struct report *replayed,
				 const struct round_result *round)
{
	/* The others were stopped in the middle of things, and that is no finding of theirs. */
	bool cut_short = round->outcome == OUTCOME_DIVERGED;

	if (round->lost_task)
		return REPLAY_DIVERGED;
	vector_each(finding, &replayed->findings)
		if (came_back(request, recorded, *finding) &&
		    !(cut_short && ((*finding)->kind == FINDING_STALL ||
				    (*finding)->kind == FINDING_LOST_MESSAGE)))
			return REPLAY_REPRODUCED;
	if (request->finding == FINDING_KIND_COUNT && ends_have_traded_places(recorded, replayed))
		return REPLAY_REPRODUCED;
	if (cut_short ? report_has(replayed, FINDING_CRASH, SEVERITY_ERROR)
		      : report_has_errors(replayed))
		return REPLAY_DIFFERENT;
	return round->outcome == OUTCOME_RAN ? REPLAY_CLEAN : REPLAY_DIVERGED;
}

static void check_round(const struct tapeset *recording, const struct paths *tapes,
			struct report *report, struct platform *platform)
{
	struct tapeset set;
	struct phrase error;

	*report = (struct report){0};
	if (!tapes->list.count || !tapeset_open(&set, tapes->list.items, tapes->list.count, &error))
		return;
	check_run(&(struct check_request){.set = &set, .recording = recording}, report);
	*platform = platform_of(&set);
	tapeset_close(&set);
}

/* Only the tapes of the round that is reported are kept. */
static void run_rounds(struct replay *replay, struct tapeset *set, struct round_options options,
		       struct replay_result *result)
{
	const struct replay_request *request = replay->request;
	struct paths kept = {0};

	while (result->rounds < request->rounds && !interrupt_caught()) {
		struct report report;

		options.owner = launch_claim();

		struct round_result round = leader_run_round(&replay->leader, set, &options);
		struct paths tapes = owned_tapes(request->output, options.owner);

		check_round(set, &tapes, &report, &result->replayed_on);
		report_carry_blame(&report, &result->recorded, options.faults.text[0]);
		if (round.outcome == OUTCOME_RAN &&
		    report_has(&report, FINDING_INCOMPLETE_TAPE, SEVERITY_WARNING)) {
			round.outcome = OUTCOME_DIVERGED;
			round.message = phrase("the replay's own tapes are incomplete");
		}

		enum replay_verdict verdict = judge(request, &result->recorded, &report, &round);

		result->reproductions += verdict == REPLAY_REPRODUCED;
		if (!result->rounds++ || verdict > result->verdict) {
			report_free(&result->replayed);
			paths_free(&kept, true);
			result->verdict = verdict;
			result->replayed = report;
			result->round = round;
			kept = tapes;
		} else {
			report_free(&report);
			paths_free(&tapes, true);
		}
		if (verdict == REPLAY_DIVERGED) {
			result->round.message = round.message;
			break;
		}
	}
	paths_free(&kept, false);
}

/* This can take long, and has nothing to wind down. */
static bool write_scripts(const struct replay *replay, struct tapeset *set, struct report *report,
			  struct board_shape *shape)
{
	interrupt_allow();

	bool written = scripts_write(set, replay->scratch, report);

	for (size_t i = 0; written && i < set->tapes.count; i++)
		written = script_add_tape(set->tapes.items[i], replay->scratch, i);

	const struct script *script = written ? script_open(replay->scratch, 0) : NULL;

	if (script) {
		*shape = script->board;
		script_close(script);
	}
	interrupt_defer();
	return script;
}

static bool stays_on_one_machine(const char *provider)
{
	for (unsigned api = 0; api < API_COUNT; api++)
		if (replay_apis[api]->local_provider &&
		    !strcmp(replay_apis[api]->local_provider, provider))
			return true;
	return false;
}

void replay_lead(struct replay *replay, const struct replay_request *request, struct tapeset *set,
		 struct replay_result *result)
{
	struct leader *leader = &replay->leader;
	struct round_options options = request->options;

	*result =
		(struct replay_result){.verdict = REPLAY_DIVERGED, .recorded_on = platform_of(set)};
	*replay = (struct replay){.request = request};
	interrupt_defer();
	scratch_make(replay->scratch, sizeof(replay->scratch));
	*leader = (struct leader){
		{request->shim, replay->scratch, request->output, .address = phrase("127.0.0.1")},
		allocate(request->meeting.tasks, sizeof(struct peer_link)),
		request->meeting.tasks};
	for (uint32_t task = 0; task < leader->tasks; task++)
		leader->links[task].socket = -1;
	if (leader->tasks > 1 && !meeting_host(&request->meeting, leader->links,
					       &leader->own.address, &result->round.message))
		return;
	if (!write_scripts(replay, set, &result->recorded, &options.shape)) {
		result->round.message =
			phrase("cannot write in %s: %s", replay->scratch, strerror(errno));
		return;
	}
	result->settings = settings_applied(replay->scratch);
	result->left_out = settings_left_out(set);
	leader_assign(leader, set,
		      stays_on_one_machine(options.provider[0]
						   ? options.provider
						   : result->recorded_on.provider.text));
	run_rounds(replay, set, options, result);
}

void replay_end(struct replay *replay, struct replay_result *result)
{
	leader_dismiss(&replay->leader);
	temporary_remove(replay->scratch);
	report_free(&result->recorded);
	report_free(&result->replayed);
	interrupt_allow();
}

bool replay_follow(const struct replay_request *request, struct phrase *error)
{
	struct task own = {request->shim, .number = request->meeting.task};
	struct peer_link link = {.socket = -1};
	char scratch[256];

	if (!meeting_join(&request->meeting, &link, &own.address, error))
		return false;
	scratch_make(scratch, sizeof(scratch));
	own.scratch = own.output = scratch;
	interrupt_defer();

	bool served = follower_serve(&own, &link, error);

	temporary_remove(scratch);
	interrupt_allow();
	return served;
}
