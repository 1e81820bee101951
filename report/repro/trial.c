#include "report/repro/trial.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "check/identity.h"
#include "replay/api.h"
#include "replay/script/write.h"
#include "report/repro/bounded.h"
#include "runtime/launch.h"
#include "runtime/supervisor/process.h"

#define LONGEST_STEP (60 * SECOND)

enum { FILE_PASSED, FILE_FAILED };
/* A failure may show only on some runs, and the replay may have had the luck. */
enum { MORE_TRIES = 4 };

struct bench {
	const struct trial *trial;
	char folder[256];
};

static int execute(const struct bench *bench, char *const *arguments)
{
	close_files_from(STDERR_FILENO + 1);
	if (!chdir(bench->folder))
		execvp(arguments[0], arguments);
	fprintf(stderr, "cannot run %s: %s\n", arguments[0], strerror(errno));
	return EXIT_CANNOT_START;
}

static int compile(const void *self)
{
	const struct bench *bench = self;

	if (!file_write(phrase("%s/test.c", bench->folder).text, bench->trial->text,
			strlen(bench->trial->text))) {
		fprintf(stderr, "cannot write in %s: %s\n", bench->folder, strerror(errno));
		return EXIT_CANNOT_START;
	}

	/* There may be a second. */
	struct phrase libraries = phrase("-l%s", bench->trial->library);
	char *second = libraries.text, *first = strsep(&second, " ");

	return execute(bench, (char *[]){"cc", "test.c", "-o", "test", first, second, NULL});
}

static int run_file(const void *self)
{
	const struct bench *bench = self;
	const struct replay_request *request = &bench->trial->replay;

	for (unsigned api = 0; api < API_COUNT; api++)
		for (const char *const *variable = replay_apis[api]->environment; *variable;
		     variable++)
			putenv((char *)*variable);
	if (request->options.faults.text[0]) {
		launch_set(OPTION_OUTPUT, phrase("%s/tapes", bench->folder).text);
		launch_set(OPTION_STACKS, "none");
		launch_set(OPTION_RING_FOLDER, "");
		launch_set(OPTION_FAULT, request->options.faults.text);
		launch_preload(request->shim);
	}
	return execute(bench, (char *[]){"./test", NULL});
}

/* Returns the verdict, in which only the file's own failure counts as reproduced. */
static int run_replay(const void *self)
{
	const struct bench *bench = self;
	const struct trial *trial = bench->trial;
	struct phrase output = phrase("%s/replay", bench->folder);
	struct replay_request request = trial->replay;
	struct replay_result result;
	struct replay replay;

	request.output = output.text;
	request.finding = trial->finding ? trial->finding->kind : FINDING_KIND_COUNT;
	if (!folder_make(output.text))
		return REPLAY_DIVERGED;
	replay_lead(&replay, &request, trial->set, &result);

	enum replay_verdict verdict = result.verdict;

	if (verdict == REPLAY_REPRODUCED && trial->finding &&
	    !report_find_same(&result.replayed, trial->finding))
		verdict = REPLAY_DIFFERENT;
	replay_end(&replay, &result);
	return (int)verdict;
}

static struct bounded_result take_step(const struct bench *bench, const char *doing,
				       int (*run)(const void *self), const char *telling_word)
{
	progress_say("%s", doing);
	return bounded_run(&(struct bounded){bench->folder, LONGEST_STEP, run, bench},
			   telling_word);
}

static struct bounded_result try_file(const struct bench *bench)
{
	return take_step(bench, "running the file", run_file, "FAILED");
}

static struct trial_result result_of(struct bounded_result run)
{
	return (struct trial_result){run.status == FILE_PASSED	 ? TRIAL_PASSES
				     : run.status == FILE_FAILED ? TRIAL_FAILS
								 : TRIAL_NOT_RUN,
				     run.said};
}

static struct trial_result judge(const struct bench *bench)
{
	bool should_fail = bench->trial->finding;
	struct bounded_result run = take_step(bench, "building the file", compile, "error");

	if (run.status)
		return (struct trial_result){TRIAL_NOT_BUILT, run.said};
	run = try_file(bench);
	if ((run.status == FILE_FAILED) == should_fail || interrupt_caught() ||
	    take_step(bench, "replaying", run_replay, "").status !=
		    (should_fail ? REPLAY_REPRODUCED : REPLAY_CLEAN))
		return result_of(run);
	for (int left = MORE_TRIES;
	     should_fail && left-- && run.status >= 0 && !interrupt_caught();) {
		run = try_file(bench);
		if (run.status == FILE_FAILED)
			return result_of(run);
	}
	return (struct trial_result){TRIAL_DISAGREES, run.said};
}

struct trial_result trial_run(const struct trial *trial)
{
	struct bench bench = {.trial = trial};

	interrupt_defer();
	scratch_make(bench.folder, sizeof(bench.folder));

	struct trial_result result = judge(&bench);

	progress_end();
	folder_remove(bench.folder);
	temporary_remove(bench.folder);
	interrupt_allow();
	return result;
}
