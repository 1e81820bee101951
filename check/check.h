/* Runs every rule over a set of tapes. */
#pragma once

#include "check/report.h"

struct check_request {
	struct tapeset *set;
	/* For the tapes of a replay: the recording, which has their names and call sites. */
	const struct tapeset *recording;
	/* Someone else who follows the same pass, or none. */
	struct subscription guest;
	/* For tests: unless it is zero, the seed of another order of the rules. */
	uint64_t shuffle;
	unsigned threads, batch; /* as in a model_request */
};

void check_run(const struct check_request *request, struct report *report);

/* Closes the tapes of all other runs. The report is of the whole set. */
void check_keep_run(struct tapeset *set, const struct report *report, size_t run);
