/*
 * The buffers of operations in flight, by context, so that a completion leads to its data.
 * Operations may share a context. If they then differ, no completion says which one it ends, and
 * none of their buffers is read.
 */
#pragma once

#include "runtime/lock.h"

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

/* All zeros is an empty table. */
struct pending_table {
	struct lock lock;
	struct pending *slots;
	size_t count, capacity;
	_Atomic int64_t sources_summed; /* when those that are still open last were, in ticks */
};

void pending_table_add(struct pending_table *table, const struct pending *operation);
/* The same on side zero, for a receive into one buffer of the host; or without one, for a transmit.
 */
void pending_table_add_plain(struct pending_table *table, uint64_t context, uint32_t owner,
			     const struct iovec *buffer);
/* Takes an operation back, because its post failed. */
void pending_table_retract(struct pending_table *table, uint64_t context, unsigned side);
/* For a source that was added before it was summed. */
void pending_table_note_sums(struct pending_table *table, uint64_t context, unsigned side,
			     const void *buffer, uint32_t sum, uint32_t head_sum);
/* Copies the entry out and ends one operation; a multi-receive only if it was released. */
bool pending_table_take(struct pending_table *table, uint64_t context, unsigned side, bool released,
			struct pending *operation);
/* Copies out the next send or write, from a position that starts at zero. It may miss some. */
bool pending_table_next_source(struct pending_table *table, size_t *position,
			       struct pending *operation);
void pending_table_drop_owner(struct pending_table *table, uint32_t owner);
void pending_table_free(struct pending_table *table);
