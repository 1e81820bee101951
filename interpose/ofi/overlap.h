/*
 * Notices calls that overlap where the granted threading forbids it. A mark is only set, never
 * taken, so the program runs as it would. Threads that take turns never see each other's mark.
 */
#pragma once

#include "interpose/ofi/shadow.h"
#include "runtime/thread.h"

struct overlap_mark *overlap_set_mark(struct thread *thread, struct caller caller,
				      struct shadow *object, enum direction direction);

static inline bool overlap_is_forbidden(const struct shadow *object)
{
	return atomic_load_explicit(&thread_count, memory_order_relaxed) > 1 &&
	       object->inherited.threading > FI_THREAD_SAFE;
}

static inline struct overlap_mark *overlap_enter(struct thread *thread, struct caller caller,
						 struct shadow *object, enum direction direction)
{
	return overlap_is_forbidden(object) ? overlap_set_mark(thread, caller, object, direction)
					    : NULL;
}

static inline void overlap_leave(struct overlap_mark *overlap_mark)
{
	if (overlap_mark)
		atomic_store_explicit(&overlap_mark->thread, 0, memory_order_relaxed);
}
