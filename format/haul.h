/*
 * What one argument of a command yields, folder by folder. A run may be spread over a folder for
 * each node, but the folder of a replay, of a shrink or of an unpacked bundle can lie among those,
 * and is no part of it. Folders in an archive count as those on disk.
 */
#pragma once

#include "format/tapeset.h"

struct haul {
	VECTOR(struct haul_folder *) folders;
	struct map by_path;
};

/* It takes the tape over. */
void haul_add(struct haul *haul, struct tape *tape);
void haul_reject(struct haul *haul, const char *path, const char *message);
/* Moves what belongs to the run into the set, and frees the rest. */
void haul_deliver(struct haul *haul, struct tapeset *set);
