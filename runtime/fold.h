/*
 * Calls that achieve nothing fold into one record each, across the queues polled in turn. The
 * records stay at the end of the ring, where their counts and spans are kept up to date. Any other
 * record ends the folds, and so does a gap of over a millisecond.
 */
#pragma once

#include "runtime/thread.h"

static inline uint64_t fold_key(enum call call, uint64_t object, int64_t result)
{
	return (uint64_t)(uint16_t)result << 48 | ring_inside(call, object);
}

static inline struct fold *fold_find(struct thread *thread, uint64_t key, uint64_t detail)
{
	for (unsigned left = thread->fold_count, at = thread->next_fold; left; left--, at++) {
		struct fold *fold = &thread->folds[at = at < thread->fold_count ? at : 0];

		if (fold->key == key && fold->detail == detail) {
			thread->next_fold = at + 1 < thread->fold_count ? at + 1 : 0;
			return fold;
		}
	}
	return NULL;
}

/* False if the call needs a record of its own. */
bool fold_repeat_timed(struct thread *thread, struct fold *fold, int64_t start, int64_t end);

/* While calls come fast, few read the clock. */
static inline bool fold_repeat_untimed(struct thread *thread, uint64_t key, uint64_t detail)
{
	struct fold *fold = thread->untimed_left ? fold_find(thread, key, detail) : NULL;

	if (fold) {
		thread->untimed_left--;
		fold->record->repeats++;
	}
	return fold;
}

/* Before a call: the fold that it is next to repeat, as in a loop over some queues; or NULL. */
static inline struct fold *fold_in_turn(struct thread *thread, uint64_t key, uint64_t detail)
{
	struct fold *fold = &thread->folds[thread->next_fold];

	return thread->next_fold < thread->fold_count && thread->untimed_left && fold->key == key &&
			       fold->detail == detail
		       ? fold
		       : NULL;
}

static inline void fold_repeat_in_turn(struct thread *thread, const struct fold *fold)
{
	thread->next_fold = thread->next_fold + 1 < thread->fold_count ? thread->next_fold + 1 : 0;
	thread->untimed_left--;
	fold->record->repeats++;
}

/* Makes the last published record the start of a fold. */
void fold_start(struct thread *thread, struct record *record, uint64_t key, uint64_t detail);

/*
 * For a call that was published before it proved fruitless; it began at `mark` in the ring. It
 * folds only with calls from its own site.
 */
void fold_published(struct thread *thread, uint32_t mark, struct record *record, uint64_t key,
		    uint64_t detail);
