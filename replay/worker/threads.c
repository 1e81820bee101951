/*
 * A worker's threads, and one more that watches them, since a call that never returned to the
 * program may not return here either. A single thread is watched only from such a call on: locks
 * and system calls are quicker in a process that has no other, as they were for the program.
 */
#include "replay/worker/pacing.h"

#include <sched.h>
#include <sys/param.h>
#include <unistd.h>

/* A call that never returned to the program, and takes this long now, is not going to. */
#define LONGEST_LAST_CALL (3 * SECOND)
/* Each look takes a CPU from a thread that spins. */
#define WATCHING_INTERVAL (10 * MILLISECOND)

static VECTOR(struct worker_thread) threads;
static bool are_watched;

static unsigned count_crowd(void)
{
	const struct share *shares = script_array(worker.script, shares, struct share);
	size_t count = 0;
	cpu_set_t set;
	size_t cpus = sched_getaffinity(0, sizeof(set), &set) ? 1 : (size_t)CPU_COUNT(&set);

	/* One thread of each tape stands for the records that belong to none. */
	for (size_t i = 0; i < worker.board.shape.processes; i++)
		if (!worker.board.is_remote[i])
			count += shares[i + 1].first_thread - shares[i].first_thread - 1;
	/* The threads of one process would spin with its lock held. */
	return worker.threaded || count > cpus ? (unsigned)howmany(count, cpus) : 0;
}

void threads_prepare(void)
{
	size_t cell = script_array(worker.script, shares, struct share)[worker.script->process]
			      .first_thread;

	threads.items = allocate(worker.tape->threads.count, sizeof(*threads.items));
	vector_each(recorded, &worker.tape->threads) {
		struct worker_thread *thread = &threads.items[threads.count];

		thread->cell = &worker.board.threads[cell];
		thread->pulse = &worker.board.pulses[cell++];
		if (recorded->id == THREAD_NONE) {
			thread->cell->reached = INT64_MAX;
			continue;
		}
		step_reader_start(&thread->ahead.reader, worker.script, worker.tape, recorded);
		threads.count++;
	}
	worker.threaded = threads.count > 1;
	worker.crowd = count_crowd();
}

static void take_steps(struct worker_thread *thread)
{
	pacing_start(thread);
	steps_take(thread);
	neighbours_tell_reached(thread, INT64_MAX);
}

static void *run(void *thread)
{
	pthread_mutex_lock(&worker.lock);
	take_steps(thread);
	pthread_mutex_unlock(&worker.lock);
	return NULL;
}

static bool hangs_again(struct worker_thread *thread)
{
	uint64_t signs = thread->cell->moves + thread->pulse->beats;

	if (!thread->at_last_call)
		return false;
	if (signs != thread->signs_of_life || !thread->still_since)
		thread->still_since = time_now();
	thread->signs_of_life = signs;
	return time_now() - thread->still_since > LONGEST_LAST_CALL;
}

/* Without the lock, which the call may hold. The others go on to their own ends. */
static _Noreturn void give_up(void)
{
	vector_each(thread, &threads)
		neighbours_tell_reached(thread, INT64_MAX);
	worker_end_in_call();
}

static _Noreturn void *watch(void *unused)
{
	(void)unused;
	for (bool busy = true; busy;) {
		time_sleep(WATCHING_INTERVAL);
		busy = false;
		vector_each(thread, &threads) {
			if (thread->cell->reached == INT64_MAX)
				continue;
			busy = true;
			if (hangs_again(thread))
				give_up();
		}
	}
	pthread_mutex_lock(&worker.lock);
	worker_finish();
}

static void start(void *(*function)(void *), struct worker_thread *thread)
{
	pthread_t handle;

	if (pthread_create(&handle, NULL, function, thread))
		worker_diverge("cannot start %zu threads", threads.count);
}

void threads_note_last_call(struct worker_thread *thread)
{
	thread->at_last_call = true;
	if (!are_watched)
		start(watch, NULL);
	are_watched = true;
}

void threads_run(void)
{
	are_watched = worker.threaded;
	vector_each(thread, &threads) {
		if (worker.threaded)
			start(run, thread);
		else
			take_steps(thread);
	}
	if (!are_watched)
		worker_finish();
	pthread_mutex_unlock(&worker.lock);
	if (worker.threaded)
		watch(NULL);
	for (;;)
		pause();
}
