/*
 * The buffers of a queue whose operations complete in the order of their posts. Unlike a table of
 * pending operations, it tells apart those that share a context.
 */
#pragma once

#include "runtime/pending_table.h"

/* All zeros is an empty one. */
struct pending_queue {
	struct biased_lock lock;
	struct pending *slots;
	uint64_t first, end, capacity;
	/* Where threads take turns, our order need not be the provider's. */
	const void *poster, *reaper;
	bool shared;
};

void pending_queue_add(struct pending_queue *queue, const struct pending *operation,
		       const void *thread);
void pending_queue_add_plain(struct pending_queue *queue, uint64_t context, enum pending_kind kind,
			     struct iovec buffer, const void *thread);
/* Under the queue's lock: the oldest operation that has this context or NULL, and its end. */
struct pending *pending_queue_find(struct pending_queue *queue, uint64_t context,
				   const void *thread);
void pending_queue_end(struct pending_queue *queue, struct pending *slot);
/* Ends the oldest operation that has this context, and copies it out. */
bool pending_queue_take(struct pending_queue *queue, uint64_t context, const void *thread,
			struct pending *operation);
/* Takes back the newest operation that has this context, because its post failed. */
void pending_queue_retract(struct pending_queue *queue, uint64_t context);
void pending_queue_clear(struct pending_queue *queue);
