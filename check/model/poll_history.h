/* When a program polled a queue in vain: its latest periods of polling. */
#pragma once

#include "base/time.h"

#include <stdbool.h>

enum { MAX_PERIODS = 32 };

/* Waiting is this long without progress; anything shorter is just unfinished. */
#define WAITING (500 * MILLISECOND)

struct period {
	int64_t start, end;
};

struct poll_history {
	struct period periods[MAX_PERIODS];
	unsigned count; /* ever, so the oldest are overwritten */
};

void poll_history_add(struct poll_history *polls, int64_t start, int64_t end);
int64_t polled_within(const struct poll_history *polls, struct period period);
/* For how long both were polled at the same time. */
int64_t polled_together(const struct poll_history *first, const struct poll_history *second,
			struct period period);
/* INT64_MIN if there never was a poll. */
int64_t polled_last(const struct poll_history *polls);
