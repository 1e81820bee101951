/* Where in its user's code each process was at the end: in which call of a runtime, at which line.
 */
#pragma once

#include "check/rules/endings.h"

struct whereabouts {
	const struct user_place *place; /* NULL if nothing is known */
	struct origin origin;
	enum {
		LEFT_IT, /* the place is that of its last call, and it has gone on unseen */
		CALLS_FROM_IT,
		SEEN_IN_IT, /* from outside */
	} how;
	int64_t since; /* it was there, and nothing moved */
	bool moves;    /* its last stacks from outside differ */
	bool exited;   /* with status 0, while others of its job still ran */
	bool works;    /* it only tests there, with pauses that are long enough for other work */
};

/* The processes of a run that are in one place. */
struct gathering {
	const struct whereabouts *where;
	VECTOR(const struct process *) members;
};

/* The odd one out comes first, and the most common place last. */
struct gatherings {
	VECTOR(struct gathering) list;
	bool has_runtime; /* some place is a runtime's call */
	bool has_backtrace;
};

struct whereabouts whereabouts_of(struct inquiry *inquiry, const struct model *model,
				  const struct process *process);
/* By process. The caller frees them. */
struct whereabouts *whereabouts_of_all(struct inquiry *inquiry, const struct model *model);
bool is_in_runtime(const struct whereabouts *where);
/* In a call that returns at once, so that the program may yet do something else. */
bool only_tests(const struct whereabouts *where);
/* "in MPI_Recv (halo.c:13)", "in its own code, at relax (halo.c:40)", and the like. */
struct phrase say_whereabouts(const struct whereabouts *where);

/* Of those that were still there when the run ended, or that left the others behind. */
struct gatherings gatherings_of(const struct model *model, const struct whereabouts *all,
				size_t run);
void gatherings_free(struct gatherings *gatherings);
/* "ranks 0, 1 and 3" */
struct phrase say_members(const struct inquiry *inquiry, const struct gathering *gathering);
/* "rank 2 is in MPI_Barrier (solve.c:52); ranks 0, 1 and 3 are in MPI_Allreduce (solve.c:40)" */
struct phrase say_gatherings(const struct inquiry *inquiry, const struct gatherings *gatherings);
/* Empty unless a rank left the others behind. */
struct phrase advice_on_early_exit(const struct inquiry *inquiry,
				   const struct gatherings *gatherings);
