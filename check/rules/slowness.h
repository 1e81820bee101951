/* Why some period was slow: what its processes did, and what else went on on their nodes. */
#pragma once

#include "check/model/activity.h"
#include "check/rules/rules.h"

enum culprit { CULPRIT_NONE, CULPRIT_PROGRAM, CULPRIT_SCHEDULER, CULPRIT_RECORDER };

struct slowness {
	struct period periods[KEPT_GAPS];
	unsigned period_count;
	const struct process *parties[2]; /* either may be NULL */
	bool matters[2];		  /* its calls were needed for the traffic to go on */
	struct activity activities[2];
	enum culprit culprit;
	unsigned guilty;
};

/* Fills in all after `matters`. */
void slowness_examine(struct slowness *slowness);
enum blame slowness_blame(const struct slowness *slowness);
/* "rank 1 was computing", or that nobody was at fault. */
struct phrase slowness_cause(struct inquiry *inquiry, const struct slowness *slowness);
/* Adds the evidence and the advice. */
void slowness_tell(struct inquiry *inquiry, const struct model *model, struct finding *finding,
		   const struct slowness *slowness);
