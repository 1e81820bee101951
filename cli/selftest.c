/* Tries record, check and replay on what this machine has, as a user would run them. */
#include "base/file.h"
#include "base/message.h"
#include "base/time.h"
#include "check/check.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/parts.h"
#include "cli/selftest_crew.h"

#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

enum { EXIT_UNSUPPORTED = 3, COST_ROUNDS = 2, MOST_ARGUMENTS = 16 };

#define HEALTHY FINDING_KIND_COUNT
#define ROW "  %-22s %-30s %-12s %s\n"

static const struct trial {
	const char *title, *name, *mix;
	const char *option, *fault; /* the fault is for process 0 */
	enum finding_kind finding;
} trials[] = {
	{"messages", "messages", "messages", .finding = HEALTHY},
	{"writes and reads", "one-sided", "one-sided", .finding = HEALTHY},
	{"the same, read back", "readback", "one-sided", "--readback", .finding = HEALTHY},
	{"a corrupt message", "corrupt-message", "messages", NULL, "corrupt:size=1024,offset=100",
	 FINDING_DATA_MISMATCH},
	{"a corrupt write", "corrupt-write", "one-sided", NULL, "corrupt:size=65536,offset=5000",
	 FINDING_DATA_MISMATCH},
	{"a lost message", "lost-message", "lossy-messages", NULL, "drop:size=1024",
	 FINDING_LOST_MESSAGE},
};

/* One API on one provider or device. */
struct testbed {
	const struct crew *crew;
	const char *api, *provider, *device;
	char *program;
};

struct cell {
	struct phrase text;
	bool is_right;
};

static struct phrase make_place(const struct testbed *testbed, const char *name)
{
	struct phrase place = phrase("%s/%s-%s", testbed->crew->folder, testbed->api, name);

	if (!folder_make(place.text))
		die("cannot make the folder %s: %s", place.text, strerror(errno));
	return place;
}

static int run_mix(const struct testbed *testbed, const struct trial *trial, const char *place,
		   bool is_recorded)
{
	struct phrase tapes = phrase("%s/tapes", place);
	const char *commands[2][MOST_ARGUMENTS] = {{0}};

	for (unsigned side = 0; side < 2; side++) {
		const char *recorder[] = {testbed->crew->fabtape,
					  "record",
					  "-o",
					  tapes.text,
					  trial->option,
					  trial->fault && !side ? "--fault" : NULL,
					  side ? NULL : trial->fault,
					  "--"};
		const char *program[] = {testbed->program,
					 trial->mix,
					 place,
					 side ? "1" : "0",
					 testbed->crew->tasks > 1 ? "apart" : "local",
					 testbed->provider,
					 testbed->device};
		size_t count = 0;

		for (size_t i = 0; is_recorded && i < countof(recorder); i++)
			if (recorder[i])
				commands[side][count++] = recorder[i];
		memcpy(commands[side] + count, program, sizeof(program));
	}
	return crew_run_pair(testbed->crew, place,
			     (const char *const *const[]){commands[0], commands[1]});
}

static struct phrase first_line(const char *place, const char *name)
{
	struct phrase line = {{0}};
	FILE *file = fopen(phrase("%s/%s", place, name).text, "re");

	if (file && fgets(line.text, sizeof(line.text), file))
		line.text[strcspn(line.text, "\n")] = '\0';
	if (file)
		fclose(file);
	return line;
}

/* A busy machine earns other warnings, such as for a late receive. */
static const struct finding *first_that_matters(const struct report *report)
{
	vector_each(finding, &report->findings)
		if ((*finding)->severity == SEVERITY_ERROR ||
		    (*finding)->kind == FINDING_DATA_MISMATCH)
			return *finding;
	return NULL;
}

static struct cell judge_report(const struct trial *trial, const struct report *report, int status)
{
	const struct finding *first = first_that_matters(report);
	uint64_t verified = report->tally.verified,
		 all = verified + report->tally.mismatched + tally_unverified(&report->tally);

	if (trial->finding != HEALTHY)
		return (struct cell){
			phrase("%s", first ? finding_kind_name(first->kind) : "nothing found"),
			first && first->kind == trial->finding};
	if (first)
		return (struct cell){phrase("%s", finding_kind_name(first->kind)), false};
	if (status)
		return (struct cell){phrase("the program failed"), false};
	return (struct cell){phrase("%" PRIu64 " of %" PRIu64 " verified", verified, all),
			     all && verified == all};
}

static struct cell check_tapes(const struct trial *trial, const char *place, int status)
{
	struct phrase tapes = phrase("%s/tapes", place), error;
	struct tapeset set;
	struct report report = {0};

	if (!tapeset_open(&set, (char *[]){tapes.text}, 1, &error))
		return (struct cell){phrase("no tapes"), false};
	check_run(&(struct check_request){.set = &set}, &report);

	struct cell cell = judge_report(trial, &report, status);

	report_free(&report);
	tapeset_close(&set);
	return cell;
}

static struct cell replay_tapes(const struct testbed *testbed, const struct trial *trial,
				const char *place)
{
	struct phrase tapes = phrase("%s/tapes", place), again = phrase("%s/replayed", place),
		      result = phrase("%s/replay.%zu.json", place, testbed->crew->task),
		      said = phrase("%s/replay.%zu.txt", place, testbed->crew->task);

	command_run((const char *[]){testbed->crew->fabtape, "replay", tapes.text, "-o", again.text,
				     "--json", trial->fault ? "--fault" : NULL, trial->fault, NULL},
		    result.text, said.text);

	json_t *json = json_load_file(result.text, 0, NULL);
	const char *verdict = json_string_value(json_object_get(json, "verdict"));
	struct cell cell = {phrase("%s", verdict ? verdict : "failed"),
			    verdict && !strcmp(verdict, trial->fault ? "reproduced" : "clean")};

	json_decref(json);
	return cell;
}

static void leave_bundle(const struct testbed *testbed, const char *place)
{
	struct phrase tapes = phrase("%s/tapes", place), bundle = phrase("%s.tgz", place),
		      said = phrase("%s/bundle.txt", place);

	if (command_run((const char *[]){testbed->crew->fabtape, "bundle", tapes.text, "-o",
					 bundle.text, NULL},
			said.text, said.text))
		printf("    There is no bundle; see %s\n", place);
	else
		printf("    Please send %s with this table.\n", bundle.text);
}

/* Returns the exit status that it earns. */
static int run_trial(const struct testbed *testbed, const struct trial *trial)
{
	const struct crew *crew = testbed->crew;
	struct phrase place = make_place(testbed, trial->name);
	int status = run_mix(testbed, trial, place.text, true);
	bool has_run = crew_decide(crew, place.text, first_line(place.text, "platform").text[0]);

	if (!has_run && trial == trials) {
		if (!crew->task)
			fprintf(stderr, "%s\n",
				first_line(place.text, *first_line(place.text, "said.0").text
							       ? "said.0"
							       : "said.1")
					.text);
		return EXIT_BAD_INPUT;
	}

	struct cell replayed = has_run ? replay_tapes(testbed, trial, place.text)
				       : (struct cell){phrase("-"), false};

	if (crew->task)
		return 0;
	if (trial == trials)
		printf("%s, between two processes of %s\n" ROW,
		       first_line(place.text, "platform").text,
		       crew->tasks > 1 ? "two tasks" : "this machine", "", "check", "replay", "");
	if (status == EXIT_UNSUPPORTED) {
		printf(ROW, trial->title, "-", "-", "skipped: the provider has no RMA");
		return 0;
	}

	struct cell checked = check_tapes(trial, place.text, status);
	bool is_right = checked.is_right && replayed.is_right;

	printf(ROW, trial->title, checked.text.text, replayed.text.text, is_right ? "ok" : "MISS");
	if (!is_right)
		leave_bundle(testbed, place.text);
	fflush(stdout);
	return !is_right;
}

static int64_t measure(const struct testbed *testbed, unsigned round, bool is_recorded)
{
	struct phrase place = make_place(testbed, phrase("cost-%u-%d", round, is_recorded).text);
	int64_t time = INT64_MAX;

	run_mix(testbed, &(struct trial){.mix = "round-trips"}, place.text, is_recorded);

	FILE *file = fopen(phrase("%s/round-trip", place.text).text, "re");

	if (file && fread(&time, sizeof(time), 1, file) != 1)
		time = INT64_MAX;
	if (file)
		fclose(file);
	return time;
}

static void tell_cost(const struct testbed *testbed)
{
	int64_t best[2] = {INT64_MAX, INT64_MAX};

	for (unsigned run = 0; run < 2 * COST_ROUNDS; run++) {
		int64_t time = measure(testbed, run / 2, run % 2);

		best[run % 2] = MIN(best[run % 2], time);
	}
	if (!testbed->crew->task && MAX(best[0], best[1]) < INT64_MAX && best[0])
		printf("  A round trip of 64 B takes %.2f us, and recorded %.2f us: %.2f times.\n",
		       (double)best[0] / MICROSECOND, (double)best[1] / MICROSECOND,
		       (double)best[1] / (double)best[0]);
}

static char *program_for(const char *api)
{
	char *shim = find_part(PART_SHIM);
	char *program =
		format("%.*s/fabtape-selftest-%s", (int)(strrchr(shim, '/') - shim), shim, api);

	free(shim);
	return program;
}

static int try_testbed(struct testbed testbed)
{
	int worst = 0;

	testbed.program = program_for(testbed.api);
	if (access(testbed.program, X_OK))
		die("this fabtape was built without that API: there is no %s", testbed.program);
	for (size_t i = 0; i < countof(trials) && worst != EXIT_BAD_INPUT; i++) {
		int status = run_trial(&testbed, &trials[i]);

		worst = MAX(worst, status);
	}
	if (worst != EXIT_BAD_INPUT)
		tell_cost(&testbed);
	free(testbed.program);
	return worst;
}

static bool has_verbs_device(const char *name)
{
	glob_t found;
	bool has =
		!glob(phrase("/sys/class/infiniband/%s", *name ? name : "*").text, 0, NULL, &found);

	globfree(&found);
	return has;
}

static bool was_built_with(const char *api)
{
	char *program = program_for(api);
	bool exists = !access(program, X_OK);

	free(program);
	return exists;
}

int selftest_command(int count, char **arguments)
{
	static const struct option options[] = {{"output", required_argument, NULL, 'o'},
						{"provider", required_argument, NULL, 'P'},
						{"device", required_argument, NULL, 'd'},
						{0}};
	const char *output = NULL, *provider = "", *device = "";
	struct crew crew;
	int of_ofi = 0, of_verbs = 0;

	for (int option; (option = next_option(count, arguments, ":o:", options)) >= 0;)
		*(option == 'o' ? &output : option == 'P' ? &provider : &device) = optarg;
	if (optind < count)
		die("selftest takes no argument, and got '%s'; see fabtape selftest --help",
		    arguments[optind]);
	if (!strcmp(provider, "lnx"))
		setenv("FI_LNX_PROV_LINKS", "shm+tcp", false);
	/* Or libinfinipath would turn a crash into an exit, and leave a file behind. */
	setenv("IPATH_NO_BACKTRACE", "1", false);
	crew_gather(&crew, output);

	bool on_verbs = crew_decide(&crew, crew.folder,
				    !*provider && has_verbs_device(device) &&
					    (*device || was_built_with("verbs")));

	if (!on_verbs || (!*device && was_built_with("ofi")))
		of_ofi = try_testbed((struct testbed){&crew, "ofi", provider, device, NULL});
	if (on_verbs)
		of_verbs = try_testbed((struct testbed){&crew, "verbs", "", device, NULL});

	bool missed = of_ofi == 1 || of_verbs == 1;
	int status = missed ? 1 : MAX(of_ofi, of_verbs);

	if (!crew.task && status != EXIT_BAD_INPUT)
		puts(missed ? "Either fabtape is wrong here, or the fabric is. The bundles tell "
			      "which."
			    : "All is right.");
	fflush(stdout);
	status = crew.task ? 0 : status;
	crew_disband(&crew, missed);
	return status;
}
