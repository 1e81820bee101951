/*
 * A lock that costs no atomic instruction while only one thread uses it, as the granted threading
 * mostly demands. A second thread ends that for good, so a program that breaks its promise is safe
 * too: the kernel then supplies the barrier that the first thread left out.
 */
#pragma once

#include "runtime/lock.h"

#include <stddef.h>

/* All zeros is a free one. */
struct biased_lock {
	const void *_Atomic owner;
	struct lock of_owner, shared;
};

/* Its address stands for the thread. */
extern _Thread_local char lock_owner __attribute__((tls_model("initial-exec")));

/* While the process has one thread, which makes it quick. Without it, no lock gets a bias. */
void biased_locks_prepare(void);
struct lock *biased_lock_take_slowly(struct biased_lock *lock);

/* Returns what to release; or NULL to a signal handler that has interrupted the owner in there. */
static inline struct lock *biased_lock_take(struct biased_lock *lock)
{
	if (__builtin_expect(
		    atomic_load_explicit(&lock->owner, memory_order_relaxed) == &lock_owner &&
			    !atomic_load_explicit(&lock->of_owner.holder, memory_order_relaxed),
		    true)) {
		atomic_store_explicit(&lock->of_owner.holder, fork_generation,
				      memory_order_relaxed);
		atomic_signal_fence(memory_order_seq_cst);
		if (atomic_load_explicit(&lock->owner, memory_order_relaxed) == &lock_owner)
			return &lock->of_owner;
		lock_release(&lock->of_owner);
	}
	return biased_lock_take_slowly(lock);
}
