#include "runtime/periodic.h"

#include "base/speed.h"
#include "runtime/aside.h"
#include "runtime/look.h"
#include "runtime/system.h"

#include <stdlib.h>
#include <sys/param.h>

enum { SAMPLE_MILLISECONDS = 5, MOST_BACKOFF = 6 };

/* How long the thread has been ready to run without a CPU. */
static int64_t time_kept_waiting(void)
{
	char line[96], *rest;

	system_read_line("/proc/thread-self/schedstat", line, sizeof(line));
	strtoll(line, &rest, 10);
	return strtoll(rest, NULL, 10);
}

void periodic_start(struct thread *thread)
{
	PRESERVE_CALLER_STATE;

	thread->usage = (struct usage){clock_ticks(), time_on(CLOCK_THREAD_CPUTIME_ID),
				       time_kept_waiting(), 0, 0};
	thread->last_active = thread->last_progress = thread->usage.sampled;
	thread->next_sample = thread->usage.sampled + SAMPLE_MILLISECONDS * tape_clock.millisecond;
}

/* Without a record, the thread had its CPU, and spent little of it on checksums. */
static void sample(void *argument)
{
	PRESERVE_CALLER_STATE;
	struct thread *thread = argument;
	struct usage before = thread->usage, *usage = &thread->usage;

	usage->sampled = clock_ticks();
	usage->ran = time_on(CLOCK_THREAD_CPUTIME_ID);
	usage->summing = 0;

	int64_t window = clock_nanoseconds(usage->sampled - before.sampled),
		ran = usage->ran - before.ran;
	int64_t summing = clock_nanoseconds(before.summing), off = window - ran;

	if (off > window / 8 || summing > window / 8) {
		usage->kept_waiting = off > window / 8 ? time_kept_waiting() : before.kept_waiting;

		struct usage_record *record = thread_start_record(thread, CALL_USAGE, 0);

		record->window = (uint64_t)(window / MICROSECOND);
		record->ran = (uint64_t)(MIN(MAX(ran, 0), window) / MICROSECOND);
		record->kept_waiting =
			(uint64_t)(MAX(MIN(usage->kept_waiting - before.kept_waiting, off), 0) /
				   MICROSECOND);
		record->summing = (uint64_t)(summing / MICROSECOND);
		thread_commit(thread, &record->head);
	}
	/* A hang of hours between naps must not fill the tape. */
	usage->backoff = thread->progressed ? 0 : MIN(usage->backoff + 1, MOST_BACKOFF);
	thread->progressed = false;
	thread->next_sample =
		usage->sampled + (SAMPLE_MILLISECONDS << usage->backoff) * tape_clock.millisecond;
}

SIDE_PATH void periodic_run(struct thread *thread)
{
	int64_t now = thread->last_active;

	if (now >= thread->next_look)
		look_again(thread, now);
	if (now >= thread->next_sample)
		aside_run(sample, thread);
}
