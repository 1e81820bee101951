/* Puts the evidence about a payload into records. */
#pragma once

#include "format/sums.h"
#include "runtime/thread.h"

enum { BLOCKS_ROOM = MAX_BLOCKS * sizeof(uint32_t), TIMED_SUM_SIZE = 8192 };

/* Where the blocks of a payload align: nowhere for a message, else at its remote address. */
struct placement {
	bool remote;
	uint64_t addr;
};

static inline size_t payload_block_count(const struct payload *payload, struct placement placement)
{
	if (placement.remote)
		return range_block_count(placement.addr, payload->len);
	return payload->len > MESSAGE_FIRST_BLOCK ? message_block_count(payload->len) : 0;
}

static inline uint32_t payload_sum(const struct payload *payload, struct placement placement,
				   uint32_t *blocks)
{
	int64_t start = payload->len >= TIMED_SUM_SIZE ? clock_ticks() : 0;
	uint32_t sum = placement.remote ? range_sum(placement.addr, payload, blocks)
					: message_sum(payload, blocks);

	if (start && this_thread)
		this_thread->usage.summing += clock_ticks() - start;
	return sum;
}

void payload_copy(const struct payload *payload, size_t offset, size_t len, void *to);
/* For --payload full: the bytes, as details of the record that follows. */
void payload_record_bytes(struct thread *thread, const struct payload *payload);
