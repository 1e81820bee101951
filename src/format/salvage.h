/* Finishes the tapes of processes that died without doing so. */
#pragma once

#include "format/record.h"

/*
 * A blocked process leaves no sign of how long it has waited, and a batch system kills its parent
 * too. So the parent keeps noting in the first ring that the process lives.
 */
struct witness {
	const char *folder;
	int pid;
	unsigned calls;
	struct ring *ring;
};

void witness_attest(struct witness *witness);

/* A process that the caller waited for, and how it ended. */
struct obituary {
	uint64_t pid;
	enum ending how;
	int status;
};

/*
 * Moves the dead rings of this owner to their tapes, and notes how their processes ended. Returns
 * how many of the folder's tapes are that owner's.
 */
size_t salvage_folder(const char *folder, uint64_t owner, const struct obituary *known,
		      size_t count);
