/* Compares payloads by the blocks that both sides cut alike. */
#pragma once

#include "check/model/operation.h"

/* Larger blocks are not tested for zeros. */
enum { MAX_ZEROS = 64 * 1024 * 1024 };

struct comparison {
	unsigned compared, bad;
	uint64_t bytes;			   /* that were compared with a snapshot */
	uint64_t first_bad, first_bad_end; /* offsets in the expected payload */
	bool good_after_bad;
	/* Some bad block is all zeros, or is as in the earlier content, or is known not to be. */
	bool zeros, as_earlier, unlike_earlier;
	bool as_before; /* or is as in an earlier snapshot */
};

/* Counts a block, and returns whether it is good. */
bool comparison_add(struct comparison *comparison, bool good, uint64_t offset, uint64_t end);
/* The sum of exactly these bytes of a write, a read or a look, if it has one. */
bool range_part(const struct content *content, uint64_t start, uint64_t end, uint32_t *sum);

static inline bool comparison_agrees(struct comparison comparison)
{
	return comparison.compared && !comparison.bad;
}

static inline bool comparison_all_bad(struct comparison comparison)
{
	return comparison.compared > 1 && comparison.bad == comparison.compared;
}

/* The earlier content is optional, and asks what the bad blocks hold instead. */
struct comparison compare_messages(const struct content *expected, const struct content *found,
				   const struct content *earlier);
struct comparison compare_ranges(const struct content *expected, const struct content *found,
				 const struct content *earlier);
