/* Several commands may share a folder, so each marks the tapes that it is to finish. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

struct paths {
	VECTOR(char *) list;
};

struct paths owned_tapes(const char *folder, uint64_t owner);
void paths_free(struct paths *paths, bool remove_files);
