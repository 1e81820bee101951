#include "report/shrink.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/interrupt.h"
#include "base/message.h"
#include "base/progress.h"
#include "check/check.h"
#include "cli/commands.h"
#include "cli/destination.h"
#include "cli/parts.h"
#include "cli/tapes.h"

enum { DEFAULT_SECONDS = 240, EXIT_NOT_REPRODUCED = 1 };

struct shelf {
	const char *folder;
	size_t tapes;
	int64_t start;
	struct phrase size;
};

static struct phrase say_size(const struct report *report)
{
	uint64_t longest = 0;

	vector_each(row, &report->traffic.sizes)
		longest = MAX(longest, (*row)->most);
	return phrase("%s, %s of up to %s",
		      phrase_count(report->processes, "process", "processes").text,
		      phrase_count(report->tally.operations, "operation", "operations").text,
		      phrase_size(longest).text);
}

static char *tape_path(const char *folder, size_t process)
{
	return format("%s/process-%zu.tape", folder, process);
}

/* The last result stays whole until all of the next one is on the disk. */
static void shelve(void *self, const struct excerpt *excerpt)
{
	struct shelf *shelf = self;
	size_t count = excerpt->set.tapes.count;
	char *drafts = format("%s/.drafts-XXXXXX", shelf->folder);

	if (!temporary_folder(drafts))
		die("cannot write to %s: %s", shelf->folder, strerror(errno));
	for (size_t i = 0; i < count; i++) {
		char *draft = tape_path(drafts, i);

		if (!tape_save(excerpt->set.tapes.items[i], draft))
			die("cannot write to %s: %s", shelf->folder, strerror(errno));
		free(draft);
	}
	for (size_t i = 0; i < MAX(shelf->tapes, count); i++) {
		char *draft = tape_path(drafts, i), *path = tape_path(shelf->folder, i);

		if (i < count ? rename(draft, path) : unlink(path))
			die("cannot write %s: %s", path, strerror(errno));
		free(draft);
		free(path);
	}
	temporary_remove(drafts);
	free(drafts);
	shelf->tapes = excerpt->set.tapes.count;
	shelf->size = say_size(&excerpt->report);
	progress_end();
	printf("%6.1f s: %s\n", (double)(time_now() - shelf->start) / SECOND, shelf->size.text);
	fflush(stdout);
}

/* Returns a folder in it for the replays. */
static char *prepare_folder(const char *folder)
{
	char *scratch = format("%s/.replay-XXXXXX", folder);

	if (!folder_make(folder) || !temporary_folder(scratch))
		die("cannot write to %s: %s", folder, strerror(errno));
	return scratch;
}

static int64_t read_options(struct replay_request *request, struct shelf *shelf, int count,
			    char **arguments)
{
	static const struct option options[] = {{"output", required_argument, NULL, 'o'},
						{"time", required_argument, NULL, 'T'},
						REPLAY_OPTIONS,
						RUN_OPTION,
						{0}};
	uint64_t seconds = DEFAULT_SECONDS;

	for (int option; (option = next_option(count, arguments, ":o:", options)) >= 0;) {
		if (option == 'o')
			shelf->folder = optarg;
		else if (option == 'T')
			seconds = number_option("--time", optarg, 1, UINT32_MAX);
		else
			take_replay_option(request, option);
	}
	if (!shelf->folder)
		die("shrink needs -o DIR; see fabtape shrink --help");
	return (int64_t)seconds * SECOND;
}

/* The Nth operation of the recording is another one, or none, in each cut. */
static void widen_faults(struct phrase *faults)
{
	struct phrase given = *faults;

	if (!strstr(given.text, "nth="))
		return;
	*faults = (struct phrase){{0}};
	for (char *rest, *fault = strtok_r(given.text, ";", &rest); fault;
	     fault = strtok_r(NULL, ";", &rest))
		add_fault(faults,
			  phrase("%s%s", fault, strstr(fault, "nth=") ? ",nth=1,count=all" : "")
				  .text);
	printf("A cut changes which operation is the nth, so the fault is: %s\n", faults->text);
}

static int tell_result(const struct shrink_request *request, const struct shrink_result *result,
		       const struct shelf *shelf)
{
	const struct finding *finding = request->finding;
	const char *kind = finding_kind_name(finding->kind);

	if (!result->found) {
		complain("the %s did not come back in %s%s%s%s%s%s", kind,
			 phrase_count(result->replays, "replay", "replays").text,
			 result->finished ? "" : ", and then the search was stopped",
			 result->divergence.text[0] ? "; one diverged: " : "",
			 result->divergence.text,
			 finding->imitation.text[0] && !request->replay.options.faults.text[0]
				 ? "; to imitate it, add --fault "
				 : "",
			 request->replay.options.faults.text[0] ? "" : finding->imitation.text);
		return EXIT_NOT_REPRODUCED;
	}
	printf("%s after %s. %s has the %s in %s.\n",
	       result->finished	    ? "Done"
	       : interrupt_caught() ? "Interrupted"
				    : "Time is up",
	       phrase_count(result->replays, "replay", "replays").text, shelf->folder, kind,
	       shelf->size.text);
	if (result->control.text[0])
		printf("Like the whole tapes, it is clean %s.\n", result->control.text);
	if (result->tries > 1)
		printf("It shows only on some runs; replay with --repeat %u.\n", result->tries);
	return 0;
}

int shrink_command(int count, char **arguments)
{
	struct shelf shelf = {.start = time_now()};
	struct tapeset set;
	struct report report;
	struct shrink_request request = {{.meeting.tasks = 1,
					  .options.device.gid_index = -1,
					  .rounds = 1,
					  .finding = FINDING_KIND_COUNT},
					 &set,
					 &report,
					 .improved = shelve,
					 .self = &shelf};

	request.deadline = shelf.start + read_options(&request.replay, &shelf, count, arguments);
	guard_folder(shelf.folder, false, arguments + optind);
	open_tapes(count, arguments, &set);
	check_run(&(struct check_request){.set = &set}, &report);
	request.finding = choose_finding(&report, request.replay.finding);
	if (!request.finding)
		die("check finds nothing in these tapes, so there is nothing to shrink towards");
	warn_of_gaps(&set);

	char *shim = find_part(PART_SHIM), *scratch = prepare_folder(shelf.folder);

	request.replay.finding = request.finding->kind;
	request.replay.shim = shim;
	request.replay.output = scratch;
	printf("Shrinking %s, for the %s.\n", say_size(&report).text,
	       finding_kind_name(request.finding->kind));
	widen_faults(&request.replay.options.faults);
	fflush(stdout);
	interrupt_defer();

	struct shrink_result result = shrink(&request);
	int status = tell_result(&request, &result, &shelf);

	temporary_remove(scratch);
	/* With a result, Ctrl-C is the user's way to say that it is small enough. */
	if (!result.found)
		interrupt_allow();
	free(scratch);
	free(shim);
	report_free(&report);
	tapeset_close(&set);
	return status;
}
