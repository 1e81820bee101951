/*
 * Checksums of payloads, cut into blocks so that a mismatch has a place.
 *
 * The blocks of a message depend on the offset alone, so a receiver that does not know the length
 * still cuts where the sender did. The blocks of a range of remote memory align in the remote
 * address space. Each is the sum of its leaves, so ranges of different lengths can be compared.
 */
#pragma once

#include "format/hash.h"

#include <stdbool.h>

/* Values below SUM_FIRST say why there is no sum. */
enum {
	SUM_OFF,
	SUM_UNREADABLE,
	SUM_AMBIGUOUS,
	SUM_DEFERRED,
	SUM_SCATTERED,
	SUM_TOO_LATE, /* the program may already have used the buffer again */
	SUM_FIRST = 16,
};

enum {
	MESSAGE_FIRST_BLOCK = 1024,

	MAX_BLOCKS = 130,
	MAX_SEGMENTS = 64,
	MAX_FETCH = 64 * 1024,

	RANGE_BLOCKS = 128,
	/* Where a write may begin or end within a leaf, for its part there to be compared. */
	CUT_STEP = 16,
	CUTS_PER_LEAF = 2 * RANGE_LEAF / CUT_STEP,
};

struct payload {
	const struct iovec *segments;
	size_t count; /* at most MAX_SEGMENTS */
	size_t skip;  /* bytes in front that are no payload */
	size_t len;
	/* If set, the only way to the bytes: a copy of up to MAX_FETCH, good until the next. */
	const void *(*fetch)(const void *from, size_t size);
};

static inline const void *payload_bytes(const struct payload *payload, const void *from,
					size_t size)
{
	return payload->fetch ? payload->fetch(from, size) : from;
}

/* What a second sum says of a source. */
enum source_state { NOT_SUMMED_AGAIN, STILL_AS_POSTED, NOT_AS_POSTED, NO_LONGER_READABLE };

static inline bool sum_known(uint64_t sum)
{
	return sum >= SUM_FIRST;
}

static inline uint32_t sum_from_hash(uint64_t hash)
{
	return (uint32_t)hash < SUM_FIRST ? (uint32_t)hash + SUM_FIRST : (uint32_t)hash;
}

static inline uint32_t sum_bytes(const void *data, size_t size)
{
	return sum_from_hash(hash_bytes(data, size));
}

static inline struct payload payload_part(const struct payload *payload, size_t offset, size_t len)
{
	return (struct payload){payload->segments, payload->count, payload->skip + offset, len,
				payload->fetch};
}

/* Takes up to so many bytes in one piece off the front. The piece is empty at the end. */
struct iovec payload_take(struct payload *rest, size_t most);
/* Fills at most payload->count pieces that hold the given part, and returns how many. */
size_t payload_slice(const struct payload *payload, size_t offset, size_t len,
		     struct iovec *pieces);

uint64_t message_block_end(uint64_t start);
/* Zero for a message of one block, whose sum says it all. */
size_t message_block_count(uint64_t len);
uint32_t message_sum(const struct payload *payload, uint32_t *blocks);

uint64_t range_block_size(uint64_t len);
size_t range_block_count(uint64_t addr, uint64_t len);
/* Adds a part of the range, which starts at `offset` and on a leaf's edge, to its blocks. */
void range_add(uint64_t addr, uint64_t len, uint64_t offset, const struct payload *part,
	       uint32_t *blocks);
void range_add_zeros(uint64_t addr, uint64_t len, uint64_t offset, uint64_t count,
		     uint32_t *blocks);
uint32_t range_sum(uint64_t addr, const struct payload *payload, uint32_t *blocks);
/* What the bytes from start to end add up to when all are zero. */
uint32_t range_zeros(uint64_t start, uint64_t end);

/*
 * The cuts of a leaf: for each step, one byte of the sum of what is before it, and one of what is
 * behind. Whole sums of parts so alike would give the bytes away. The steps begin at `edge`, which
 * lies where the owner's own address is aligned.
 */
void range_cut_leaf(uint64_t edge, const unsigned char *leaf, uint8_t cuts[CUTS_PER_LEAF]);

static inline uint8_t cut_of_sum(uint32_t sum)
{
	return (uint8_t)(sum >> 24);
}

/* For an address within a leaf, on a step. */
static inline size_t cut_index(uint64_t addr, bool behind)
{
	return 2 * (addr % RANGE_LEAF / CUT_STEP) + behind;
}
