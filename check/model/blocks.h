/* Compares payloads by the blocks that both sides cut alike. */
#pragma once

#include "check/model/operation.h"

struct comparison {
	unsigned compared, bad;
	uint64_t first_bad, first_bad_end; /* offsets in the expected payload */
	bool good_after_bad;
	/* Some bad block is all zeros, or is as in the earlier content, or is known not to be. */
	bool zeros, as_earlier, unlike_earlier;
};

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
