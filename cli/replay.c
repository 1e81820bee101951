#include "replay/replay.h"

#include "base/interrupt.h"
#include "base/message.h"
#include "cli/bandwidth.h"
#include "cli/commands.h"
#include "cli/destination.h"
#include "cli/output.h"
#include "cli/parts.h"
#include "cli/screen.h"
#include "cli/tapes.h"
#include "format/names.h"
#include "report/excerpt/cut.h"
#include "runtime/options.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

enum {
	EXIT_DIVERGED = 125,
	DEFAULT_JOIN_SECONDS = 60,
	MAX_ROUNDS = 1000000,
	LINES_AROUND_REPORT = 6
};

static const char *rendezvous_option(const char *place)
{
	const char *colon = strrchr(place, ':');

	if (!colon || colon == place)
		die("--rendezvous takes HOST:PORT, not '%s'", place);
	number_option("the port of --rendezvous", colon + 1, 1, UINT16_MAX);
	return place;
}

void take_replay_option(struct replay_request *request, int option)
{
	switch (option) {
	case 'o':
		request->output = optarg;
		break;
	case 'P':
		snprintf(request->options.provider, sizeof(request->options.provider), "%s",
			 optarg);
		break;
	case 'd':
		snprintf(request->options.device.name, sizeof(request->options.device.name), "%s",
			 optarg);
		break;
	case 'i':
		request->options.device.port = (int)number_option("--port", optarg, 1, UINT8_MAX);
		break;
	case 'g':
		request->options.device.gid_index =
			(int)number_option("--gid-index", optarg, 0, UINT8_MAX);
		break;
	case 'p':
		request->options.fast = !strcmp(optarg, "fast");
		if (!request->options.fast && strcmp(optarg, "recorded") != 0)
			die("--pace takes recorded|fast, not '%s'", optarg);
		break;
	case 'n':
		request->rounds = number_option("--repeat", optarg, 1, MAX_ROUNDS);
		break;
	case 'f':
		add_fault(&request->options.faults, optarg);
		break;
	case 'k':
		request->finding = finding_option(optarg);
		break;
	case 'r':
		request->meeting.rendezvous = rendezvous_option(optarg);
		break;
	default:
		request->meeting.patience =
			(int64_t)number_option("--join-timeout", optarg, 1, 86400) * SECOND;
		break;
	}
}

static bool read_options(struct replay_request *request, int count, char **arguments)
{
	static const struct option options[] = {{"output", required_argument, NULL, 'o'},
						REPLAY_OPTIONS,
						{"repeat", required_argument, NULL, 'n'},
						{"rendezvous", required_argument, NULL, 'r'},
						{"join-timeout", required_argument, NULL, 't'},
						{"json", no_argument, NULL, 'j'},
						RUN_OPTION,
						{0}};
	bool json = false;

	for (int option; (option = next_option(count, arguments, ":o:", options)) >= 0;) {
		if (option == 'j')
			json = true;
		else
			take_replay_option(request, option);
	}
	return json;
}

/* Tasks that meet through the folder must all think of the same name. */
static char *default_output(const struct meeting *meeting)
{
	char name[NAME_MAX];

	if (meeting->tasks > 1 && !launcher_job(name, sizeof(name)))
		return format("fabtape-replay");
	options_default_folder(name, sizeof(name));
	return format("%s-replay", name);
}

/* "stall (tag-differs) of fi_tsend and fi_trecv" */
static struct phrase say_identity(const struct finding *finding)
{
	struct phrase text = phrase("%s (%s)", finding_kind_name(finding->kind),
				    cause_table[finding->cause].name);
	const char *joint = " of ";

	for (enum call_role role = 0; role < CALL_ROLE_COUNT; role++) {
		if (!finding->calls[role].present)
			continue;
		phrase_add(&text, "%s%s", joint, call_table[finding->calls[role].call].name);
		joint = " and ";
	}
	return text;
}

static struct phrase say_difference(const struct replay_result *result)
{
	struct phrase text = {{0}};

	if (result->verdict == REPLAY_DIFFERENT && report_has_errors(&result->recorded))
		return phrase("The recording has a %s, and the replay a %s.",
			      say_identity(result->recorded.findings.items[0]).text,
			      say_identity(result->replayed.findings.items[0]).text);
	if (result->verdict != REPLAY_CLEAN || !report_has_errors(&result->recorded))
		return text;

	const struct finding *first = result->recorded.findings.items[0];

	if (first->kind == FINDING_BUFFER_REUSE)
		text = phrase(
			"A replay keeps each buffer until its completion, so it cannot show the "
			"recorded %s.",
			finding_kind_name(first->kind));
	else if (first->cause == CAUSE_STALE_REGISTRATION)
		text = phrase("A replay never maps a registered buffer anew, so this fits a stale "
			      "registration in the program.");
	else if (first->kind == FINDING_CONTEXT_REUSE)
		text = phrase("A replay gives each operation a context of its own, so it cannot "
			      "show the recorded %s.",
			      finding_kind_name(first->kind));
	else if (first->cause == CAUSE_FILE_LIMIT || first->cause == CAUSE_LOCKED_MEMORY_LIMIT)
		text = phrase("The recording met a limit, and a replay runs under your own. Set "
			      "ulimit -%c as it was there.",
			      first->cause == CAUSE_FILE_LIMIT ? 'n' : 'l');
	else if (first->cause == CAUSE_OUTSIDE_CALL)
		text = phrase("The recorded crash was outside the library's calls, and a replay "
			      "makes only those.");
	else if (strcmp(platform_name(&result->recorded_on).text,
			platform_name(&result->replayed_on).text) != 0)
		text = phrase("This does not clear %s, where the %s was recorded.",
			      platform_name(&result->recorded_on).text,
			      finding_kind_name(first->kind));
	else if (first->cause == CAUSE_IN_CALL)
		text = phrase(
			"It did not crash with the replay's own buffers, so check the pointers "
			"that the program gave; --repeat gives a race more chances.");
	else
		text = phrase("The recorded %s did not come back; --repeat gives it more chances.",
			      finding_kind_name(first->kind));
	if (first->imitation.text[0])
		phrase_add(&text, " To imitate it, add --fault %s", first->imitation.text);
	return text;
}

static struct phrase say_caveat(const struct replay_result *result)
{
	struct phrase text = say_difference(result);

	if (result->verdict == REPLAY_CLEAN && result->left_out.text[0])
		phrase_add(&text,
			   "%sIt ran without some of the recording's variables; export those "
			   "that apply here.",
			   text.text[0] ? " " : "");
	return text;
}

/* The waits before and after the traffic are no part of it. */
static struct phrase say_traffic(const struct report *report)
{
	return report->duration
		       ? phrase(", with %s of traffic", phrase_duration(report->duration).text)
		       : (struct phrase){{0}};
}

static void print_text(const struct replay_request *request, const struct replay_result *result)
{
	struct phrase adapted = result->round.adapted;

	printf("Recorded on %s%s.\n", platform_name(&result->recorded_on).text,
	       say_traffic(&result->recorded).text);
	if (result->replayed_on.provider.text[0])
		printf("Replayed on %s%s; the tapes are in %s.\n",
		       platform_name(&result->replayed_on).text,
		       say_traffic(&result->replayed).text, request->output);
	if (adapted.text[0])
		printf("Adapted to this machine: %s\n", adapted.text);
	if (result->settings.text[0])
		printf("Set as in the recording: %s\n", result->settings.text);
	if (result->left_out.text[0])
		printf("Set in the recording, and left out: %s\n", result->left_out.text);
	if (result->round.order_given_up)
		printf("The recorded order between processes had to be given up %s.\n",
		       phrase_count(result->round.order_given_up, "time", "times").text);
	if (result->verdict != REPLAY_DIVERGED) {
		int rows = print_anomalies_side_by_side(&result->recorded, &result->replayed);

		putchar('\n');
		print_report(stdout, &result->replayed, rows + LINES_AROUND_REPORT);
	}
	printf("\nVerdict: %s", replay_verdict_name(result->verdict));
	if (request->rounds > 1)
		printf(" (reproduced in %" PRIu64 " of %s)", result->reproductions,
		       phrase_count(result->rounds, "round", "rounds").text);
	printf(".%s%s\n", say_caveat(result).text[0] ? " " : "", say_caveat(result).text);
}

static json_t *platform_to_json(const struct platform *platform)
{
	if (!platform->provider.text[0])
		return json_null();

	json_t *object = json_object();

	for (size_t i = 0; i < PLATFORM_FIELDS && platform->fields[i].key; i++)
		json_object_set_new(object, platform->fields[i].key,
				    json_text(platform->fields[i].value.text));
	return object;
}

static json_t *text_or_null(const char *text)
{
	return *text ? json_text(text) : json_null();
}

static json_t *result_to_json(const struct replay_request *request,
			      const struct replay_result *result)
{
	json_t *object = report_to_json(&result->replayed);

	json_object_update_new(
		object, json_pack("{ss sf sf so so sI sI sI so so so so}", "verdict",
				  replay_verdict_name(result->verdict), "recorded_seconds",
				  (double)result->recorded.duration / SECOND, "replayed_seconds",
				  (double)result->replayed.duration / SECOND, "recorded_on",
				  platform_to_json(&result->recorded_on), "replayed_on",
				  platform_to_json(&result->replayed_on), "rounds",
				  (json_int_t)result->rounds, "reproductions",
				  (json_int_t)result->reproductions, "order_given_up",
				  (json_int_t)result->round.order_given_up, "settings",
				  text_or_null(result->settings.text), "stopped",
				  text_or_null(result->round.message.text), "caveat",
				  text_or_null(say_caveat(result).text), "output",
				  json_text(request->output)));
	json_object_set_new(object, "bandwidth",
			    bandwidth_pairs_to_json(&result->recorded.traffic,
						    &result->replayed.traffic, "recorded",
						    "replayed"));
	json_object_set_new(object, "adapted", text_or_null(result->round.adapted.text));
	json_object_set_new(object, "left_out", text_or_null(result->left_out.text));
	return object;
}

static void trim_edges(struct tapeset *set)
{
	vector_each(tape, &set->tapes) {
		struct excerpt excerpt;

		if (!(*tape)->has_edge)
			continue;
		excerpt_trim_edges(&excerpt, set);
		tapeset_close(set);
		report_free(&excerpt.report);
		*set = excerpt.set;
		return;
	}
}

/* A round that the user has cut short shows nothing, but an earlier one may have. */
static bool has_verdict(const struct replay_result *result)
{
	return !interrupt_caught() || (result->rounds && result->verdict != REPLAY_DIVERGED);
}

static int lead(struct replay_request *request, struct tapeset *set, bool json)
{
	static const int statuses[] = {[REPLAY_CLEAN] = 0,
				       [REPLAY_DIVERGED] = EXIT_DIVERGED,
				       [REPLAY_DIFFERENT] = 1,
				       [REPLAY_REPRODUCED] = 1};
	struct replay_result result;
	struct replay replay;

	if (!folder_make(request->output) || access(request->output, W_OK))
		die("cannot write to %s: %s", request->output, strerror(errno));
	trim_edges(set);
	replay_lead(&replay, request, set, &result);
	warn_of_gaps(set);
	if (result.round.message.text[0] &&
	    !report_has(&result.replayed, FINDING_CRASH, SEVERITY_ERROR))
		complain("the replay stopped early: %s", result.round.message.text);
	if (json && has_verdict(&result))
		print_json(result_to_json(request, &result), false);
	else if (has_verdict(&result))
		print_text(request, &result);
	fflush(stdout);

	int status = statuses[result.verdict];

	replay_end(&replay, &result);
	return status;
}

/* Only task 0 has a verdict, so the launcher's exit status is that task's. */
static int follow(const struct replay_request *request)
{
	struct phrase error;

	if (replay_follow(request, &error))
		return 0;
	complain("%s", error.text);
	return EXIT_DIVERGED;
}

int replay_command(int count, char **arguments)
{
	struct replay_request request = {.meeting.patience = DEFAULT_JOIN_SECONDS * SECOND,
					 .options.device.gid_index = -1,
					 .rounds = 1,
					 .finding = FINDING_KIND_COUNT};
	bool json = read_options(&request, count, arguments);
	struct tapeset set = {0};
	struct phrase ignored;

	meeting_find_place(&request.meeting);

	char *fresh = default_output(&request.meeting);

	request.meeting.folder = request.output = request.output ? request.output : fresh;
	/* Those that would wait at the folder end at once too. */
	if (!request.meeting.task || !request.meeting.rendezvous)
		guard_folder(request.output, true, arguments + optind);
	if (!request.meeting.task)
		open_tapes(count, arguments, &set);
	else if (request.meeting.rendezvous && optind < count)
		tapeset_open(&set, arguments + optind, (size_t)(count - optind), &ignored);

	char *shim = find_part(PART_SHIM);

	request.shim = shim;
	request.meeting.set = set.tapes.count ? &set : NULL;

	int status = request.meeting.task ? follow(&request) : lead(&request, &set, json);

	free(shim);
	free(fresh);
	tapeset_close(&set);
	return status;
}
