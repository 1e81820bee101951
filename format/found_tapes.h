/*
 * What one argument of a command yields, folder by folder. A run may be spread over a folder for
 * each node, but the folder of a replay, of a shrink or of an unpacked bundle can lie among those,
 * and is no part of it. Folders in an archive count as those on disk.
 */
#pragma once

#include "format/tapeset.h"

struct found_tapes {
	VECTOR(struct found_folder *) folders;
	struct map by_path;
};

/* It takes the tape over. */
void found_tapes_add(struct found_tapes *found, struct tape *tape);
void found_tapes_reject(struct found_tapes *found, const char *path, const char *message);
/* Moves what belongs to the run into the set, and frees the rest. */
void found_tapes_keep_run(struct found_tapes *found, struct tapeset *set);
