/* A time for each of a fixed number of items, with the earliest at hand. */
#pragma once

#include "base/vector.h"

#include <stdint.h>

struct agenda {
	size_t leaves;
	int64_t *tree; /* each node holds the least of its two children */
};

struct indexes {
	VECTOR(size_t) list;
};

/* Every time starts as INT64_MAX. */
void agenda_start(struct agenda *agenda, size_t count);
void agenda_set(struct agenda *agenda, size_t item, int64_t time);
/* The lowest of the items with the earliest time. */
size_t agenda_first(const struct agenda *agenda);
/* Replaces the indexes by the items that are due before that time, in their order. */
void agenda_before(const struct agenda *agenda, int64_t time, struct indexes *due);
void agenda_free(struct agenda *agenda);

static inline int64_t agenda_earliest(const struct agenda *agenda)
{
	return agenda->tree[1];
}
