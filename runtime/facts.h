/* What a tape says about its process and its surroundings. */
#pragma once

#include "format/record.h"
#include "format/runtimes.h"

/* Tells this process's tape and rings from all others. */
uint64_t facts_identity(void);

/* A process whose tape begins. */
struct newcomer {
	int pid, parent;
	uint64_t identity;
	bool forked;
	int64_t tick, wall_time;       /* one moment */
	const struct runtime *runtime; /* that it has loaded, or NULL */
};

/*
 * Writes the process record and the settings into CHUNK_INPUT_SIZE bytes of room. For another
 * process, `environ` must be that one's.
 */
struct bytes facts_gather(void *room, const struct newcomer *who);
