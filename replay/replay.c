#include "replay/replay.h"

#include "base/interrupt.h"
#include "base/message.h"
#include "replay/planner.h"
#include "runtime/launch.h"
#include "runtime/supervisor/owned.h"

#include <errno.h>
#include <stdio.h>

const char *replay_verdict_name(enum replay_verdict verdict)
{
	return (const char *[]){"clean", "diverged", "different", "reproduced"}[verdict];
}

static void make_scratch(char *path, size_t size)
{
	const char *parent = getenv("TMPDIR");

	snprintf(path, size, "%s/fabtape-XXXXXX", parent && *parent == '/' ? parent : "/tmp");
	if (!temporary_folder(path))
		die("cannot make %s: %s", path, strerror(errno));
}

static struct phrase settings_applied(const char *scratch)
{
	struct phrase text = {{0}};
	struct mapping file;

	if (!file_map(plan_path(scratch, 0).text, &file))
		return text;

	const struct plan *plan = (const struct plan *)file.data;
	const char *setting = plan_array(plan, settings, char);

	for (size_t i = 0; i < plan->settings.count; i++, setting += strlen(setting) + 1)
		if (!getenv(phrase("%.*s", (int)strcspn(setting, "="), setting).text))
			phrase_add(&text, "%s%s", text.text[0] ? " " : "", setting);
	file_unmap(&file);
	return text;
}

static enum replay_verdict judge(const struct replay_request *request,
				 const struct report *recorded, const struct report *replayed,
				 const struct round_result *round)
{
	/* The others were stopped in the middle of things, and that is no finding of theirs. */
	bool cut_short = round->outcome == OUTCOME_DIVERGED;

	for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT && !round->lost_task; kind++) {
		bool came_back = request->finding == FINDING_KIND_COUNT
					 ? report_has(recorded, kind, SEVERITY_ERROR) &&
						   report_has(replayed, kind, SEVERITY_ERROR)
					 : kind == request->finding &&
						   report_has(replayed, kind, SEVERITY_NOTE);

		if (came_back &&
		    !(cut_short && (kind == FINDING_STALL || kind == FINDING_LOST_MESSAGE)))
			return REPLAY_REPRODUCED;
	}
	if (cut_short)
		return REPLAY_DIVERGED;
	if (report_has_errors(replayed))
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
static void run_rounds(struct replay *replay, struct tapeset *set, struct orders orders,
		       struct replay_result *result)
{
	const struct replay_request *request = replay->request;
	struct paths kept = {0};

	while (result->rounds < request->rounds && !interrupt_caught()) {
		struct report report;

		orders.owner = launch_claim();

		struct round_result round = leader_run_round(&replay->leader, set, &orders);
		struct paths tapes = owned_tapes(request->output, orders.owner);

		check_round(set, &tapes, &report, &result->replayed_on);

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
static bool plan(const struct replay *replay, struct tapeset *set, struct replay_result *result,
		 struct orders *orders)
{
	interrupt_allow();

	bool planned = planner_run(set, replay->scratch, &result->recorded, &orders->shape);

	interrupt_defer();
	return planned;
}

void replay_lead(struct replay *replay, const struct replay_request *request, struct tapeset *set,
		 struct replay_result *result)
{
	struct leader *leader = &replay->leader;
	struct orders orders = request->orders;

	*result =
		(struct replay_result){.verdict = REPLAY_DIVERGED, .recorded_on = platform_of(set)};
	*replay = (struct replay){.request = request};
	interrupt_defer();
	make_scratch(replay->scratch, sizeof(replay->scratch));
	*leader = (struct leader){
		{request->shim, replay->scratch, request->output, .address = phrase("127.0.0.1")},
		allocate(request->meeting.tasks, sizeof(struct peer_link)),
		request->meeting.tasks};
	for (uint32_t task = 0; task < leader->tasks; task++)
		leader->links[task].socket = -1;
	if (leader->tasks > 1 && !meeting_host(&request->meeting, leader->links,
					       &leader->site.address, &result->round.message))
		return;
	if (!plan(replay, set, result, &orders)) {
		result->round.message =
			phrase("cannot write in %s: %s", replay->scratch, strerror(errno));
		return;
	}
	result->settings = settings_applied(replay->scratch);
	leader_assign(
		leader, set,
		!strcmp(orders.provider[0] ? orders.provider : result->recorded_on.provider.text,
			"shm"));
	run_rounds(replay, set, orders, result);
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
	struct site site = {request->shim, .task = request->meeting.task};
	struct peer_link link = {.socket = -1};
	char scratch[256];

	if (!meeting_join(&request->meeting, &link, &site.address, error))
		return false;
	make_scratch(scratch, sizeof(scratch));
	site.scratch = site.output = scratch;
	interrupt_defer();

	bool served = follower_serve(&site, &link, error);

	temporary_remove(scratch);
	interrupt_allow();
	return served;
}
