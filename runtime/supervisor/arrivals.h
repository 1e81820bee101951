/*
 * Signals whose reach is not known yet. A batch system signals the processes of a job one by one,
 * in any order, so each is held for a moment, to see who else gets it.
 */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/signalfd.h>

enum receiver {
	BY_RECORD = 1 << 0,
	BY_INSIDER = 1 << 1,  /* the sentinel in the process group of `record` */
	BY_OUTSIDER = 1 << 2, /* the one that follows a program that has left that group */
};

struct arrival {
	struct signalfd_siginfo signal;
	unsigned received;
	int64_t time;
};

struct arrivals {
	VECTOR(struct arrival) held; /* the oldest first */
};

void arrivals_note(struct arrivals *arrivals, const struct signalfd_siginfo *signal,
		   enum receiver receiver);
/* Whether the sender of the oldest has had the time to signal all that it meant to. */
bool arrivals_due(const struct arrivals *arrivals);
struct arrival arrivals_take(struct arrivals *arrivals);
