#include "runtime/look.h"

#include "base/memory.h"
#include "base/speed.h"
#include "runtime/aside.h"
#include "runtime/payload.h"
#include "runtime/readable.h"
#include "runtime/regions.h"

#include <sys/param.h>

enum {
	HEADER_SIZE = 64,
	MAX_LOOKS_PER_MESSAGE = 3,
	/* Smaller numbers are no pointers, though a region of the whole address space holds them.
	 */
	LOWEST_POINTER = 64 * 1024,
	LONG_STREAK = 8,
	LOOKS_IN_A_STREAK = 32, /* one in so many */
	/* For CQ data that may or may not be a length: so many bytes, and one more for each 4 ns.
	 */
	TRIAL_BYTES = 8 * 1024 * 1024,
	NANOSECONDS_PER_TRIAL_BYTE = 4,
};

#define HIGHEST_POINTER (UINT64_C(1) << 48)
/* How far looks may run ahead of their half of the time. */
#define MOST_DEBT (50 * MILLISECOND)

_Atomic bool data_gives_lengths;

/* When the later looks are due, in microseconds after the first. */
static const int64_t round_delays[] = {50, 1000, 16000, 100000};

/* By the time that has passed outside looks. */
static void pay_off(struct looks *looks)
{
	int64_t now = time_now(), passed = now - looks->paid;

	looks->debt = MAX(looks->debt - passed, 0);
	looks->tried_bytes = MAX(looks->tried_bytes - passed / NANOSECONDS_PER_TRIAL_BYTE, 0);
	looks->paid = now;
}

/* The tail goes first, because it is the last to land and so the first to hide a race. */
static bool sum_range(struct thread *thread, const struct watched_range *range,
		      const struct page_scan *scan, uint32_t *blocks)
{
	uint64_t lead = range->addr % RANGE_LEAF;

	memset(blocks, 0, range_block_count(range->addr, range->len) * sizeof(*blocks));
	for (uint64_t end = range->len, start; end; end = start) {
		start = MAX((end + lead - 1) / LOOK_PIECE * LOOK_PIECE, lead) - lead;

		struct iovec piece = {thread->piece, end - start};

		if (page_scan_all_untouched(scan, range->start + start, range->start + end)) {
			range_add_zeros(range->addr, range->len, start, end - start, blocks);
			continue;
		}
		if (!page_scan_copy(scan, thread->piece, range->start + start, range->start + end))
			return false;
		range_add(range->addr, range->len, start,
			  &(struct payload){.segments = &piece, .count = 1, .len = piece.iov_len},
			  blocks);
	}
	return true;
}

/* Cuts the range to what could be summed. */
static void sum_resident(struct thread *thread, struct watched_range *range, uint32_t *blocks)
{
	/* Time without a CPU is not the look's. */
	int64_t start = clock_ticks(), ran = time_on(CLOCK_THREAD_CPUTIME_ID);
	struct page_scan scan;

	range->len = resident_scan(&scan, &thread->looks.mappings, range->start, range->len);
	if (!sum_range(thread, range, &scan, blocks))
		range->len = 0;
	range->untouched = page_scan_all_untouched(&scan, range->start, range->start + range->len);
	thread->looks.debt += time_on(CLOCK_THREAD_CPUTIME_ID) - ran;
	thread->looks.paid = time_now();
	thread->usage.summing += clock_ticks() - start;
}

static void record_look(struct thread *thread, const struct watched_range *range, uint64_t position,
			const uint32_t *blocks)
{
	struct look_record *record = thread_start_record(thread, CALL_LOOK, BLOCKS_ROOM);

	record->object = range->region;
	record->id = range->id;
	record->round = range->round;
	record->addr = range->addr;
	record->len = range->len;
	record->position = position;
	record->blocks =
		record_attach(&record->head, blocks,
			      range_block_count(range->addr, range->len) * sizeof(*blocks));
	thread_commit(thread, &record->head);
}

struct looking {
	struct thread *thread;
	struct watched_range *range;
	uint64_t position;
};

static void sum_and_record(void *argument)
{
	const struct looking *looking = argument;
	struct watched_range *range = looking->range;
	uint32_t blocks[MAX_BLOCKS], before = range->sum;

	sum_resident(looking->thread, range, blocks);
	range->sum =
		sum_bytes(blocks, range_block_count(range->addr, range->len) * sizeof(*blocks));
	if (range->len && range->sum != before)
		record_look(looking->thread, range, looking->position, blocks);
}

/* Puts the range on the tape, unless it is as it was. */
static void look(struct thread *thread, struct watched_range *range, uint64_t position)
{
	aside_run(sum_and_record, &(struct looking){thread, range, position});
}

static int64_t due(const struct watched_range *range)
{
	if (!range->len || range->round >= countof(round_delays))
		return INT64_MAX;
	return range->first_look + round_delays[range->round] * tape_clock.millisecond / 1000;
}

static void watch(struct thread *thread, const struct watched_range *range)
{
	struct watched_range *slot = &thread->looks.watched[range->id % MAX_WATCHED];

	*slot = *range;
	thread->next_look = MIN(thread->next_look, due(slot));
	thread->next_periodic = MIN(thread->next_periodic, thread->next_look);
}

/* First looks tell more, so half of the budget is kept for them. */
void look_again(struct thread *thread, int64_t now)
{
	struct looks *looks = &thread->looks;

	pay_off(looks);
	thread->next_look = INT64_MAX;
	for (struct watched_range *range = looks->watched; range < looks->watched + MAX_WATCHED;
	     range++) {
		if (due(range) <= now) {
			while (due(range) <= now)
				range->round++;
			if (looks->debt < MOST_DEBT / 2)
				look(thread, range, POSITION_NONE);
		}
		thread->next_look = MIN(thread->next_look, due(range));
	}
}

static uint64_t room_after(const struct exposed_region *region, uintptr_t start)
{
	return MIN(region->len - (start - region->start), PAGE_SCAN_LIMIT);
}

/* Many messages in a row that point where nobody has written are requests, and announce nothing. */
static bool is_in_vain(const struct looks *looks, uintptr_t start)
{
	return looks->untouched_streak >= LONG_STREAK && looks->count % LOOKS_IN_A_STREAK &&
	       !resident_in_cache(start, 1);
}

/* A length of zero is one that is not known. False if there is no memory to look at. */
static bool look_into(struct thread *thread, const struct exposed_region *region, uintptr_t start,
		      uint64_t len, uint64_t position)
{
	uint64_t room = room_after(region, start);
	struct watched_range range = {.region = region->region,
				      .id = ++thread->looks.count,
				      .addr = region->remote_start + (start - region->start),
				      .len = len && len <= room ? len : MIN(room, LOOK_PIECE),
				      .start = start,
				      .first_look = clock_ticks()};

	if (thread->looks.debt >= MOST_DEBT || region->counted ||
	    is_in_vain(&thread->looks, start)) {
		range.len = 0;
		record_look(thread, &range, position, NULL);
		return true;
	}
	look(thread, &range, position);
	if (!range.len)
		return false;
	thread->looks.untouched_streak = range.untouched ? thread->looks.untouched_streak + 1 : 0;
	watch(thread, &range);
	return true;
}

/* CQ data can be a rank, a tag or a serial number too. A small one costs nothing to believe. */
static bool may_be_length(struct looks *looks, const struct exposed_region *region, uintptr_t start,
			  uint64_t data)
{
	if (data > room_after(region, start))
		return false;
	if (data <= LOOK_PIECE || data_gives_lengths)
		return true;
	if (looks->tried_bytes >= TRIAL_BYTES || !resident_in_cache(start, 1))
		return false;
	looks->tried_bytes += (int64_t)data;
	return true;
}

static bool points_into_region(uintptr_t word, struct exposed_region *region)
{
	return word >= LOWEST_POINTER && word < HIGHEST_POINTER && regions_find(word, region);
}

SIDE_PATH void look_behind_message(struct thread *thread, const struct payload *message,
				   uint64_t data)
{
	unsigned char header[HEADER_SIZE];
	size_t size = MIN(message->len, sizeof(header));
	unsigned looks = 0;

	if (!payload_copy(message, 0, size, header))
		return;
	/* Packed headers put pointers at any multiple of four. */
	for (size_t at = 0; at + sizeof(uintptr_t) <= size && looks < MAX_LOOKS_PER_MESSAGE;
	     at += 4) {
		struct exposed_region region;
		uintptr_t word;

		memcpy(&word, header + at, sizeof(word));
		if (!points_into_region(word, &region))
			continue;
		pay_off(&thread->looks);
		looks += look_into(thread, &region, word,
				   may_be_length(&thread->looks, &region, word, data) ? data : 0,
				   at);
	}
}

static uintptr_t take_offered(struct looks *looks, unsigned index)
{
	uintptr_t start = looks->offered[index].start;

	memmove(looks->offered + index, looks->offered + index + 1,
		(--looks->offered_count - index) * sizeof(*looks->offered));
	return start;
}

SIDE_PATH void look_note_short_write(struct thread *thread, uint64_t endpoint,
				     const struct payload *source)
{
	struct looks *looks = &thread->looks;
	uintptr_t words[HEADER_SIZE / sizeof(uintptr_t)];
	size_t count = MIN(source->len / sizeof(*words), countof(words)), at = 0;
	struct exposed_region region;

	looks->unanswered++;
	if (!writable_region_count || !payload_copy(source, 0, count * sizeof(*words), words))
		return;
	while (at < count && !points_into_region(words[at], &region))
		at++;
	if (at == count)
		return;
	if (looks->offered_count == MAX_OFFERED)
		take_offered(looks, 0);
	looks->offered[looks->offered_count++] = (struct offered_place){words[at], endpoint};
}

/* The oldest that went through that endpoint, or else through any; or zero. */
static uintptr_t answered_place(struct looks *looks, uint64_t endpoint)
{
	looks->unanswered = 0;
	for (unsigned i = 0; i < looks->offered_count; i++)
		if (looks->offered[i].endpoint == endpoint)
			return take_offered(looks, i);
	return looks->offered_count ? take_offered(looks, 0) : 0;
}

SIDE_PATH void look_behind_write(struct thread *thread, struct written_entry entry)
{
	struct looks *looks = &thread->looks;
	uintptr_t offered = answered_place(looks, entry.endpoint);
	struct exposed_region region;

	pay_off(looks);
	if (points_into_region(entry.data, &region)) {
		look_into(thread, &region, entry.data, entry.len, POSITION_NONE);
	} else if (points_into_region(entry.buf, &region) && (entry.len || !offered)) {
		look_into(thread, &region, entry.buf, entry.len, POSITION_NONE);
	} else if (points_into_region(offered, &region)) {
		if (!entry.len && may_be_length(looks, &region, offered, entry.data))
			entry.len = entry.data;
		look_into(thread, &region, offered, entry.len, POSITION_NONE);
	} else if (regions_sole(entry.domain, &region)) {
		look_into(thread, &region, region.start, 0, POSITION_NONE);
	}
}
