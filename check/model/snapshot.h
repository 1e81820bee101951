/* The sums of a region's memory at one moment, as runtime/snapshot.h takes them. */
#pragma once

#include "check/model/blocks.h"

struct snapshot_part {
	struct content content; /* without blocks, it is all zeros */
	uint64_t edge;		/* the leaf that the cuts are of */
	uint8_t cuts[CUTS_PER_LEAF];
};

struct snapshot {
	struct object *region;
	enum occasion occasion;
	struct period during;
	/* Each in order of address. The second lie within the first. */
	VECTOR(struct snapshot_part) parts, edges;
};

void snapshot_add(struct snapshot *snapshot, const struct range_record *record);
void snapshot_free(struct snapshot *snapshot);

struct snapshot_query {
	const struct content *expected;
	uint64_t start, end; /* the part of it to compare */
	/* These may be NULL, and ask what the bad blocks hold instead. */
	const struct content *earlier;
	const struct snapshot *before;
};

/* A block that is shared with other data is left out. */
struct comparison snapshot_compare(const struct snapshot *snapshot, struct snapshot_query query);
