/* What a process did with its time, kept for every period that is long enough to slow something. */
#pragma once

#include "check/model/model.h"

/* Nanoseconds of a period. The first two exclude each other; the rest say what became of the CPU.
 */
struct activity {
	int64_t length;
	int64_t away, blocked;
	int64_t kept_waiting, asleep, recording;
	struct origin last_call; /* before the longest absence */
};

void activity_add(struct activity *activity, const struct process *process, struct period period);
