/* The memory of one process that peers touch, packed into one arena. */
#pragma once

#include "replay/script/script.h"

struct touched_range {
	uint64_t region, start, end; /* at recorded addresses */
	uint64_t arena_offset;
};

struct extents {
	struct map touched; /* a range for each stretch of each region */
	struct map later_access, endpoints;
	VECTOR(struct touched_range) ranges; /* once they are laid out */
};

void extents_touch(struct extents *extents, uint64_t region, uint64_t start, uint64_t len);
/* Returns the size of the arena. */
uint64_t extents_lay_out(struct extents *extents);
/* For a recorded address that was touched. The extent counts from the process's first. */
struct remote_address extents_find(const struct extents *extents, uint64_t region,
				   uint64_t address);
void extents_free(struct extents *extents);
