/* Notes in a ring that its process lives, and how busy it is. */
#pragma once

#include "format/ring.h"

/* All zeros but the ring is a fresh one. */
struct heartbeat {
	struct ring *ring;
	int64_t wanted, seen; /* CPU time, and when it was read */
};

void heartbeat_note(struct heartbeat *heartbeat, int pid, int64_t now);
