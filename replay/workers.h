/* The workers that one task runs on its machine, each under the recorder. */
#pragma once

#include "replay/board.h"
#include "replay/budget.h"
#include "runtime/supervisor/salvage.h"

/* What every task must know of a round. It travels as it is. */
struct round_options {
	struct board_shape shape;
	uint64_t owner;
	bool fast;
	char provider[128];
	struct device_choice device;
	struct phrase faults;
};

/* This one of the tasks of a replay. */
struct task {
	const char *shim; /* the workers stand beside it */
	const char *scratch, *output;
	struct phrase address; /* on which its endpoints listen */
	uint32_t number;
	uint32_t *task_of; /* by process */
	struct share *shares;
};

struct child {
	pid_t pid; /* zero once it has ended */
	size_t process;
};

struct workers {
	const struct task *task;
	const struct round_options *options;
	struct board board;
	struct budget budget;
	VECTOR(struct child) children;
	VECTOR(struct child_exit) child_exits;
	int64_t halted_since, still_since;
	uint64_t moves;
};

void workers_start(struct workers *workers, const struct task *task,
		   const struct round_options *options);
/* Reaps the workers that have ended, ends those that hang, and says whether any is left. */
bool workers_tend(struct workers *workers);
/* Finishes the tapes. The board stays open. */
void workers_finish(struct workers *workers);
