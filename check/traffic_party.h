/* What is counted for one process, until traffic_merge adds all up. */
#pragma once

#include "check/traffic.h"

#include <sys/param.h>

enum { PATH_PEER, PATH_DEVICE, PATH_KINDS };

/* One process's transmits of one kind and size. */
struct series {
	struct phase phase;			     /* the open one */
	uint64_t last_transmit, moved_before, moved; /* of its party, during that phase */
	struct path_row *paths[PATH_KINDS];	     /* of the phase's own endpoint and target */
	struct size_row sums;
};

/* Each process counts for itself, so that many can at once. */
struct party {
	uint64_t transmits, phases;
	uint64_t moved; /* the bytes that it sent or was sent */
	struct map series, paths[PATH_KINDS];
	VECTOR(struct phase) closed;
	bool dropped_phases;
	struct timeline bytes;
};

void close_phase(const struct traffic *traffic, struct party *party, struct series *series);
void traffic_merge(void *self, const struct model *model);

/* Four classes to each doubling. */
static inline unsigned class_of(uint64_t value)
{
	unsigned top = value < 8 ? 2 : 63 - (unsigned)__builtin_clzll(value);

	return (top - 2) * 4 + (unsigned)(value >> (top - 2));
}

static inline uint64_t size_key(enum action action, uint64_t len)
{
	return (uint64_t)action << 8 | class_of(len);
}

static inline void widen(struct period *period, struct period more)
{
	*period = (struct period){MIN(period->start, more.start), MAX(period->end, more.end)};
}

static inline bool is_earlier(const struct origin *first, const struct origin *second)
{
	return first->time != second->time ? first->time < second->time
					   : first->process < second->process;
}
