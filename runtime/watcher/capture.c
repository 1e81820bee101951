#include "runtime/watcher/capture.h"

#include "base/time.h"
#include "runtime/supervisor/process.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_THREADS = 1024, LONGEST_SECONDS = 10, GLANCES = 8, ATTEMPTS = 16 };

/* Shared with the child. */
struct harvest {
	int64_t held;
	int refusal;
	size_t count;
	struct thread_stack stacks[MAX_THREADS];
};

struct job {
	const struct capture *earlier;
	const struct images *images;
	struct harvest *harvest;
};

static bool is_same_sleep(const struct sleep *one, const struct sleep *other)
{
	return !memcmp(one, other, sizeof(*one));
}

/* Each stop starts the timeout of some calls anew, so that they would never end. */
static bool take_from_earlier(const struct job *job, struct thread_stack *stack)
{
	vector_each(earlier, &job->earlier->stacks) {
		if (earlier->thread == stack->thread &&
		    is_same_sleep(&earlier->sleep, &stack->sleep)) {
			stack->frames = earlier->frames;
			return true;
		}
	}
	return false;
}

/* False if only a stop gives more. What it has found stays in any case. */
static bool take_from_sleeper(const struct job *job, struct thread_stack *stack)
{
	struct sleep after;

	if (take_from_earlier(job, stack))
		return true;

	bool whole = unwind_thread(job->images, stack->thread, &stack->sleep, &stack->frames);

	if (tracee_sleeps(stack->thread, &after) && is_same_sleep(&after, &stack->sleep))
		return whole || !sleep_bears_stop(&after) ||
		       thread_is_in(stack->thread, stack->thread, "D");
	/* It has moved, and its stack with it. */
	stack->frames = (struct frames){{stack->sleep.pc + 1}, 1};
	return false;
}

static void take_by_stop(const struct job *job, struct thread_stack *stack)
{
	struct stop stop;

	if (!tracee_stop(stack->thread, &stop)) {
		/* A thread that is ending is refused in the same words. */
		if (errno != ESRCH) {
			int error = errno;

			if (thread_is_in(stack->thread, stack->thread, "RSDt"))
				job->harvest->refusal = error;
		}
		return;
	}

	int64_t start = time_now();

	unwind_thread(job->images, stack->thread, NULL, &stack->frames);
	stack->sleep.count = tracee_sleep_count(stack->thread) + 1;
	tracee_release(&stop);
	job->harvest->held += time_now() - start;
}

/* A running thread may be between two pieces of a long write. */
static bool is_seen_in_fragile_call(pid_t thread, struct sleep *sleep)
{
	for (int glance = 0; glance < GLANCES; glance++) {
		time_sleep(MILLISECOND / 2);
		if (tracee_sleeps(thread, sleep) && !sleep_bears_stop(sleep))
			return true;
	}
	*sleep = (struct sleep){0};
	return false;
}

static void take_stack(const struct job *job, struct thread_stack *stack)
{
	bool fragile = false;

	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		bool sleeps = tracee_sleeps(stack->thread, &stack->sleep) ||
			      is_seen_in_fragile_call(stack->thread, &stack->sleep);

		if (sleeps && take_from_sleeper(job, stack))
			return;
		fragile |= sleeps && !sleep_bears_stop(&stack->sleep);
		if (!fragile) {
			take_by_stop(job, stack);
			return;
		}
	}
}

static _Noreturn void take_all(const struct job *job, pid_t pid)
{
	struct pids threads = process_threads(pid);
	struct harvest *harvest = job->harvest;
	sigset_t timer;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_DUMPABLE, 0);
	sigemptyset(&timer);
	sigaddset(&timer, SIGALRM);
	/* Ignoring it drops one that was sent to the whole job. */
	signal(SIGALRM, SIG_IGN);
	signal(SIGALRM, SIG_DFL);
	sigprocmask(SIG_UNBLOCK, &timer, NULL);
	alarm(LONGEST_SECONDS);
	vector_each(thread, &threads.list) {
		struct thread_stack *stack = &harvest->stacks[harvest->count];

		if (harvest->count == MAX_THREADS || thread_is_in(pid, *thread, "ZX"))
			continue;
		*stack = (struct thread_stack){.thread = *thread};
		take_stack(job, stack);
		harvest->count += stack->frames.count > 0;
	}
	_exit(EXIT_SUCCESS);
}

void capture_take(struct capture *capture, pid_t pid, const struct images *images)
{
	struct harvest *harvest = mmap(NULL, sizeof(*harvest), PROT_READ | PROT_WRITE,
				       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child = harvest == MAP_FAILED ? -1 : fork();
	int status = 0;

	if (!child)
		take_all(&(struct job){capture, images, harvest}, pid);
	capture->stacks.count = 0;
	if (child > 0 && waitpid(child, &status, 0) == child) {
		for (size_t i = 0; i < harvest->count; i++)
			vector_push(&capture->stacks, harvest->stacks[i]);
		capture->held = harvest->held;
		/* A seccomp filter may kill whoever tries. */
		capture->refusal = WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS
					   ? EPERM
					   : harvest->refusal;
	}
	if (harvest != MAP_FAILED)
		munmap(harvest, sizeof(*harvest));
}
