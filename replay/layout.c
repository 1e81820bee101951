#include "replay/draft.h"

#include <sys/param.h>

enum {
	/* Touches this close share a window. */
	STRETCH = 1024 * 1024,
	PAGE = 4096,
};

void layout_touch(struct draft *draft, const struct object *region, struct range range)
{
	struct draft_window *window =
		map_obtain(&draft->touched, hash_pair((uintptr_t)region, range.start / STRETCH),
			   sizeof(*window));

	/* No real range wraps round. This one makes the arena too large for any worker. */
	if (range.end < range.start)
		range.end = UINT64_MAX;
	if (!window->region)
		*window = (struct draft_window){region, range, 0};
	window->range.start = MIN(window->range.start, range.start);
	window->range.end = MAX(window->range.end, range.end);
}

static int by_address(const void *a, const void *b)
{
	const struct draft_window *first = a, *second = b;

	return ORDER(first->range.start, second->range.start);
}

static int by_region(const void *a, const void *b)
{
	const struct draft_window *first = a, *second = b;

	return first->region != second->region ? ORDER(first->region->id, second->region->id)
					       : by_address(a, b);
}

static void merge_windows(struct draft *draft)
{
	size_t kept = 0;

	vector_sort(&draft->windows, by_region);
	vector_each(window, &draft->windows) {
		struct draft_window *last = kept ? &draft->windows.items[kept - 1] : NULL;

		if (last && last->region == window->region &&
		    (window->range.start <= last->range.end ||
		     window->range.start - last->range.end < STRETCH))
			last->range.end = MAX(last->range.end, window->range.end);
		else
			draft->windows.items[kept++] = *window;
	}
	draft->windows.count = kept;
}

/* Regions that overlapped share their bytes again, and each byte keeps its place in its page. */
static void place_windows(struct draft *draft)
{
	struct range run = {0};
	uint64_t run_offset = 0, size = 0;

	vector_sort(&draft->windows, by_address);
	vector_each(window, &draft->windows) {
		if (window == draft->windows.items || window->range.start > run.end) {
			run = window->range;
			run_offset = roundup(size, PAGE) + run.start % PAGE;
		}
		run.end = MAX(run.end, window->range.end);
		window->arena_offset = run_offset + (window->range.start - run.start);
		/* Far beyond what a worker will map, and short of an overflow. */
		size = MIN(run_offset + MIN(run.end - run.start, UINT64_C(1) << 60), UINT64_C(1)
											     << 61);
	}
	draft->plan.arena_size = size;
	vector_sort(&draft->windows, by_region);
}

void layout_finish(struct draft *draft)
{
	map_each(slot, &draft->touched)
		vector_push(&draft->windows, *(struct draft_window *)slot->value);
	map_free(&draft->touched, free);
	merge_windows(draft);
	place_windows(draft);
}

static int holds(const void *a, const void *b)
{
	const struct draft_window *key = a, *window = b;

	if (key->region != window->region)
		return by_region(a, b);
	return (key->range.start > window->range.end) - (key->range.start < window->range.start);
}

uint32_t layout_window(const struct draft *draft, const struct object *region, uint64_t address)
{
	struct draft_window key = {.region = region, .range.start = address};
	const struct draft_window *window =
		draft->windows.count ? bsearch(&key, draft->windows.items, draft->windows.count,
					       sizeof(key), holds)
				     : NULL;

	return window ? (uint32_t)(window - draft->windows.items) : NO_SLOT;
}

uint64_t layout_arena_offset(const struct draft *draft, const struct object *region,
			     uint64_t address)
{
	const struct draft_window *window =
		&draft->windows.items[layout_window(draft, region, address)];

	return window->arena_offset + (address - window->range.start);
}
