/* How processes ended, and what they were doing then. */
#pragma once

#include "check/rules/rules.h"

enum state {
	STATE_POLLING,
	STATE_BLOCKED,
	STATE_COMPUTING,
	STATE_ASLEEP,
	STATE_AWAY,
	STATE_GONE,
	STATE_UNKNOWN
};

/* What the process was doing where its tape ends. Away is computing or asleep. */
enum state state_of(const struct model *model, const struct process *process);
const char *state_name(enum state state);

/* It failed by its own choice: it exited with a failure, or aborted. */
bool gave_up(const struct process *process);
/* By a signal that is no crash. One that still runs was not. */
bool was_ended(const struct process *process);
/* Where its waits end: it was told to stop, or its tape ends. */
int64_t cut_off_at(const struct process *process);
/* In a call that never returned, and that it made before it was told to stop. */
bool is_blocked(const struct thread_state *thread);
/* Such a call, or NULL. */
const struct origin *blocked_call(const struct model *model, const struct process *process);

/* Each is NULL if there is none. */
struct run_ending {
	const struct process *first_crashed, *first_ended, *first_failed;
	int64_t end;
	bool goes_on;
};

/* By `run` of a process. The caller frees them. */
struct run_ending *run_endings(const struct model *model);

/* The crash finding that tells of the run, or NULL. */
struct finding *crash_finding(const struct inquiry *inquiry, const struct model *model,
			      const struct run_ending *run);

/* "rank 0 was asleep outside the library", or how it ended. */
struct phrase say_state(const struct inquiry *inquiry, const struct process *process,
			enum state state);
/* Adds a line with its state, its ending and its last call. */
void tell_last_act(struct inquiry *inquiry, struct finding *finding, const struct process *process,
		   enum state state);

/* "rank 1, rank 2 and 7 more" */
struct roll {
	struct phrase names;
	uint64_t count;
};

void roll_add(struct roll *roll, const struct inquiry *inquiry, const struct process *process);
struct phrase say_roll(const struct roll *roll);
