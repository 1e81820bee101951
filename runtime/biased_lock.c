#include "runtime/biased_lock.h"

#include "base/speed.h"
#include "base/time.h"
#include "runtime/system.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

_Thread_local char lock_owner;

static const char everybody;
static bool has_barrier;

void biased_locks_prepare(void)
{
	has_barrier = !syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
}

static bool is_held(const struct lock *lock)
{
	return lock->holder == fork_generation;
}

static void end_bias(struct biased_lock *lock)
{
	PRESERVE_CALLER_STATE;

	lock->owner = &everybody;
	/* A filter may have forbidden it since. No processor holds a store back for that long. */
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0))
		time_sleep(MILLISECOND);
	while (is_held(&lock->of_owner))
		sched_yield();
}

SIDE_PATH struct lock *biased_lock_take_slowly(struct biased_lock *lock)
{
	if (lock->owner == &lock_owner && is_held(&lock->of_owner))
		return NULL;
	lock_take(&lock->shared);
	if (!lock->owner)
		lock->owner = has_barrier ? &lock_owner : &everybody;
	if (lock->owner == &everybody)
		return &lock->shared;
	if (lock->owner != &lock_owner) {
		end_bias(lock);
		return &lock->shared;
	}
	lock->of_owner.holder = fork_generation;
	lock_release(&lock->shared);
	return &lock->of_owner;
}
