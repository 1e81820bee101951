/* Walks the stack of another process's thread with libunwind. It never guesses a frame. */
#pragma once

#include "runtime/watcher/images.h"
#include "runtime/watcher/tracee.h"

enum { MAX_OUTSIDE_FRAMES = 96 };

/* Return addresses, innermost first. The first is made one, by pointing behind its instruction. */
struct frames {
	uint64_t addresses[MAX_OUTSIDE_FRAMES];
	size_t count;
};

/*
 * Of a thread that we have stopped; or, from the two registers that /proc tells, of one in this
 * sleep. Returns whether it reached the end.
 */
bool unwind_thread(const struct images *images, pid_t thread, const struct sleep *sleep,
		   struct frames *frames);
