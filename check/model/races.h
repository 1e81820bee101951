/* Whether other operations can explain unequal sums. Asked only when sums differ. */
#pragma once

#include "check/model/model.h"

/* Whether anything but `own` may have written the range in that period. */
bool races_overwritten(const struct process *process, uint64_t start, uint64_t end,
		       struct period period, const struct operation *own);
/* Whether a peer had posted a write to the range by then. */
bool races_written_by_peer(const struct process *process, uint64_t start, uint64_t end,
			   int64_t time);
/* Whether the source may not have been what was summed when the provider read it, by then. */
bool races_source_changed(const struct operation *operation, int64_t time);

/* With --recheck, its completion showed that. */
static inline bool source_was_changed(const struct operation *operation, int64_t time)
{
	return operation->source_changed && operation->completed <= time;
}

static inline bool writes_locally(const struct operation *operation)
{
	return (operation->action == ACTION_RECEIVE && !operation->peeks) ||
	       operation->action == ACTION_READ;
}
