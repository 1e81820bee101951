/* What a thread does now and then, at the end of a call: later looks, and a sample of its CPU. */
#pragma once

#include "runtime/thread.h"

void periodic_start(struct thread *thread);
/* Does what was due when the thread was last active. */
void periodic_run(struct thread *thread);

/* After a call in vain. */
static inline void periodic_run_if_due(struct thread *thread, int64_t now)
{
	thread->last_active = now;
	if (__builtin_expect(now >= thread->next_sample || now >= thread->next_look, false))
		periodic_run(thread);
}

/* For about 150 ms, as its samples have found. */
static inline bool periodic_lacks_progress(const struct thread *thread)
{
	return thread->usage.backoff >= 5 && !thread->progressed;
}

/* After a post or a completion, which a later look alone does not hold up. */
static inline void periodic_after_progress(struct thread *thread, int64_t now)
{
	thread->progressed = true;
	thread->last_active = thread->last_progress = now;
	if (__builtin_expect(thread->usage.backoff, false))
		thread->next_sample = now;
	if (__builtin_expect(now >= thread->next_sample, false))
		periodic_run(thread);
}
