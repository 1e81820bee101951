/*
 * Notices calls that overlap where the granted threading forbids it. A guard is only marked, never
 * taken, so the program runs as it would. Threads that take turns never see each other's mark.
 */
#pragma once

#include "interpose/ofi/shadow.h"
#include "runtime/thread.h"

struct guard *guard_mark(struct thread *thread, struct caller caller, struct shadow *object,
			 enum direction direction);

static inline bool guard_is_needed(const struct shadow *object)
{
	return atomic_load_explicit(&thread_count, memory_order_relaxed) > 1 &&
	       object->heritage.threading > FI_THREAD_SAFE;
}

static inline struct guard *guard_enter(struct thread *thread, struct caller caller,
					struct shadow *object, enum direction direction)
{
	return guard_is_needed(object) ? guard_mark(thread, caller, object, direction) : NULL;
}

static inline void guard_leave(struct guard *guard)
{
	if (guard)
		atomic_store_explicit(&guard->thread, 0, memory_order_relaxed);
}
