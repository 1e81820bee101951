#include "check/model/snapshot.h"

#include "check/model/halves.h"

#include <sys/param.h>

/* Blocks are put together up to this size, to end where one of the snapshot's does. */
enum { MOST_JOINED = 64 * 1024, MAX_PARTS = 65536 };

/* Of whole leaves; and one byte of the sum of a cut leaf, at one end. */
struct span_sum {
	uint32_t sum;
	bool has_cut;
	uint8_t cut;
};

static uint64_t end_of(const struct content *content)
{
	return content->addr + content->len;
}

void snapshot_add(struct snapshot *snapshot, const struct range_record *record)
{
	struct bytes blocks = record_bytes(record, record->blocks),
		     cuts = record_bytes(record, record->cuts);
	struct snapshot_part part = {{.addr = record->addr, .len = record->len},
				     .edge = record->edge};
	__typeof__(&snapshot->parts) list = cuts.size ? &snapshot->edges : &snapshot->parts;
	size_t size = range_block_count(record->addr, record->len) * sizeof(uint32_t);

	if (end_of(&part.content) <= record->addr || list->count == MAX_PARTS ||
	    (list->count && record->addr < list->items[list->count - 1].content.addr) ||
	    ((blocks.size || cuts.size) && blocks.size != size) ||
	    (cuts.size && cuts.size != CUTS_PER_LEAF))
		return;
	content_set(&part.content, SUM_FIRST, blocks);
	if (cuts.size)
		memcpy(part.cuts, cuts.data, cuts.size);
	vector_push(list, part);
}

void snapshot_free(struct snapshot *snapshot)
{
	if (!snapshot)
		return;
	vector_each(part, &snapshot->parts)
		content_free(&part->content);
	vector_each(part, &snapshot->edges)
		content_free(&part->content);
	vector_free(&snapshot->parts);
	vector_free(&snapshot->edges);
	object_release(snapshot->region);
	free(snapshot);
}

static const struct snapshot_part *part_at(const struct snapshot_part *parts, size_t count,
					   uint64_t addr)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = (low + count) / 2;

		if (parts[middle].content.addr <= addr)
			low = middle + 1;
		else
			count = middle;
	}
	return low && addr < end_of(&parts[low - 1].content) ? &parts[low - 1] : NULL;
}

/* Adds what the part has from there on, as far as one block goes. Returns where that is, or zero.
 */
static uint64_t add_step(const struct snapshot_part *part, uint64_t start, uint64_t limit,
			 uint32_t *sum)
{
	if (!part)
		return 0;

	const struct content *content = &part->content;
	uint64_t size = range_block_size(content->len), left = end_of(content) - start;
	uint64_t end =
		start + MIN(left, content->block_count ? size - start % size : limit - start);
	uint32_t more;

	if (!content->block_count && end - start <= MAX_ZEROS)
		more = range_zeros(start, end);
	else if (end > limit || !range_part(content, start, end, &more))
		return 0;
	*sum += more;
	return end;
}

static bool sum_exactly(const struct snapshot *snapshot, uint64_t start, uint64_t end,
			uint32_t *sum)
{
	*sum = 0;
	for (uint64_t next; start < end; start = next) {
		next = add_step(part_at(snapshot->parts.items, snapshot->parts.count, start), start,
				end, sum);
		if (!next)
			next = add_step(
				part_at(snapshot->edges.items, snapshot->edges.count, start), start,
				end, sum);
		if (!next)
			return false;
	}
	return true;
}

/* Several edges may share a block. */
static bool cut_at(const struct snapshot *snapshot, uint64_t addr, bool behind,
		   struct span_sum *span)
{
	const struct snapshot_part *first = snapshot->edges.items,
				   *part = part_at(first, snapshot->edges.count, addr);

	if (!part || !(addr % RANGE_LEAF))
		return false;
	while (part > first && part->edge > addr)
		part--;
	span->has_cut = part->edge / RANGE_LEAF == addr / RANGE_LEAF &&
			part->edge % CUT_STEP == addr % CUT_STEP;
	span->cut = part->cuts[cut_index(addr, behind)];
	return span->has_cut;
}

static bool sum_span(const struct snapshot *snapshot, uint64_t start, uint64_t end,
		     struct span_sum *span)
{
	uint64_t inner_start = start + -start % RANGE_LEAF, inner_end = end - end % RANGE_LEAF;

	span->has_cut = false;
	return sum_exactly(snapshot, start, end, &span->sum) ||
	       (inner_start <= end && cut_at(snapshot, start, true, span) &&
		sum_exactly(snapshot, inner_start, end, &span->sum)) ||
	       (inner_end >= start && cut_at(snapshot, end, false, span) &&
		sum_exactly(snapshot, start, inner_end, &span->sum));
}

static bool span_is(struct span_sum span, uint32_t sum)
{
	return span.has_cut ? cut_of_sum(sum - span.sum) == span.cut : sum == span.sum;
}

static void compare_span(struct comparison *result, const struct snapshot_query *query,
			 uint64_t start, uint64_t end, struct span_sum found)
{
	struct span_sum before;
	uint32_t expected, earlier;

	if (!range_part(query->expected, start, end, &expected))
		return;
	result->bytes += found.has_cut ? 0 : end - start;
	if (comparison_add(result, span_is(found, expected), start - query->expected->addr,
			   end - query->expected->addr) ||
	    found.has_cut)
		return;
	result->zeros |= end - start <= MAX_ZEROS && found.sum == range_zeros(start, end);
	if (query->earlier && range_part(query->earlier, start, end, &earlier))
		*(found.sum == earlier ? &result->as_earlier : &result->unlike_earlier) = true;
	if (query->before && sum_exactly(query->before, start, end, &before.sum))
		result->as_before |= found.sum == before.sum;
}

static uint64_t next_boundary(const struct content *content, uint64_t addr)
{
	uint64_t size = range_block_size(content->len);

	return addr + MIN(size - addr % size, end_of(content) - addr);
}

struct comparison snapshot_compare(const struct snapshot *snapshot, struct snapshot_query query)
{
	const struct content *expected = query.expected;
	struct comparison result = {0};

	if (!expected->block_count || end_of(expected) < expected->addr)
		return result;
	query.end = MIN(query.end, end_of(expected));
	for (uint64_t start = expected->addr, end; start < query.end; start = end) {
		struct span_sum found;
		bool has_sum = false;

		end = start;
		while (start >= query.start && !has_sum && end < end_of(expected) &&
		       end - start < MOST_JOINED &&
		       (end = next_boundary(expected, end)) <= query.end)
			has_sum = sum_span(snapshot, start, end, &found);
		if (has_sum)
			compare_span(&result, &query, start, end, found);
		else
			end = next_boundary(expected, start);
	}
	return result;
}
