/* The workers that one task runs on its machine, each under the recorder. */
#pragma once

#include "replay/board.h"
#include "replay/budget.h"
#include "runtime/supervisor/salvage.h"

/* What every task must know of a round. It travels as it is. */
struct orders {
	struct board_shape shape;
	uint64_t owner;
	bool fast;
	char provider[128];
	struct device_choice device;
	struct phrase faults;
};

struct site {
	const char *shim; /* the workers stand beside it */
	const char *scratch, *output;
	struct phrase address; /* on which its endpoints listen */
	uint32_t task;
	uint32_t *task_of; /* by process */
	struct share *shares;
};

struct hand {
	pid_t pid; /* zero once it has ended */
	size_t process;
};

struct crew {
	const struct site *site;
	const struct orders *orders;
	struct board board;
	struct budget budget;
	VECTOR(struct hand) hands;
	VECTOR(struct child_exit) child_exits;
	int64_t halted_since, still_since;
	uint64_t moves;
};

void crew_start(struct crew *crew, const struct site *site, const struct orders *orders);
/* Reaps the workers that have ended, ends those that hang, and says whether any is left. */
bool crew_tend(struct crew *crew);
/* Finishes the tapes. The board stays open. */
void crew_finish(struct crew *crew);
