/* Turns call sites into names. A binary is used only if its build ID is the recorded one. */
#pragma once

#include "format/tape.h"

struct symbols {
	struct map binaries, sites;
};

/* "FUNCTION (FILE:LINE)" for the frame outside the API's headers, then its callers; or empty. */
const char *symbols_site(struct symbols *symbols, const struct tape *tape, uint64_t site);
bool symbols_site_is_in_library(const struct tape *tape, uint64_t site);
void symbols_free(struct symbols *symbols);
