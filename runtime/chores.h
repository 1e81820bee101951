/* What a thread does now and then, at the end of a call: later looks, and a sample of its CPU. */
#pragma once

#include "runtime/thread.h"

void chores_start(struct thread *thread);
void chores_do(struct thread *thread, int64_t now);

static inline void chores_if_due(struct thread *thread, int64_t now)
{
	thread->last_active = now;
	if (__builtin_expect(now >= thread->next_chore, false))
		chores_do(thread, now);
}

/* After a post or a completion. */
static inline void chores_after_progress(struct thread *thread, int64_t now)
{
	thread->progressed = true;
	if (__builtin_expect(thread->usage.slackening, false))
		thread->next_chore = thread->next_sample = now;
	chores_if_due(thread, now);
}
