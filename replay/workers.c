#include "replay/workers.h"

#include "base/interrupt.h"
#include "base/message.h"
#include "base/time.h"
#include "replay/api.h"
#include "runtime/launch.h"
#include "runtime/supervisor/ask_again.h"
#include "runtime/supervisor/process.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Workers tell of their every step and every nap, so this much stillness is a call that hangs. */
#define LONGEST_STILLNESS (20 * SECOND)
#define TIME_TO_STOP (2 * SECOND)

/* Returns the API of its worker. */
static const char *set_environment(const char *scratch, size_t process)
{
	const struct script *script = script_open(scratch, process);

	if (!script || script->api >= API_COUNT)
		_exit(EXIT_FAILURE);

	const struct replay_api *api = replay_apis[script->api];
	const char *setting = script_array(script, settings, char);

	for (const char *const *variable = api->environment; *variable; variable++)
		putenv((char *)*variable);
	for (size_t i = 0; i < script->settings.count; i++, setting += strlen(setting) + 1) {
		size_t length = strcspn(setting, "=");

		setenv(phrase("%.*s", (int)length, setting).text, setting + length + 1, false);
	}
	launch_set(OPTION_PAYLOAD, script->keeps_bytes ? "full" : "sum");
	launch_set(OPTION_RECHECK, script->changes_buffers ? "1" : "");
	return api->name;
}

static void run_worker(struct workers *workers, size_t process, pid_t parent)
{
	const struct task *task = workers->task;
	struct phrase number = phrase("%zu", process);

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(EXIT_FAILURE);
	memory_unlimit();
	budget_join();
	/* Standard output is for the report, whatever a provider prints. */
	dup2(STDERR_FILENO, STDOUT_FILENO);

	char *worker =
		format("%.*s/fabtape-replay-%s", (int)(strrchr(task->shim, '/') - task->shim),
		       task->shim, set_environment(task->scratch, process));

	launch_set(OPTION_OUTPUT, task->output);
	launch_set(OPTION_STACKS, "none");
	launch_set(OPTION_LAST, "");
	launch_set(OPTION_RING_FOLDER, "");
	launch_set(OPTION_WATCHER, "");

	launch_set(OPTION_FAULT, workers->options->faults.text);
	launch_set(OPTION_OWNER, phrase("%" PRIx64, workers->options->owner).text);
	launch_set(OPTION_REPLAYS, number.text);
	launch_preload(task->shim);
	/* The binaries that the check has opened would count against its limit on files. */
	close_files_from(STDERR_FILENO + 1);
	execl(worker, worker, task->scratch, number.text, (char *)NULL);
	board_halt(
		&workers->board, process, OUTCOME_DIVERGED,
		errno == ENOENT
			? phrase("this fabtape was built without that API: there is no %s", worker)
			: phrase("cannot run %s: %s", worker, strerror(errno)));
	_exit(EXIT_FAILURE);
}

static void refuse_too_many(struct workers *workers)
{
	const struct share *shares = workers->task->shares;
	size_t processes = 0, threads = 0, last = 0;

	for (size_t process = 0; process < workers->board.shape.processes; process++) {
		if (workers->board.is_remote[process])
			continue;
		processes++;
		threads += shares[process + 1].first_thread - shares[process].first_thread;
		last = process;
	}
	if (processes > MAX_WORKERS || threads > MAX_WORKER_THREADS)
		board_halt(&workers->board, last, OUTCOME_DIVERGED,
			   phrase("one task replays at most %d processes and %d threads, not %zu "
				  "and %zu; spread them over more tasks",
				  MAX_WORKERS, MAX_WORKER_THREADS, processes, threads));
}

void workers_start(struct workers *workers, const struct task *task,
		   const struct round_options *options)
{
	pid_t self = getpid();

	*workers = (struct workers){.task = task, .options = options, .still_since = time_now()};
	if (!board_open(&workers->board, task->scratch, options->shape, true))
		die("cannot write in %s: %s", task->scratch, strerror(errno));

	struct board_head *head = workers->board.head;

	head->fast = options->fast;
	head->device = options->device;
	head->device.name[sizeof(head->device.name) - 1] = '\0';
	memcpy(head->provider, options->provider, sizeof(head->provider) - 1);
	memcpy(head->address, task->address.text, sizeof(head->address) - 1);
	for (size_t process = 0; process < options->shape.processes; process++)
		workers->board.is_remote[process] = task->task_of[process] != task->number;
	budget_start(&workers->budget, task->output);
	refuse_too_many(workers);
	for (size_t process = 0; process < options->shape.processes && !head->halted; process++) {
		pid_t pid = workers->board.is_remote[process] ? -1 : fork();

		if (!pid)
			run_worker(workers, process, self);
		if (pid > 0)
			vector_push(&workers->children, (struct child){pid, process});
		else if (!workers->board.is_remote[process])
			board_halt(&workers->board, process, OUTCOME_DIVERGED,
				   phrase("could not be started: %s", strerror(errno)));
	}
}

/* A worker that is killed cannot do it. */
static void remove_shared_files(const struct workers *workers, size_t process)
{
	struct phrase path = board_files_path(workers->task->scratch, process);
	FILE *list = fopen(path.text, "re");

	if (!list)
		return;
	for (char name[NAME_MAX + 2]; fgets(name, sizeof(name), list); shm_unlink(name))
		name[strcspn(name, "\n")] = '\0';
	fclose(list);
	unlink(path.text);
}

static void reap(struct workers *workers, struct child *child, int status)
{
	bool exited = WIFEXITED(status);
	int code = exited ? WEXITSTATUS(status) : WTERMSIG(status);

	vector_push(&workers->child_exits,
		    (struct child_exit){(uint64_t)child->pid, exited ? ENDING_EXIT : ENDING_SIGNAL,
					code});
	child->pid = 0;
	remove_shared_files(workers, child->process);
	if (workers->board.processes[child->process].stage != STAGE_DONE &&
	    !workers->board.head->halted)
		board_halt(&workers->board, child->process, OUTCOME_DIVERGED,
			   exited ? phrase("its worker exited early with status %d", code)
				  : phrase("its worker was killed by SIG%s", sigabbrev_np(code)));
}

static void watch_for_stillness(struct workers *workers, const struct child *child, int64_t now)
{
	uint64_t moves = 0;

	for (size_t i = 0; i < workers->board.shape.threads; i++)
		moves += workers->board.threads[i].moves;
	for (size_t i = 0; i < workers->board.shape.processes; i++)
		moves += workers->board.processes[i].stage;
	if (moves != workers->moves)
		workers->still_since = now;
	workers->moves = moves;
	if (now - workers->still_since > LONGEST_STILLNESS)
		board_halt(&workers->board, child->process, OUTCOME_GAVE_UP,
			   phrase("nothing moved for %s", phrase_duration(LONGEST_STILLNESS).text));
	if (interrupt_caught())
		board_halt(&workers->board, child->process, OUTCOME_DIVERGED,
			   phrase("task %u was stopped by SIG%s", workers->task->number,
				  sigabbrev_np(interrupt_caught())));
}

static void watch_budget(struct workers *workers, const struct child *blamed)
{
	uint64_t memory = 0;

	vector_each(child, &workers->children)
		memory += child->pid ? budget_memory_of(child->pid) : 0;

	struct phrase excess = budget_excess(&workers->budget, memory);

	if (!excess.text[0])
		return;
	board_halt(&workers->board, blamed->process, OUTCOME_DIVERGED, excess);
	workers->halted_since -= TIME_TO_STOP;
}

bool workers_tend(struct workers *workers)
{
	const struct child *alive = NULL;
	int64_t now = time_now();
	int status;

	if (!workers->board.head->halted)
		workers->halted_since = now;
	vector_each(child, &workers->children) {
		if (child->pid && waitpid(child->pid, &status, WNOHANG) == child->pid)
			reap(workers, child, status);
		if (child->pid && now - workers->halted_since > TIME_TO_STOP)
			kill(child->pid, SIGKILL);
		alive = child->pid ? child : alive;
	}
	if (alive && !workers->board.head->halted)
		watch_for_stillness(workers, alive, now);
	if (alive && budget_is_due(&workers->budget, workers->children.count))
		watch_budget(workers, alive);
	return alive;
}

void workers_finish(struct workers *workers)
{
	salvage_folder(workers->task->output, workers->options->owner, workers->child_exits.items,
		       workers->child_exits.count);
	ask_again_if_setup_failed(workers->task->shim, workers->task->output,
				  workers->options->owner);
	vector_free(&workers->children);
	vector_free(&workers->child_exits);
}
