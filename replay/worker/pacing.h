/*
 * When a thread takes its next step.
 *
 * It waits for its turn, which comes when its partners have done all that they did earlier and, at
 * the recorded pace, when as much time has passed. Meanwhile it polls what the program polled, and
 * nothing else. That order is a preference: a wait that overruns first polls all queues, then asks
 * the others to do so, then lets them run ahead, and at last gives up.
 */
#pragma once

#include "replay/worker/worker.h"

/* A longer gap ends a fold on the tape, so the program was away. */
#define LONGEST_GAP (1 * MILLISECOND)

void pacing_start(struct player *player);
void pacing_take_turn(struct player *player, int64_t time);
void pacing_add_habit(struct player *player, struct habit habit);
/* Before something is taken away from peers: they have truly come to this recorded time. */
void pacing_await_partners(struct player *player, int64_t time);
/* Naps without the lock, and polls only if another thread is stuck. */
void pacing_idle(int64_t duration);

struct vigil {
	struct player *player;
	int64_t longest; /* without anybody's progress */
	int64_t start, last_movement, last_beat, overrun;
	uint64_t movement, beats;
	enum distress distress;
	bool widened;
};

#define REQUIRED (2 * SECOND)
#define OPTIONAL (200 * MILLISECOND)

struct vigil vigil_start(struct player *player, int64_t longest);
/* Polls and naps once. False when it is time to give up. */
bool vigil_continue(struct vigil *vigil);
void vigil_end(struct vigil *vigil);

/* Waits for a condition, and is true if it came about. `attempt` runs before each look at it. */
#define AWAIT(player, longest, attempt, condition) \
	({ \
		bool met_ = (condition) || ((attempt), (condition)); \
		if (!met_) { \
			struct vigil vigil_ = vigil_start(player, longest); \
			while (!met_ && vigil_continue(&vigil_)) \
				met_ = (condition) || ((attempt), (condition)); \
			vigil_end(&vigil_); \
		} \
		met_; \
	})
