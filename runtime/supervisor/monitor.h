/*
 * What `fabtape record` observes beside the program, five times a second.
 *
 * A blocked process leaves no sign of how long it has waited, and a batch system kills its parent
 * too. So the parent keeps noting in each first ring that its process lives, and how busy it is.
 * One parent on each node also puts the node's load and its ports' counters on a tape.
 */
#pragma once

#include "base/map.h"
#include "base/room.h"
#include "base/vector.h"
#include "format/ring.h"

struct port_counter {
	char *path, *name;
	uint64_t value;
};

/* All zeros but the folders and the child is a fresh one. */
struct monitor {
	const char *folder, *rings;
	int child;
	unsigned calls;
	struct map processes; /* by pid */

	char *tape; /* that takes the samples */
	int claim;  /* a socket's name, which one monitor of a node and a folder can hold */
	int64_t sampled, written;
	struct allowance allowance;
	const struct ring *first_ring; /* of that tape */
	uint64_t busy_ticks, all_ticks;
	VECTOR(struct port_counter) counters;
	VECTOR(unsigned char) samples;
};

void monitor_update(struct monitor *monitor);
void monitor_finish(struct monitor *monitor);
