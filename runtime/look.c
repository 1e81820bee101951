#include "runtime/look.h"

#include "base/memory.h"
#include "base/speed.h"
#include "runtime/aside.h"
#include "runtime/device_memory.h"
#include "runtime/payload.h"
#include "runtime/readable.h"

#include <sys/param.h>

enum {
	HEADER_SIZE = 64,
	MAX_LOOKS_PER_MESSAGE = 3,
	/* Smaller numbers are no pointers, though a region of the whole address space holds them.
	 */
	LOWEST_POINTER = 64 * 1024,
	/* So much tells whether a place has changed. */
	HEAD_SIZE = 2 * RANGE_LEAF,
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
	if (!looks->debt && !looks->tried_bytes)
		return;

	int64_t now = time_now(), passed = now - looks->paid;

	looks->debt = MAX(looks->debt - passed, 0);
	looks->tried_bytes = MAX(looks->tried_bytes - passed / NANOSECONDS_PER_TRIAL_BYTE, 0);
	looks->paid = now;
}

struct looking {
	struct thread *thread;
	struct watched_range *range;
	uint64_t room; /* in its region */
	uint32_t *blocks;
	const struct page_scan *scan; /* or NULL to read in place */
	bool failed;
};

/* The tail goes first, because it is the last to land and so the first to hide a race. */
static void sum_range(struct looking *looking)
{
	const struct watched_range *range = looking->range;
	const struct page_scan *scan = looking->scan;
	uint64_t lead = range->addr % RANGE_LEAF;
	uint32_t *blocks = looking->blocks;

	memset(blocks, 0, range_block_count(range->addr, range->len) * sizeof(*blocks));
	for (uint64_t end = range->len, start; end && !looking->failed; end = start) {
		start = MAX((end + lead - 1) / LOOK_PIECE * LOOK_PIECE, lead) - lead;

		uintptr_t from = range->start + start, to = range->start + end;
		struct iovec piece = {scan ? looking->thread->piece : (void *)from, end - start};

		if (scan && page_scan_all_untouched(scan, from, to))
			range_add_zeros(range->addr, range->len, start, end - start, blocks);
		else if (scan && !page_scan_copy(scan, piece.iov_base, from, to))
			looking->failed = true;
		else
			range_add(range->addr, range->len, start,
				  &(struct payload){&piece, 1, .len = piece.iov_len}, blocks);
	}
}

static void charge(struct thread *thread, int64_t nanoseconds, int64_t ticks)
{
	thread->looks.debt += nanoseconds;
	thread->looks.paid = time_now();
	thread->usage.summing += ticks;
}

/* Cuts the range to what could be summed. The scan goes further, for the looks to come. */
static void sum_through_kernel(void *argument)
{
	/* Time without a CPU is not the look's. */
	int64_t start = clock_ticks(), ran = time_on(CLOCK_THREAD_CPUTIME_ID);
	struct looking *looking = argument;
	struct looks *looks = &looking->thread->looks;
	struct watched_range *range = looking->range;
	struct page_scan scan;
	size_t wanted = MAX(range->len, MIN(looking->room, LOOK_PIECE));
	size_t scanned = resident_scan(
		&scan, &looks->mappings, range->start,
		device_memory_is_registered(range->start, wanted) ? range->len : wanted);

	resident_remember(&looks->resident, &scan, range->start, scanned, start);
	range->len = MIN(range->len, scanned);
	looking->scan = &scan;
	looking->failed = false;
	sum_range(looking);
	looking->scan = NULL;
	if (looking->failed)
		range->len = 0;
	range->untouched = page_scan_all_untouched(&scan, range->start, range->start + range->len);
	charge(looking->thread, time_on(CLOCK_THREAD_CPUTIME_ID) - ran, clock_ticks() - start);
}

static void sum_guarded(const struct payload *guarded, void *argument)
{
	struct looking *looking = argument;

	looking->failed = guarded->fetch;
	sum_range(looking);
}

/* Pages that were resident a moment ago need no system call. */
static bool sum_in_place(struct looking *looking, int64_t now)
{
	struct watched_range *range = looking->range;
	struct iovec bytes = {(void *)range->start, range->len};

	if (!resident_recall(&looking->thread->looks.resident, range->start, range->len, now) ||
	    !memory_read(looking->thread->piece, now,
			 &(struct payload){&bytes, 1, .len = range->len}, sum_guarded, looking) ||
	    looking->failed)
		return false;
	range->untouched = false;
	if (range->len >= TIMED_SUM_SIZE) {
		int64_t ticks = clock_ticks() - now;

		/* Any more than a nanosecond for each byte was time without a CPU. */
		charge(looking->thread, MIN(clock_nanoseconds(ticks), (int64_t)range->len), ticks);
	}
	return true;
}

/* Sums the range, and leaves its blocks behind the record that is next in the ring. */
static struct look_record *sum_ahead(struct thread *thread, struct watched_range *range,
				     uint64_t room, int64_t now)
{
	struct look_record *record = thread_reserve(thread, sizeof(*record) + BLOCKS_ROOM);
	struct looking looking = {thread, range, room, (uint32_t *)(record + 1), NULL, false};

	if (range->len && !sum_in_place(&looking, now))
		aside_run(sum_through_kernel, &looking);
	range->sum = sum_bytes(looking.blocks,
			       range_block_count(range->addr, range->len) * sizeof(uint32_t));
	return record;
}

static void record_look(struct thread *thread, struct look_record *record,
			const struct watched_range *range, uint64_t position)
{
	*record = (struct look_record){{sizeof(*record), CALL_LOOK, .time = clock_ticks()},
				       .object = range->region,
				       .id = range->id,
				       .round = range->round,
				       .addr = range->addr,
				       .len = range->len,
				       .position = position};
	record->blocks = record_extend(&record->head, range_block_count(range->addr, range->len) *
							      sizeof(uint32_t));
	thread_commit(thread, &record->head);
}

/* Puts the range on the tape, unless it is as it was. */
static void look_later(struct thread *thread, struct watched_range *range)
{
	uint32_t before = range->sum;
	struct look_record *record = sum_ahead(thread, range, 0, clock_ticks());

	if (range->len && range->sum != before)
		record_look(thread, record, range, POSITION_NONE);
}

static int64_t due(const struct watched_range *range)
{
	if (!range->len || range->round >= countof(round_delays))
		return INT64_MAX;
	return range->first_look + round_delays[range->round] * tape_clock.millisecond / 1000;
}

static struct watched_range *watched_at(struct looks *looks, uintptr_t start)
{
	for (struct watched_range *range = looks->watched; range < looks->watched + MAX_WATCHED;
	     range++)
		if (range->start == start)
			return range;
	return NULL;
}

/* A look that covers an earlier one takes its place, since it tells all that a later one would. */
static void watch(struct thread *thread, const struct watched_range *range)
{
	struct looks *looks = &thread->looks;
	struct watched_range *slot = watched_at(looks, range->start);

	if (!slot || slot->len > range->len || slot->addr != range->addr)
		slot = &looks->watched[looks->next_slot++ % MAX_WATCHED];
	*slot = *range;
	slot->due = due(slot);
	thread->next_look = INT64_MAX;
	for (slot = looks->watched; slot < looks->watched + MAX_WATCHED; slot++)
		if (slot->len)
			thread->next_look = MIN(thread->next_look, slot->due);
}

/* First looks tell more, so half of the budget is kept for them. */
SIDE_PATH void look_again(struct thread *thread, int64_t now)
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
				look_later(thread, range);
		}
		range->due = due(range);
		thread->next_look = MIN(thread->next_look, range->due);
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

/*
 * CQ data of zero is most likely the length of no write at all. So the look ends with the head of
 * the place, if that is as it was the last time.
 */
static struct look_record *sum_unchanged_head(struct thread *thread, struct watched_range *range,
					      uint64_t room)
{
	const struct watched_range *before = watched_at(&thread->looks, range->start);
	struct watched_range head = *range;

	head.len = MIN(range->len, HEAD_SIZE - range->addr % RANGE_LEAF);

	struct look_record *record = sum_ahead(thread, &head, room, range->first_look);

	range->head_sum = head.head_sum = head.sum;
	if (!before || before->head_sum != head.sum)
		return NULL;
	*range = head;
	return record;
}

/* A length of zero is one that is not known. False if there is no memory to look at. */
static bool look_into(struct thread *thread, const struct exposed_region *region, uintptr_t start,
		      uint64_t len, uint64_t position, bool has_zero_data)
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
		record_look(thread, thread_reserve(thread, sizeof(struct look_record)), &range,
			    position);
		return true;
	}

	struct look_record *record =
		has_zero_data ? sum_unchanged_head(thread, &range, room) : NULL;

	if (!record)
		record = sum_ahead(thread, &range, room, range.first_look);
	if (!range.len)
		return false;
	record_look(thread, record, &range, position);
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

static inline bool points_into_region(uintptr_t word, struct exposed_region *region)
{
	return word >= LOWEST_POINTER && word < HIGHEST_POINTER && regions_find(word, region);
}

SIDE_PATH void look_behind_message(struct thread *thread, const struct payload *message,
				   struct announcing completion)
{
	unsigned char header[HEADER_SIZE];
	size_t size = MIN(message->len, sizeof(header));
	uint64_t data = completion.data;
	unsigned looks = 0;

	if (size < sizeof(uintptr_t) || !payload_copy(message, completion.time, 0, size, header))
		return;
	/* Packed headers put pointers at any multiple of four. */
	for (size_t at = 0; at + sizeof(uintptr_t) <= size && looks < MAX_LOOKS_PER_MESSAGE;
	     at += 4) {
		struct exposed_region region;
		uintptr_t word;

		memcpy(&word, header + at, sizeof(word));
		if (__builtin_expect(!points_into_region(word, &region), true))
			continue;
		pay_off(&thread->looks);
		looks += look_into(thread, &region, word,
				   may_be_length(&thread->looks, &region, word, data) ? data : 0,
				   at, completion.has_data && !data);
	}
}

SIDE_PATH void look_behind_short_message(struct thread *thread, struct iovec message,
					 struct announcing completion)
{
	look_behind_message(thread, &(struct payload){&message, 1, .len = message.iov_len},
			    completion);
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
	if (!writable_region_count ||
	    !payload_copy(source, clock_ticks(), 0, count * sizeof(*words), words))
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
		look_into(thread, &region, entry.data, entry.len, POSITION_NONE, false);
	} else if (points_into_region(entry.buf, &region) && (entry.len || !offered)) {
		look_into(thread, &region, entry.buf, entry.len, POSITION_NONE, false);
	} else if (points_into_region(offered, &region)) {
		if (!entry.len && may_be_length(looks, &region, offered, entry.data))
			entry.len = entry.data;
		look_into(thread, &region, offered, entry.len, POSITION_NONE, false);
	} else if (regions_sole(entry.domain, &region)) {
		look_into(thread, &region, region.start, 0, POSITION_NONE, false);
	}
}
