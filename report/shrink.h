/* Searches, by replaying, for small tapes that still show a finding. */
#pragma once

#include "replay/replay.h"
#include "report/excerpt/cut.h"

struct shrink_request {
	struct replay_request replay;
	const struct tapeset *set;
	const struct report *report;
	struct finding *finding;
	int64_t deadline;
	/* Gets each result, smaller than the one before, so that the best is always at hand. */
	void (*improved)(void *self, const struct excerpt *excerpt);
	void *self;
};

struct shrink_result {
	bool found, finished;
	uint64_t replays;
	unsigned tries; /* that a candidate got; more than one for a failure that comes and goes */
	struct phrase divergence;
	struct phrase control; /* where the result is clean, as the whole tapes are; or empty */
};

struct shrink_result shrink(const struct shrink_request *request);
