/*
 * One thread of another process, which must not notice that we look at it.
 *
 * A stop interrupts a system call. Linux restarts most, and we have it restart the others. But a
 * call that has done part of its work, such as a long write to a pipe, would return early. So a
 * sleeping thread is looked at through /proc first, and stopped only in a call that can bear it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Where a thread sleeps in the kernel. Equal ones show that it has not run in between. */
struct sleep {
	int64_t call; /* negative outside a system call */
	uint64_t arguments[6], sp, pc;
	uint64_t count; /* how often it has gone to sleep */
};

/* False if it runs, or is gone. */
bool tracee_sleeps(pid_t thread, struct sleep *sleep);
uint64_t tracee_sleep_count(pid_t thread);
bool sleep_bears_stop(const struct sleep *sleep);

struct stop {
	pid_t thread;
	int signal; /* that it was about to take */
};

/* False, with errno, if it may not be traced or has ended. */
bool tracee_stop(pid_t thread, struct stop *stop);
void tracee_release(const struct stop *stop);
