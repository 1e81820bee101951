/* A spin lock for a few instructions' work. One that was held across a fork counts as free. */
#pragma once

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

struct lock {
	_Atomic unsigned holder;
};

/* Starts at one, and grows in each forked child. */
extern unsigned fork_generation;

static inline bool lock_try(struct lock *lock)
{
	return atomic_exchange_explicit(&lock->holder, fork_generation, memory_order_acquire) !=
	       fork_generation;
}

static inline void lock_take(struct lock *lock)
{
	while (!lock_try(lock))
		sched_yield();
}

static inline void lock_release(struct lock *lock)
{
	atomic_store_explicit(&lock->holder, 0, memory_order_release);
}
