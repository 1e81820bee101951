/*
 * The tape that we keep for a process that has none of its own. Like any tape it has a ring, whose
 * lock and heartbeat say that the process lives, and from which `record` ends it.
 */
#pragma once

#include "format/runtimes.h"
#include "runtime/clock.h"
#include "runtime/options.h"
#include "runtime/supervisor/heartbeat.h"

#include <sys/types.h>

/* All zeros is none. */
struct outside_tape {
	char *path, *ring_path;
	struct heartbeat heartbeat;
	int pidfd;
};

/* `start` is when we first saw the process. */
bool outside_tape_create(struct outside_tape *tape, const struct options *options, pid_t pid,
			 const struct runtime *runtime, struct clock_reading start);
/* The process has ended, or goes on without us. */
void outside_tape_leave(struct outside_tape *tape, pid_t pid, bool lives);
void outside_tape_remove(struct outside_tape *tape);
