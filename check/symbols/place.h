/* Puts the frames of a stack into words. */
#pragma once

#include "check/symbols.h"
#include "check/symbols/frames.h"

/* Where a process crashed, the innermost frame is shown whoever owns it. */
void place_describe(struct user_place *place, const struct frames *frames, bool crashed);
/* From a bundle. Unless it is `whole`, only the first frame of its text is shown. */
void place_restore(struct user_place *place, const struct site_record *record, bool whole);
void place_free(void *value);
