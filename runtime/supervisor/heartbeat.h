/* Notes in a ring that its process lives, and how busy it is. */
#pragma once

#include "format/ring.h"

/* All zeros but the ring is a fresh one. */
struct heartbeat {
	struct ring *ring;
	uint64_t cpu_ticks;
	int64_t seen;
};

void heartbeat_note(struct heartbeat *heartbeat, int pid, int64_t now);
