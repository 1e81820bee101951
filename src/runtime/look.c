#include "runtime/look.h"

#include "base/memory.h"
#include "base/speed.h"
#include "runtime/payload.h"
#include "runtime/readable.h"
#include "runtime/regions.h"

#include <sys/param.h>

enum {
	HEADER_SIZE = 64,
	MAX_LOOKS_PER_MESSAGE = 3,
	UNKNOWN_LENGTH_CAP = 64 * 1024,
	LENGTH_CAP = 64 * 1024 * 1024,
	/* Smaller numbers are no pointers, though a region of the whole address space holds them.
	 */
	LOWEST_POINTER = 64 * 1024,
};

#define HIGHEST_POINTER (UINT64_C(1) << 48)

/* When the later looks are due, in microseconds after the first. */
static const int64_t round_delays[] = {50, 1000, 16000, 100000};

/* The tail goes first, because it is the last to land and so the first to hide a race. */
static bool sum_range(struct thread *thread, const struct watched_range *range, uint32_t *blocks)
{
	uint64_t lead = range->addr % RANGE_LEAF;

	memset(blocks, 0, range_block_count(range->addr, range->len) * sizeof(*blocks));
	for (uint64_t end = range->len, start; end; end = start) {
		start = MAX((end + lead - 1) / LOOK_PIECE * LOOK_PIECE, lead) - lead;

		struct iovec piece = {thread->piece, end - start};

		if (memory_copy_safely(thread->piece, range->start + start, piece.iov_len) !=
		    piece.iov_len)
			return false;
		range_add(range->addr, range->len, start,
			  &(struct payload){&piece, 1, 0, piece.iov_len}, blocks);
	}
	return true;
}

/* Puts the range on the tape, unless it is as it was. */
static bool look(struct thread *thread, struct watched_range *range, uint64_t position)
{
	size_t size = range_block_count(range->addr, range->len) * sizeof(uint32_t);
	uint32_t blocks[MAX_BLOCKS];
	int64_t start = clock_ticks();
	bool readable = sum_range(thread, range, blocks);

	thread->usage.summing += clock_ticks() - start;
	if (!readable)
		return false;

	uint32_t sum = sum_bytes(blocks, size);

	if (sum == range->sum)
		return true;
	range->sum = sum;

	struct look_record *record = thread_start_record(thread, CALL_LOOK, BLOCKS_ROOM);

	record->object = range->region;
	record->id = range->id;
	record->round = range->round;
	record->addr = range->addr;
	record->len = range->len;
	record->position = position;
	record->blocks = record_attach(&record->head, blocks, size);
	thread_commit(thread, &record->head);
	return true;
}

static int64_t due(const struct watched_range *range)
{
	if (!range->len || range->round >= countof(round_delays))
		return INT64_MAX;
	return range->first_look + round_delays[range->round] * tape_clock.millisecond / 1000;
}

static void watch(struct thread *thread, const struct watched_range *range)
{
	struct watched_range *slot = &thread->watched[range->id % MAX_WATCHED];

	*slot = *range;
	thread->next_look = MIN(thread->next_look, due(slot));
	thread->next_chore = MIN(thread->next_chore, thread->next_look);
}

void look_again(struct thread *thread, int64_t now)
{
	thread->next_look = INT64_MAX;
	for (struct watched_range *range = thread->watched; range < thread->watched + MAX_WATCHED;
	     range++) {
		if (due(range) <= now) {
			while (due(range) <= now)
				range->round++;
			if (!look(thread, range, POSITION_NONE))
				range->len = 0;
		}
		thread->next_look = MIN(thread->next_look, due(range));
	}
}

static bool look_into(struct thread *thread, const struct exposure *region, uintptr_t start,
		      uint64_t len, uint64_t position)
{
	uint64_t room = region->len - (start - region->start);
	struct watched_range range = {.region = region->region,
				      .id = thread->look_count + 1,
				      .addr = region->remote_start + (start - region->start),
				      .len = len,
				      .start = start,
				      .first_look = clock_ticks()};

	/* A region may reach further than the memory behind it. */
	if (!len || len > room || len > LENGTH_CAP)
		range.len = memory_copy_safely(thread->piece, start, MIN(room, UNKNOWN_LENGTH_CAP));
	if (!range.len || !look(thread, &range, position))
		return false;
	thread->look_count++;
	watch(thread, &range);
	return true;
}

static bool points_into_region(uintptr_t word, struct exposure *region)
{
	return word >= LOWEST_POINTER && word < HIGHEST_POINTER && regions_find(word, region);
}

SIDE_PATH void look_behind_message(struct thread *thread, const struct payload *message,
				   uint64_t data)
{
	unsigned char header[HEADER_SIZE];
	size_t size = MIN(message->len, sizeof(header));
	unsigned looks = 0;

	payload_copy(message, 0, size, header);
	/* Packed headers put pointers at any multiple of four. */
	for (size_t at = 0; at + sizeof(uintptr_t) <= size && looks < MAX_LOOKS_PER_MESSAGE;
	     at += 4) {
		struct exposure region;
		uintptr_t word;

		memcpy(&word, header + at, sizeof(word));
		if (points_into_region(word, &region))
			looks += look_into(thread, &region, word, data, at);
	}
}

SIDE_PATH void look_behind_write(struct thread *thread, uint64_t domain, uintptr_t buf,
				 uint64_t len, uint64_t data)
{
	struct exposure region;

	if (points_into_region(data, &region))
		look_into(thread, &region, data, len, POSITION_NONE);
	else if (points_into_region(buf, &region))
		look_into(thread, &region, buf, len, POSITION_NONE);
	else if (regions_sole(domain, &region))
		look_into(thread, &region, region.start, 0, POSITION_NONE);
}
