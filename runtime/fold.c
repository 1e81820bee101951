#include "runtime/fold.h"

#include "base/speed.h"
#include "runtime/periodic.h"

enum { FAST_STRIDE = 8, FASTEST_STRIDE = 32, FAST_POLLS_PER_MILLISECOND = 500 };
enum { LONG_WAITS_PER_MILLISECOND = 250, NEARLY_FULL = CHUNK_INPUT_SIZE / 8 * 7 };
/* Above any peer or threshold. */
enum { SITE_SHIFT = 44 };

static bool follows_gap(const struct thread *thread, int64_t time)
{
	return time - thread->last_poll > tape_clock.millisecond;
}

/*
 * A wait this long is a better time for a flush that is nearly due than the next post. Often the
 * peer is in a flush of its own, and the two pauses then become one.
 */
static void use_the_wait(struct thread *thread, int64_t now)
{
	const struct record *first = thread->folds->record;

	if (thread->used > NEARLY_FULL &&
	    (now - first->time) * LONG_WAITS_PER_MILLISECOND > tape_clock.millisecond) {
		thread_flush(thread);
		thread->last_active = clock_ticks();
	} else {
		thread_pack_slice(thread, first);
	}
}

SIDE_PATH bool fold_repeat_timed(struct thread *thread, struct fold *fold, int64_t start,
				 int64_t end)
{
	if (follows_gap(thread, start)) {
		thread->fold_count = 0;
		return false;
	}

	int64_t spent = (end - thread->last_poll) * FAST_POLLS_PER_MILLISECOND,
		allowed = tape_clock.millisecond * thread->stride;

	fold->record->repeats++;
	for (struct fold *open = thread->folds; open < thread->folds + thread->fold_count; open++) {
		if (open->timed_repeats != open->record->repeats)
			open->record->span = end - open->record->time;
		open->timed_repeats = open->record->repeats;
	}
	thread->stride = spent * (FASTEST_STRIDE / FAST_STRIDE) < allowed && thread->stride > 1
				 ? FASTEST_STRIDE
			 : spent < allowed ? FAST_STRIDE
					   : 1;
	thread->untimed_left = thread->stride - 1;
	thread->last_poll = end;
	periodic_run_if_due(thread, end);
	if (thread->fold_count)
		use_the_wait(thread, end);
	return true;
}

void fold_start(struct thread *thread, struct record *record, uint64_t key, uint64_t detail)
{
	if (thread->fold_count == MAX_FOLDS || follows_gap(thread, record->time))
		thread->fold_count = 0;
	if (!thread->fold_count) {
		thread->stack_interval = tape_clock.millisecond;
		thread->next_stack = record->time + thread->stack_interval;
	}
	thread->folds[thread->fold_count++] = (struct fold){key, detail, record, 0};
	thread->last_poll = record->time + record->span;
	thread->stride = 1;
	thread->untimed_left = 0;
	thread->next_fold = 0;
	thread_pack_slice(thread, thread->folds->record);
	periodic_run_if_due(thread, thread->last_poll);
}

SIDE_PATH void fold_published(struct thread *thread, uint32_t mark, struct record *record,
			      uint64_t key, uint64_t detail)
{
	detail ^= record->site << SITE_SHIFT;

	struct fold *fold = fold_find(thread, key, detail);

	/* A flush since the mark has ended the folds, so the mark is good if there is one. */
	if (fold && !follows_gap(thread, record->time)) {
		thread_set_used(thread, mark);
		fold_repeat_timed(thread, fold, record->time, record->time + record->span);
	} else {
		fold_start(thread, record, key, detail);
	}
}
