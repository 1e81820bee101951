/* From the paths that a user gave to their tapes, each once and with its rings. */
#pragma once

#include "format/tapeset.h"

/* Adds to the set, in no order. Fails when an archive is past the limits. */
bool gather_tapes(struct tapeset *set, char *const *paths, size_t count, struct phrase *error);
