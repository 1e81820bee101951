/* A round of a replay over all tasks. Alone, task 0 is all of them. */
#pragma once

#include "replay/cluster/meeting.h"
#include "replay/workers.h"

struct leader {
	struct task own;
	struct peer_link *links; /* by task; the first is unused */
	uint32_t tasks;
};

struct round_result {
	enum outcome outcome;
	struct phrase message, adapted;
	uint64_t order_given_up;
	bool lost_task;
};

/* Gives each process a task, and sends the tasks their scripts. */
void leader_assign(struct leader *leader, const struct tapeset *set, bool one_machine);
/* Leaves all tapes in the leader's output folder. */
struct round_result leader_run_round(struct leader *leader, const struct tapeset *set,
				     const struct round_options *options);
void leader_dismiss(struct leader *leader);

/* Does what task 0 says until it says farewell. */
bool follower_serve(struct task *task, struct peer_link *link, struct phrase *error);

/* How often a task looks at its board: often where other machines wait for the news. */
static inline int64_t tending_interval(bool alone)
{
	return alone ? 10000000 : 100000;
}
