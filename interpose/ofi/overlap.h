/*
 * Notices calls that overlap where the granted threading forbids it. A mark is only set, never
 * taken, so the program runs as it would. Threads that take turns never see each other's mark.
 */
#pragma once

#include "interpose/ofi/shadow.h"
#include "runtime/thread.h"

void overlap_record(struct thread *thread, struct caller caller, const struct shadow *object,
		    uint32_t other);

static inline struct overlap_mark *overlap_mark_of(struct shadow *object, enum direction direction)
{
	const struct inherited *inherited = &object->inherited;

	if (inherited->threading == FI_THREAD_DOMAIN && inherited->domain)
		return inherited->domain->overlap_marks;
	if (inherited->threading == FI_THREAD_COMPLETION && inherited->cq[direction])
		return inherited->cq[direction]->overlap_marks;
	return &object->overlap_marks[direction];
}

/* Returns the thread that has the mark, or zero. Then it gives the one to leave, if any. */
static inline uint32_t overlap_try(const struct thread *thread, struct shadow *object,
				   enum direction direction, struct overlap_mark **overlap_mark)
{
	*overlap_mark = NULL;
	if (atomic_load_explicit(&thread_count, memory_order_relaxed) <= 1 ||
	    object->inherited.threading <= FI_THREAD_SAFE)
		return 0;
	*overlap_mark = overlap_mark_of(object, direction);

	uint32_t other = atomic_load_explicit(&(*overlap_mark)->thread, memory_order_relaxed);

	if (__builtin_expect(!other, true))
		atomic_store_explicit(&(*overlap_mark)->thread, thread->number,
				      memory_order_relaxed);
	return other;
}

static inline struct overlap_mark *overlap_enter(struct thread *thread, struct caller caller,
						 struct shadow *object, enum direction direction)
{
	struct overlap_mark *overlap_mark;
	uint32_t other = overlap_try(thread, object, direction, &overlap_mark);

	if (!other)
		return overlap_mark;
	overlap_record(thread, caller, object, other);
	return NULL;
}

static inline void overlap_leave(struct overlap_mark *overlap_mark)
{
	if (overlap_mark)
		atomic_store_explicit(&overlap_mark->thread, 0, memory_order_relaxed);
}
