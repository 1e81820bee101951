#include "check/model/poll_history.h"

#include <sys/param.h>

/* A program that sleeps between polls still waits, but no gap counts for more than this. */
#define LONGEST_NAP (100 * MILLISECOND)

static unsigned kept(const struct poll_history *polls)
{
	return MIN(polls->count, MAX_PERIODS);
}

void poll_history_add(struct poll_history *polls, int64_t start, int64_t end)
{
	struct period *last = &polls->periods[(polls->count + MAX_PERIODS - 1) % MAX_PERIODS];

	if (polls->count && start - last->end <= LONGEST_NAP) {
		last->end = MAX(last->end, end);
		return;
	}
	if (polls->count)
		last->end += LONGEST_NAP;
	polls->periods[polls->count++ % MAX_PERIODS] = (struct period){start, end};
}

static struct period overlap(struct period first, struct period second)
{
	return (struct period){MAX(first.start, second.start), MIN(first.end, second.end)};
}

int64_t polled_within(const struct poll_history *polls, struct period period)
{
	int64_t total = 0;

	for (unsigned i = 0; i < kept(polls); i++) {
		struct period part = overlap(polls->periods[i], period);

		total += part.end > part.start ? part.end - part.start : 0;
	}
	return total;
}

int64_t polled_together(const struct poll_history *first, const struct poll_history *second,
			struct period period)
{
	int64_t total = 0;

	for (unsigned i = 0; i < kept(first); i++)
		total += polled_within(second, overlap(first->periods[i], period));
	return total;
}

int64_t polled_last(const struct poll_history *polls)
{
	return polls->count ? polls->periods[(polls->count - 1) % MAX_PERIODS].end : INT64_MIN;
}
