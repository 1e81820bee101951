/*
 * The time of an excerpt. The middle of a long stretch with nothing that is kept is taken out, and
 * both its edges keep their pace.
 */
#pragma once

#include "report/excerpt/choice.h"

struct skip {
	struct period during;
	int64_t before; /* the length of all earlier ones */
};

/* All zeros changes nothing. */
struct time_map {
	VECTOR(struct skip) skips;
};

void time_map_make(struct time_map *time_map, const struct choice *choice, bool hurried);
int64_t time_map_apply(const struct time_map *time_map, int64_t time);
bool time_map_skips(const struct time_map *time_map, struct period period);
