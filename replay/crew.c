#include "replay/crew.h"

#include "base/interrupt.h"
#include "base/message.h"
#include "base/time.h"
#include "runtime/launch.h"
#include "runtime/supervisor/ask_again.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Workers tell of their every step and every nap, so this much stillness is a call that hangs. */
#define LONGEST_STILLNESS (20 * SECOND)
#define TIME_TO_STOP (2 * SECOND)

/* Returns the API of its worker. */
static const char *apply_plan(const char *scratch, size_t process)
{
	struct mapping file;

	if (!file_map(plan_path(scratch, process).text, &file))
		_exit(EXIT_FAILURE);

	const struct plan *plan = (const struct plan *)file.data;
	const char *setting = plan_array(plan, settings, char);

	for (size_t i = 0; i < plan->settings.count; i++, setting += strlen(setting) + 1) {
		size_t length = strcspn(setting, "=");

		setenv(phrase("%.*s", (int)length, setting).text, setting + length + 1, false);
	}
	launch_set(OPTION_PAYLOAD, plan->keeps_bytes ? "full" : "sum");
	launch_set(OPTION_RECHECK, plan->rechecks ? "1" : "");
	return plan->uses_verbs ? "verbs" : "ofi";
}

static void run_worker(struct crew *crew, size_t process, pid_t parent)
{
	const struct site *site = crew->site;
	struct phrase number = phrase("%zu", process);

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(EXIT_FAILURE);
	memory_unlimit();
	budget_join();
	/* Standard output is for the report, whatever a provider prints. */
	dup2(STDERR_FILENO, STDOUT_FILENO);
	unsetenv("FI_PROVIDER");
	/* Or libinfinipath would turn a crash into an exit, and leave a file behind. */
	setenv("IPATH_NO_BACKTRACE", "1", true);
	char *worker =
		format("%.*s/fabtape-replay-%s", (int)(strrchr(site->shim, '/') - site->shim),
		       site->shim, apply_plan(site->scratch, process));

	launch_set(OPTION_OUTPUT, site->output);
	launch_set(OPTION_STACKS, "none");
	launch_set(OPTION_LAST, "");
	launch_set(OPTION_RING_FOLDER, "");

	launch_set(OPTION_FAULT, crew->orders->faults.text);
	launch_set(OPTION_OWNER, phrase("%" PRIx64, crew->orders->owner).text);
	launch_set(OPTION_REPLAYS, number.text);
	launch_preload(site->shim);
	execl(worker, worker, site->scratch, number.text, (char *)NULL);
	board_halt(
		&crew->board, process, OUTCOME_DIVERGED,
		errno == ENOENT
			? phrase("this fabtape was built without that API: there is no %s", worker)
			: phrase("cannot run %s: %s", worker, strerror(errno)));
	_exit(EXIT_FAILURE);
}

static void refuse_a_crowd(struct crew *crew)
{
	const struct share *shares = crew->site->shares;
	size_t workers = 0, threads = 0, last = 0;

	for (size_t process = 0; process < crew->board.shape.processes; process++) {
		if (crew->board.is_remote[process])
			continue;
		workers++;
		threads += shares[process + 1].first_thread - shares[process].first_thread;
		last = process;
	}
	if (workers > MAX_WORKERS || threads > MAX_WORKER_THREADS)
		board_halt(&crew->board, last, OUTCOME_DIVERGED,
			   phrase("one task replays at most %d processes and %d threads, not %zu "
				  "and %zu; spread them over more tasks",
				  MAX_WORKERS, MAX_WORKER_THREADS, workers, threads));
}

void crew_start(struct crew *crew, const struct site *site, const struct orders *orders)
{
	pid_t self = getpid();

	*crew = (struct crew){.site = site, .orders = orders, .still_since = time_now()};
	if (!board_open(&crew->board, site->scratch, orders->shape, true))
		die("cannot write in %s: %s", site->scratch, strerror(errno));

	struct board_head *head = crew->board.head;

	head->fast = orders->fast;
	head->device = orders->device;
	head->device.name[sizeof(head->device.name) - 1] = '\0';
	memcpy(head->provider, orders->provider, sizeof(head->provider) - 1);
	memcpy(head->address, site->address.text, sizeof(head->address) - 1);
	for (size_t process = 0; process < orders->shape.processes; process++)
		crew->board.is_remote[process] = site->task_of[process] != site->task;
	budget_start(&crew->budget, site->output);
	refuse_a_crowd(crew);
	for (size_t process = 0; process < orders->shape.processes && !head->halted; process++) {
		pid_t pid = crew->board.is_remote[process] ? -1 : fork();

		if (!pid)
			run_worker(crew, process, self);
		if (pid > 0)
			vector_push(&crew->hands, (struct hand){pid, process});
		else if (!crew->board.is_remote[process])
			board_halt(&crew->board, process, OUTCOME_DIVERGED,
				   phrase("could not be started: %s", strerror(errno)));
	}
}

static void bury(struct crew *crew, struct hand *hand, int status)
{
	bool exited = WIFEXITED(status);
	int code = exited ? WEXITSTATUS(status) : WTERMSIG(status);

	vector_push(&crew->child_exits,
		    (struct child_exit){(uint64_t)hand->pid, exited ? ENDING_EXIT : ENDING_SIGNAL,
					code});
	hand->pid = 0;
	if (crew->board.processes[hand->process].stage != STAGE_DONE && !crew->board.head->halted)
		board_halt(&crew->board, hand->process, OUTCOME_DIVERGED,
			   exited ? phrase("its worker exited early with status %d", code)
				  : phrase("its worker was killed by SIG%s", sigabbrev_np(code)));
}

static void watch_for_stillness(struct crew *crew, const struct hand *hand, int64_t now)
{
	uint64_t moves = 0;

	for (size_t i = 0; i < crew->board.shape.threads; i++)
		moves += crew->board.threads[i].moves;
	for (size_t i = 0; i < crew->board.shape.processes; i++)
		moves += crew->board.processes[i].stage;
	if (moves != crew->moves)
		crew->still_since = now;
	crew->moves = moves;
	if (now - crew->still_since > LONGEST_STILLNESS)
		board_halt(&crew->board, hand->process, OUTCOME_GAVE_UP,
			   phrase("nothing moved for %s", phrase_duration(LONGEST_STILLNESS).text));
	if (interrupt_caught())
		board_halt(&crew->board, hand->process, OUTCOME_DIVERGED,
			   phrase("task %u was stopped by SIG%s", crew->site->task,
				  sigabbrev_np(interrupt_caught())));
}

static void watch_budget(struct crew *crew, const struct hand *blamed)
{
	uint64_t memory = 0;

	vector_each(hand, &crew->hands)
		memory += hand->pid ? budget_memory_of(hand->pid) : 0;

	struct phrase excess = budget_excess(&crew->budget, memory);

	if (!excess.text[0])
		return;
	board_halt(&crew->board, blamed->process, OUTCOME_DIVERGED, excess);
	crew->halted_since -= TIME_TO_STOP;
}

bool crew_tend(struct crew *crew)
{
	const struct hand *alive = NULL;
	int64_t now = time_now();
	int status;

	if (!crew->board.head->halted)
		crew->halted_since = now;
	vector_each(hand, &crew->hands) {
		if (hand->pid && waitpid(hand->pid, &status, WNOHANG) == hand->pid)
			bury(crew, hand, status);
		if (hand->pid && now - crew->halted_since > TIME_TO_STOP)
			kill(hand->pid, SIGKILL);
		alive = hand->pid ? hand : alive;
	}
	if (alive && !crew->board.head->halted)
		watch_for_stillness(crew, alive, now);
	if (alive && budget_is_due(&crew->budget, crew->hands.count))
		watch_budget(crew, alive);
	return alive;
}

void crew_finish(struct crew *crew)
{
	salvage_folder(crew->site->output, crew->orders->owner, crew->child_exits.items,
		       crew->child_exits.count);
	ask_again_if_setup_failed(crew->site->shim, crew->site->output, crew->orders->owner);
	vector_free(&crew->hands);
	vector_free(&crew->child_exits);
}
