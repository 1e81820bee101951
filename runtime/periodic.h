/* What a thread does now and then, at the end of a call: later looks, and a sample of its CPU. */
#pragma once

#include "runtime/thread.h"

void periodic_start(struct thread *thread);
void periodic_run(struct thread *thread, int64_t now);

static inline void periodic_run_if_due(struct thread *thread, int64_t now)
{
	thread->last_active = now;
	if (__builtin_expect(now >= thread->next_periodic, false))
		periodic_run(thread, now);
}

/* After a post or a completion. */
static inline void periodic_after_progress(struct thread *thread, int64_t now)
{
	thread->progressed = true;
	if (__builtin_expect(thread->usage.backoff, false))
		thread->next_periodic = thread->next_sample = now;
	periodic_run_if_due(thread, now);
}
