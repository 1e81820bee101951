/* Finishes the tapes of processes that died without doing so. */
#pragma once

#include "format/record.h"

/* Adds records that belong to no thread to a tape that this build wrote. */
bool tape_append_facts(const char *path, struct bytes records);

/* A process that the caller waited for, and how it ended. */
struct child_exit {
	uint64_t pid;
	enum ending how;
	int status;
};

/*
 * Moves the dead rings of this owner to their tapes, and notes how their processes ended. Returns
 * how many of the folder's tapes are that owner's.
 */
size_t salvage_folder(const char *folder, uint64_t owner, const struct child_exit *known,
		      size_t count);
