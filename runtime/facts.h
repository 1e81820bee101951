/* What a tape says about its process and its surroundings. */
#pragma once

#include "format/record.h"

/* Tells this process's tape and rings from all others. */
uint64_t facts_identity(void);
/* Writes the process record and the settings into CHUNK_INPUT_SIZE bytes of room. */
struct bytes facts_gather(void *room);
