/*
 * The threads with which one keeps the recorded order: those of its process and of its partners.
 *
 * Where there are more of them than CPUs, each sleeps on the one that comes last before it, so that
 * a step wakes the next in line and nobody else.
 */
#pragma once

#include "replay/worker/worker.h"

/* Steps closer than this have no clear order. News from another machine takes longer to come. */
#define LOCAL_SLACK (2 * MICROSECOND)
#define REMOTE_SLACK (1 * MILLISECOND)

struct neighbours {
	int64_t horizon; /* the time that they allow us to go to */
	struct rival rival;
	uint64_t movement; /* changes when any of them gets on */
	bool provisional;  /* some have let go for the moment */
	bool late, stuck;
	/* How many on this machine keep us from our next step. */
	unsigned ahead;
	/* The last of those, and the time that it has to reach. */
	struct predecessor {
		uint32_t thread;
		int64_t reached, needed;
	} last;
};

/* Strictly means without slack, and counting those that have let go. Self may be NULL. */
struct neighbours neighbours_look(const struct worker_thread *self, bool strictly);
/* Changes when any of them has had a CPU. False if none on this machine is still running. */
bool neighbours_pulse(const struct worker_thread *self, uint64_t *beats);
/* Two that take turns need no look at the rest. Spins a little, and returns a new horizon. */
int64_t neighbours_await_rival(const struct worker_thread *self);
/* Without the lock, until the last before us has got far enough or has let go, or a thread is late.
 */
void neighbours_sleep(const struct neighbours *neighbours, int64_t longest);

/* Tells them the recorded time before which this thread has done all. */
void neighbours_tell_reached(struct worker_thread *thread, int64_t time);
void neighbours_tell_delay(struct worker_thread *thread, enum delay delay);
