/*
 * Signals whose reach is not known yet. A batch system signals the processes of a job one by one,
 * in any order, so each is held while its sender is at work, to see who else gets it.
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

struct held_signal {
	struct signalfd_siginfo signal;
	unsigned received;
	int64_t time;
};

struct held_signals {
	VECTOR(struct held_signal) list; /* the oldest first */
};

void held_signals_note(struct held_signals *held, const struct signalfd_siginfo *signal,
		       enum receiver receiver);
/* Whether the sender of the oldest has had the time to signal all that it meant to. */
bool held_signals_due(const struct held_signals *held);
struct held_signal held_signals_take(struct held_signals *held);
