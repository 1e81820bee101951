#include "replay/script/extents.h"

#include <sys/param.h>

/* Far beyond what a worker will map, and short of an overflow. */
#define TOO_LARGE (UINT64_C(1) << 60)

enum {
	/* Touches this close share an extent. */
	STRETCH = 1024 * 1024,
	PAGE = 4096,
};

void extents_touch(struct extents *extents, uint64_t region, uint64_t start, uint64_t len)
{
	size_t known = extents->touched.count;
	struct touched_range *range =
		map_obtain(&extents->touched, hash_pair(region, start / STRETCH), sizeof(*range));
	/* No real range wraps round. This one makes the arena too large for any worker. */
	uint64_t end = start + len < start ? UINT64_MAX : start + len;

	if (extents->touched.count > known)
		*range = (struct touched_range){region, start, end, 0};
	range->start = MIN(range->start, start);
	range->end = MAX(range->end, end);
}

static int by_address(const void *a, const void *b)
{
	const struct touched_range *first = a, *second = b;

	return ORDER(first->start, second->start);
}

static int by_region(const void *a, const void *b)
{
	const struct touched_range *first = a, *second = b;

	return first->region != second->region ? ORDER(first->region, second->region)
					       : by_address(a, b);
}

static void merge(struct extents *extents)
{
	size_t kept = 0;

	vector_sort(&extents->ranges, by_region);
	vector_each(range, &extents->ranges) {
		struct touched_range *last = kept ? &extents->ranges.items[kept - 1] : NULL;

		if (last && last->region == range->region &&
		    (range->start <= last->end || range->start - last->end < STRETCH))
			last->end = MAX(last->end, range->end);
		else
			extents->ranges.items[kept++] = *range;
	}
	extents->ranges.count = kept;
}

/* Regions that overlapped share their bytes again, and each byte keeps its place in its page. */
static uint64_t place(struct extents *extents)
{
	struct touched_range run = {0};
	uint64_t size = 0;

	vector_sort(&extents->ranges, by_address);
	vector_each(range, &extents->ranges) {
		if (range == extents->ranges.items || range->start > run.end) {
			run = *range;
			run.arena_offset = roundup(size, PAGE) + run.start % PAGE;
		}
		run.end = MAX(run.end, range->end);
		range->arena_offset = run.arena_offset + (range->start - run.start);
		size = MIN(run.arena_offset + MIN(run.end - run.start, TOO_LARGE), 2 * TOO_LARGE);
	}
	vector_sort(&extents->ranges, by_region);
	return size;
}

uint64_t extents_lay_out(struct extents *extents)
{
	map_each(slot, &extents->touched)
		vector_push(&extents->ranges, *(struct touched_range *)slot->value);
	map_free(&extents->touched, free);
	merge(extents);
	return place(extents);
}

static int holds(const void *a, const void *b)
{
	const struct touched_range *key = a, *range = b;

	if (key->region != range->region)
		return by_region(a, b);
	return (key->start > range->end) - (key->start < range->start);
}

struct remote_address extents_find(const struct extents *extents, uint64_t region, uint64_t address)
{
	struct touched_range key = {.region = region, .start = address};
	const struct touched_range *range =
		bsearch(&key, extents->ranges.items, extents->ranges.count, sizeof(key), holds);

	return (struct remote_address){(uint32_t)(range - extents->ranges.items),
				       .offset = address - range->start};
}

void extents_free(struct extents *extents)
{
	map_free(&extents->later_access, free);
	map_free(&extents->endpoints, free);
	vector_free(&extents->ranges);
}
