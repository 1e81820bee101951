/* Puts the evidence about a payload into records. */
#pragma once

#include "format/sums.h"
#include "runtime/pending_table.h"
#include "runtime/readable.h"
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

/* SUM_UNREADABLE if the memory is gone, and then the blocks mean nothing. The time is in ticks. */
uint32_t payload_sum(struct thread *thread, int64_t now, const struct payload *payload,
		     struct placement placement, uint32_t *blocks);
/* The same for a message of one block in one piece. */
uint32_t payload_sum_short(struct thread *thread, int64_t now, const void *data, size_t size);

/* Whether payload_sum_short can sum what a receive has got, which is at most so many bytes. */
static inline bool payload_of_short_receive(const struct pending *receive, size_t most,
					    struct iovec *bytes)
{
	*bytes = (struct iovec){receive->segments->iov_base,
				most < receive->len ? most : receive->len};
	return receive->kind == PENDING_RECEIVE && receive->segment_count == 1 && !receive->skip &&
	       !receive->counter && bytes->iov_len - 1 < MESSAGE_FIRST_BLOCK &&
	       bytes_known_readable(bytes->iov_base, bytes->iov_len);
}

/* For a record that has the room for blocks, and is to get none. */
static inline uint32_t payload_sum_only(struct thread *thread, struct record *record,
					const struct payload *payload, struct placement placement)
{
	return payload_sum(thread, record->time, payload, placement,
			   (uint32_t *)((char *)record + record->size));
}

/* Gives a record that has the room its blocks, and returns its sum. */
uint32_t payload_attach_sums(struct thread *thread, struct record *record, uint64_t *blocks,
			     const struct payload *payload, struct placement placement);

bool payload_copy(const struct payload *payload, int64_t now, size_t offset, size_t len, void *to);
/* For --payload full: the bytes, as details of the record that follows. */
void payload_record_bytes(struct thread *thread, const struct payload *payload);
void payload_record_short(struct thread *thread, const void *data, size_t size);
