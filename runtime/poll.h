/* Recording calls that ask whether something has happened. */
#pragma once

#include "runtime/fold.h"

/*
 * Proves that the thread was in no call since its last record: after 5 us, or among polls in vain
 * only after a gap that ends their folds anyway.
 */
void poll_note_absence(struct thread *thread);

static inline bool poll_may_follow_absence(const struct thread *thread)
{
	return !thread->fold_count || thread->stride == 1;
}

static inline void poll_after_absence(struct thread *thread)
{
	if (poll_may_follow_absence(thread))
		poll_note_absence(thread);
}

/* A poll that does not block is recorded when it returns. Until then the ring names it. */
static inline void poll_enter(struct thread *thread, enum call call, uint64_t object)
{
	atomic_store_explicit(&thread->ring->inside, ring_inside(call, object),
			      memory_order_relaxed);
}

static inline void poll_leave(struct thread *thread)
{
	atomic_store_explicit(&thread->ring->inside, 0, memory_order_relaxed);
	thread_leave(thread);
}

/*
 * Polls fold whatever their stacks. So a thread that goes on waiting looks at its stack again,
 * after 1 ms and then at intervals that double up to 128 ms. If that has changed, its folds start
 * anew.
 */
void poll_renew_stack(struct thread *thread, struct caller caller, struct fold *fold, int64_t now);
void poll_start_fold(struct thread *thread, struct caller caller, enum call call, uint64_t object,
		     int64_t result, uint64_t count, uint64_t value);

static inline void poll_fruitless(struct thread *thread, struct caller caller, enum call call,
				  uint64_t object, int64_t result, uint64_t count, uint64_t value)
{
	uint64_t key = fold_key(call, object, result);

	if (fold_repeat_untimed(thread, key, count + value))
		return;

	struct fold *fold = fold_find(thread, key, count + value);
	int64_t now = fold ? clock_ticks() : 0;

	if (fold && now >= thread->next_stack)
		poll_renew_stack(thread, caller, fold, now);
	else if (!fold || !fold_repeat_timed(thread, fold, now, now))
		poll_start_fold(thread, caller, call, object, result, count, value);
}

/* A call that may block is recorded first. One that only timed out folds afterwards. */
struct blocking_call {
	struct thread *thread;
	struct poll_record *record;
	uint32_t mark;
};

struct blocking_call blocking_begin(struct caller caller, enum call call, uint64_t object,
				    uint64_t count, int timeout, uint64_t value);
void blocking_returned(struct blocking_call *call, int64_t result);
int64_t blocking_end(struct blocking_call *call, int64_t result);
