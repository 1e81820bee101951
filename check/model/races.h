/* Whether other operations can explain unequal sums. Asked only when sums differ. */
#pragma once

#include "check/model/model.h"

/* Whether anything but `own` may have written the range in that period. */
bool races_overwritten(const struct process *process, uint64_t start, uint64_t end,
		       struct period period, const struct operation *own);
/* Whether a peer had posted a write to the range by then. */
bool races_written_by_peer(const struct process *process, uint64_t start, uint64_t end,
			   int64_t time);
/* Whether a transfer may have written the source before the provider read it, by then. */
bool races_source_overwritten(const struct operation *operation, int64_t time);
/*
 * Whether the program had by then posted the same memory again before it had it back: with bytes of
 * that sum, or with any others if that is SUM_OFF.
 */
bool races_source_reposted(const struct operation *operation, int64_t time, uint32_t sum);

/* When the same memory was last posted before, with bytes of that sum; or zero. */
int64_t races_source_posted_before(const struct model *model, const struct operation *operation,
				   uint32_t sum);

static inline bool writes_locally(const struct operation *operation)
{
	return (operation->action == ACTION_RECEIVE && !operation->peeks) ||
	       operation->action == ACTION_READ;
}
