#include "check/model/attention.h"

#include <sys/param.h>

/* A program that sleeps between polls still waits, but no gap counts for more than this. */
#define LONGEST_NAP (100 * MILLISECOND)

static unsigned kept(const struct attention *attention)
{
	return MIN(attention->count, MAX_SPELLS);
}

void attention_add(struct attention *attention, int64_t start, int64_t end)
{
	struct spell *last = &attention->spells[(attention->count + MAX_SPELLS - 1) % MAX_SPELLS];

	if (attention->count && start - last->end <= LONGEST_NAP) {
		last->end = MAX(last->end, end);
		return;
	}
	if (attention->count)
		last->end += LONGEST_NAP;
	attention->spells[attention->count++ % MAX_SPELLS] = (struct spell){start, end};
}

static struct spell overlap(struct spell first, struct spell second)
{
	return (struct spell){MAX(first.start, second.start), MIN(first.end, second.end)};
}

int64_t attention_within(const struct attention *attention, struct spell period)
{
	int64_t total = 0;

	for (unsigned i = 0; i < kept(attention); i++) {
		struct spell part = overlap(attention->spells[i], period);

		total += part.end > part.start ? part.end - part.start : 0;
	}
	return total;
}

int64_t attention_shared(const struct attention *first, const struct attention *second,
			 struct spell period)
{
	int64_t total = 0;

	for (unsigned i = 0; i < kept(first); i++)
		total += attention_within(second, overlap(first->spells[i], period));
	return total;
}

int64_t attention_last(const struct attention *attention)
{
	return attention->count ? attention->spells[(attention->count - 1) % MAX_SPELLS].end
				: INT64_MIN;
}
