/*
 * The buffers of a queue whose operations complete in the order of their posts. Unlike a table of
 * pending operations, it tells apart those that share a context.
 */
#pragma once

#include "runtime/pending.h"

/* All zeros is an empty one. */
struct lineup {
	struct lock lock;
	struct pending *slots;
	uint64_t first, end, capacity;
	/* Where threads take turns, our order need not be the provider's. */
	const void *poster, *reaper;
	bool shared;
};

void lineup_add(struct lineup *lineup, const struct pending *operation, const void *thread);
/* Ends the oldest operation that has this context, and copies it out. */
bool lineup_take(struct lineup *lineup, uint64_t context, const void *thread,
		 struct pending *operation);
/* Takes back the newest operation that has this context, because its post failed. */
void lineup_retract(struct lineup *lineup, uint64_t context);
void lineup_clear(struct lineup *lineup);
