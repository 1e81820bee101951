/*
 * What a replay's worker may put on its own tape. It gets these from fi_open_ops on a fabric, or
 * from a slot of a verbs context.
 */
#pragma once

#include "format/record.h"

#define HOOKS_NAME "fabtape"

struct hooks {
	/* Until further notice, this thread's calls have this site, and its next payloads these
	 * labels. */
	void (*label)(uint64_t site, const uint64_t *labels, size_t count);
	int64_t (*ticks)(void);
	/* A time in its head, in those ticks, is when the look began. */
	void (*inspection)(const struct inspection_record *inspection);
};
