/*
 * The time of an excerpt. The middle of a long stretch with nothing that is kept is taken out, and
 * both its edges keep their pace.
 */
#pragma once

#include "report/excerpt/choice.h"

struct skip {
	struct spell during;
	int64_t before; /* the length of all earlier ones */
};

/* All zeros changes nothing. */
struct warp {
	VECTOR(struct skip) skips;
};

void warp_make(struct warp *warp, const struct choice *choice);
int64_t warp_time(const struct warp *warp, int64_t time);
bool warp_skips(const struct warp *warp, struct spell period);
