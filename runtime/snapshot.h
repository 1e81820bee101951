/*
 * A snapshot is the sums of a region's resident memory, against which the checker holds the writes
 * and reads of peers. It is a record with the occasion, records of parts, and one that ends it.
 *
 * The target does not know where a write begins, and a block that it shares with other data cannot
 * be compared. So a leaf where the content changes its character gets a part with finer cuts.
 */
#pragma once

#include "format/record.h"
#include "runtime/regions.h"

struct snapshot_budget {
	int64_t time;  /* of the CPU, in nanoseconds */
	int64_t bytes; /* of tape */
	int64_t fine;  /* of those, for smaller blocks than a write has, and for cuts */
};

struct snapshot_request {
	struct exposed_region region;
	enum occasion occasion;
	struct snapshot_budget *budget; /* which it uses up */
	unsigned char *room;		/* of LOOK_PIECE bytes */
	void (*put)(void *argument, const struct record *record);
	void *argument;
};

/* It needs some KiB of stack. */
void snapshot_take(const struct snapshot_request *request);
