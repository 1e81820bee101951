/* What each process still waited for where its tape ends. stall.c joins the waits into findings. */
#pragma once

#include "check/rules/rules.h"

struct wait {
	struct origin origin; /* its process is NULL if there is no wait */
	const char *awaited;  /* "the completion of ", or the like */
	struct phrase what, reason;
	enum cause cause;
	const struct queue *queue;
	const struct operation *other; /* the reason ends by pointing at it */
	int64_t waited;
	/* Whose turn it was; NULL if that is not known, or if the reason says all. */
	const struct process *on;
	enum blame blame;
	uint64_t count; /* of operations that are open for the same reason */
	bool explained; /* by another finding, so it is none itself */
};

struct wait wait_of(struct inquiry *inquiry, const struct model *model,
		    const struct process *process);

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
