/* When a program polled a queue in vain: its latest spells of polling. */
#pragma once

#include "base/time.h"

#include <stdbool.h>

enum { MAX_SPELLS = 32 };

/* Waiting is this long without progress; anything shorter is just unfinished. */
#define WAITING (500 * MILLISECOND)

struct spell {
	int64_t start, end;
};

struct attention {
	struct spell spells[MAX_SPELLS];
	unsigned count; /* ever, so the oldest are overwritten */
};

void attention_add(struct attention *attention, int64_t start, int64_t end);
int64_t attention_within(const struct attention *attention, struct spell period);
/* For how long both were polled at the same time. */
int64_t attention_shared(const struct attention *first, const struct attention *second,
			 struct spell period);
/* INT64_MIN if there never was a poll. */
int64_t attention_last(const struct attention *attention);
