/*
 * The buffers of operations in flight, by context, so that a completion leads to its data.
 * Operations may share a context. If they then differ, no completion says which one it ends, and
 * none of their buffers is read.
 */
#pragma once

#include "runtime/biased_lock.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

enum { PENDING_SEGMENTS = 4 };

enum pending_kind {
	PENDING_NOTHING,
	PENDING_RECEIVE,
	PENDING_MULTI_RECEIVE,
	PENDING_READ,
	PENDING_SEND,
	PENDING_WRITE,
	PENDING_SCATTERED,
	PENDING_AMBIGUOUS,
};

struct pending {
	uint64_t context;
	uint32_t count; /* of operations; zero in a free slot */
	uint32_t owner;
	uint8_t side; /* part of the key */
	uint8_t kind, segment_count;
	uint32_t skip;
	uint32_t sum, head_sum; /* of a source, at its post */
	uint64_t len, addr;
	/* What else can tell the program that it is over, and how often that had moved at the post.
	 */
	struct counter *counter;
	uint64_t moves;
	struct iovec segments[PENDING_SEGMENTS];
};

/* Most are plain: on side zero, and a receive into one buffer or a transmit that needs nothing. */
static inline void pending_set_plain(struct pending *operation, uint64_t context, uint32_t owner,
				     enum pending_kind kind, struct iovec buffer)
{
	operation->side = 0;
	operation->skip = operation->sum = operation->head_sum = 0;
	operation->addr = operation->moves = 0;
	operation->counter = NULL;
	operation->context = context;
	operation->count = 1;
	operation->owner = owner;
	operation->kind = (uint8_t)kind;
	operation->segment_count = kind == PENDING_RECEIVE;
	operation->len = buffer.iov_len;
	operation->segments[0] = buffer;
}

/* All zeros is an empty table. */
struct pending_table {
	struct biased_lock lock;
	struct pending *slots;
	size_t count, capacity;
	_Atomic int64_t sources_summed; /* when those that are still open last were, in ticks */
};

void pending_table_add(struct pending_table *table, const struct pending *operation);
/* The same for a plain operation. */
void pending_table_add_plain(struct pending_table *table, uint64_t context, uint32_t owner,
			     enum pending_kind kind, struct iovec buffer);
/* Takes an operation back, because its post failed. */
void pending_table_retract(struct pending_table *table, uint64_t context, unsigned side);
/* For a source that was added before it was summed. */
void pending_table_note_sums(struct pending_table *table, uint64_t context, unsigned side,
			     const void *buffer, uint32_t sum, uint32_t head_sum);
/* Copies the entry out and ends one operation; a multi-receive only if it was released. */
bool pending_table_take(struct pending_table *table, uint64_t context, unsigned side, bool released,
			struct pending *operation);
/* Under the table's lock: an entry or NULL, and the end of one of its operations. */
struct pending *pending_table_find(const struct pending_table *table, uint64_t context,
				   unsigned side);
void pending_table_end(struct pending_table *table, struct pending *entry);
/* Copies out the next send or write, from a position that starts at zero. It may miss some. */
bool pending_table_next_source(struct pending_table *table, size_t *position,
			       struct pending *operation);
void pending_table_drop_owner(struct pending_table *table, uint32_t owner);
void pending_table_free(struct pending_table *table);
