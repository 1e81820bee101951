#include "runtime/snapshot.h"

#include "runtime/payload.h"

#include <sys/param.h>

enum {
	/* A write of 64 KiB has three whole blocks of this size, wherever it starts. */
	LARGEST_BLOCK = 16 * 1024,
	MAX_EDGES = 128,
	BYTES_PER_RECORD = 16,
	BYTES_PER_EDGE = BYTES_PER_RECORD + CUTS_PER_LEAF,
};

struct taking {
	const struct snapshot_request *request;
	uint64_t offset; /* from an address here to a peer's */
	int64_t deadline;
	struct mappings mappings;
	struct page_scan scan;

	/* Of the stretch of resident and untouched pages at hand. */
	uintptr_t start, end;
	uint64_t block;
	uintptr_t edges[MAX_EDGES];
	unsigned edge_count;
	unsigned char last_leaf[RANGE_LEAF];
	bool repeated; /* it was as the one before it */
};

struct part {
	struct range_record record;
	unsigned char strings[BLOCKS_ROOM + CUTS_PER_LEAF + sizeof(uint64_t)];
};

static bool has_budget(const struct taking *taking)
{
	return taking->request->budget->bytes > 0 &&
	       time_on(CLOCK_THREAD_CPUTIME_ID) < taking->deadline;
}

/* To a multiple of the size among a peer's addresses. */
static uintptr_t round_down(const struct taking *taking, uintptr_t address, uint64_t size)
{
	return address - (address + taking->offset) % size;
}

static struct range_record *start_part(const struct taking *taking, struct part *part,
				       uintptr_t start, uintptr_t end)
{
	struct range_record *record = record_start(part, CALL_PART, clock_ticks());

	record->object = taking->request->region.region;
	record->addr = start + taking->offset;
	record->len = end - start;
	return record;
}

static uint32_t *add_blocks(struct range_record *record)
{
	size_t size = range_block_count(record->addr, record->len) * sizeof(uint32_t);

	record->blocks = record_extend(&record->head, size);
	return memset(record_space(record, record->blocks), 0, size);
}

static void put(const struct taking *taking, const struct range_record *record, bool is_fine)
{
	struct snapshot_budget *budget = taking->request->budget;
	int64_t bytes = BYTES_PER_RECORD + (int64_t)(record->head.size - sizeof(*record));

	budget->bytes -= bytes;
	budget->fine -= is_fine ? bytes : 0;
	taking->request->put(taking->request->argument, &record->head);
}

static void add_edge(struct taking *taking, uintptr_t leaf)
{
	if (taking->edge_count < MAX_EDGES && leaf - taking->start < taking->end - taking->start &&
	    (!taking->edge_count || leaf > taking->edges[taking->edge_count - 1]))
		taking->edges[taking->edge_count++] = leaf;
}

/* Registration caches round to pages, so a buffer may begin anywhere in the first. */
static bool is_in_outer_page(const struct taking *taking, uintptr_t leaf)
{
	const struct exposed_region *region = &taking->request->region;
	uintptr_t page = (uintptr_t)1 << taking->scan.page_shift;

	return !(region->start % page) &&
	       (leaf - region->start < page || region->start + region->len - leaf <= page);
}

/* An edge is the first odd leaf after a run of equal ones, or the last before such a run. */
static void follow_leaf(struct taking *taking, uintptr_t address, const unsigned char *leaf)
{
	bool repeats = !memcmp(leaf, taking->last_leaf, RANGE_LEAF);

	if (repeats && !taking->repeated)
		add_edge(taking, address - 2 * (uintptr_t)RANGE_LEAF);
	if (!repeats && (taking->repeated || is_in_outer_page(taking, address)))
		add_edge(taking, address);
	if (!repeats)
		memcpy(taking->last_leaf, leaf, RANGE_LEAF);
	taking->repeated = repeats;
}

static void follow_zeros(struct taking *taking, uintptr_t start)
{
	if (!taking->repeated)
		add_edge(taking, start - RANGE_LEAF);
	memset(taking->last_leaf, 0, RANGE_LEAF);
	taking->repeated = true;
}

/* Adds what is in the room to the blocks. */
static void sum_room(const struct taking *taking, const struct range_record *record,
		     uintptr_t start, uintptr_t end, uint32_t *blocks)
{
	struct iovec piece = {taking->request->room, end - start};

	range_add(record->addr, record->len, start + taking->offset - record->addr,
		  &(struct payload){.segments = &piece, .count = 1, .len = piece.iov_len}, blocks);
}

static void take_part(struct taking *taking, uintptr_t start, uintptr_t end)
{
	unsigned char *room = taking->request->room;
	struct part part;
	struct range_record *record = start_part(taking, &part, start, end);
	uint32_t *blocks = add_blocks(record);

	for (uintptr_t from = start, to; from < end; from = to) {
		to = MIN(round_down(taking, from, LOOK_PIECE) + LOOK_PIECE, end);
		if (!page_scan_copy(&taking->scan, room, from, to))
			return;
		sum_room(taking, record, from, to, blocks);
		for (uintptr_t leaf = round_down(taking, from + RANGE_LEAF - 1, RANGE_LEAF);
		     leaf + RANGE_LEAF <= to; leaf += RANGE_LEAF)
			follow_leaf(taking, leaf, room + (leaf - from));
	}
	put(taking, record, taking->block < range_block_size(taking->end - taking->start));
}

/* The block of the edge again, leaf by leaf, with the cuts of that one. */
static void take_edge(const struct taking *taking, uintptr_t leaf)
{
	uintptr_t first = round_down(taking, leaf, taking->block);
	uintptr_t start = leaf - first > leaf - taking->start ? taking->start : first,
		  end = MIN(first + taking->block, taking->end);
	struct part part;
	struct range_record *record = start_part(taking, &part, start, end);

	if (!page_scan_copy(&taking->scan, taking->request->room, start, end))
		return;
	sum_room(taking, record, start, end, add_blocks(record));
	record->edge = leaf + taking->offset + -leaf % CUT_STEP;
	record->cuts = record_extend(&record->head, CUTS_PER_LEAF);
	range_cut_leaf(record->edge, taking->request->room + (leaf - start),
		       record_space(record, record->cuts));
	put(taking, record, true);
}

/* As small as half of what is left for that allows. */
static uint64_t choose_block(const struct taking *taking)
{
	const struct snapshot_request *request = taking->request;
	int64_t fine = request->occasion == OCCASION_REGISTRATION ? 0 : request->budget->fine / 2;
	uint64_t most = (uint64_t)MAX(fine / (int64_t)sizeof(uint32_t), RANGE_BLOCKS);
	uint64_t touched = 0, block = RANGE_LEAF;

	for (uintptr_t at = taking->start, end; at < taking->end; at = end) {
		end = MIN(at + LOOK_PIECE, taking->end);
		touched += page_scan_all_untouched(&taking->scan, at, end) ? 0 : end - at;
	}
	while (block < LARGEST_BLOCK && block * most < touched)
		block *= 2;
	return block;
}

/* Where the whole parts of untouched pages from here on end. */
static uintptr_t end_of_zeros(const struct taking *taking, uintptr_t start, uint64_t part_size)
{
	uintptr_t end = page_scan_untouched(&taking->scan, start)
				? page_scan_end_of_like(&taking->scan, start, taking->end)
				: start;

	if (end == taking->end)
		return end;
	return (end + taking->offset) % part_size < end - start ? round_down(taking, end, part_size)
								: start;
}

static void take_stretch(struct taking *taking)
{
	const struct snapshot_request *request = taking->request;

	taking->block = choose_block(taking);
	taking->edge_count = 0;
	taking->repeated = true;

	uint64_t size = taking->block * RANGE_BLOCKS;
	struct part zeros;

	for (uintptr_t at = taking->start, end; at < taking->end && has_budget(taking); at = end) {
		end = end_of_zeros(taking, at, size);
		if (end > at) {
			follow_zeros(taking, at);
			put(taking, start_part(taking, &zeros, at, end), false);
			continue;
		}
		end = taking->end - at <= size ? taking->end : round_down(taking, at, size) + size;
		take_part(taking, at, end);
	}
	for (unsigned i = 0; i < taking->edge_count && request->occasion != OCCASION_REGISTRATION &&
			     request->budget->fine >= BYTES_PER_EDGE;
	     i++)
		take_edge(taking, taking->edges[i]);
}

static void mark(const struct snapshot_request *request, enum occasion occasion)
{
	struct range_record record;

	record_start(&record, CALL_SNAPSHOT, clock_ticks());
	record.object = request->region.region;
	record.occasion = occasion;
	request->put(request->argument, &record.head);
}

/* Only the region's own ends may cut a leaf. */
static void trim(struct taking *taking, uintptr_t end_of_region)
{
	if (taking->start != taking->request->region.start)
		taking->start = round_down(taking, taking->start + RANGE_LEAF - 1, RANGE_LEAF);
	if (taking->end != end_of_region)
		taking->end = round_down(taking, taking->end, RANGE_LEAF);
}

void snapshot_take(const struct snapshot_request *request)
{
	const struct exposed_region *region = &request->region;
	uintptr_t end = region->start + MIN(region->len, UINTPTR_MAX - region->start);
	struct taking taking = {request, region->remote_start - region->start,
				.deadline =
					time_on(CLOCK_THREAD_CPUTIME_ID) + request->budget->time};

	if (!has_budget(&taking))
		return;
	mark(request, request->occasion);
	for (uintptr_t at = region->start; at < end && has_budget(&taking);) {
		size_t asked = MIN(end - at, PAGE_SCAN_LIMIT),
		       found = resident_scan(&taking.scan, &taking.mappings, at, asked);

		taking.start = at;
		taking.end = at + found;
		trim(&taking, end);
		if (found && taking.start < taking.end)
			take_stretch(&taking);
		at = found == asked ? at + found : resident_skip(&taking.mappings, at + found);
	}
	mark(request, OCCASION_NONE);
	request->budget->time = taking.deadline - time_on(CLOCK_THREAD_CPUTIME_ID);
}
