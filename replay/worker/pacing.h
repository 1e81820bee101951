/*
 * When a thread takes its next step.
 *
 * It waits for its turn, which comes when its partners have done all that they did earlier and, at
 * the recorded pace, when as much time has passed. Meanwhile it polls what the program polled, and
 * nothing else. That order is a preference: a wait that overruns first polls all queues, then asks
 * the others to do so, then lets them run ahead, and at last gives up.
 */
#pragma once

#include "replay/worker/neighbours.h"

/* A longer gap ends a fold on the tape, so the program was away. */
#define LONGEST_GAP (1 * MILLISECOND)

void pacing_start(struct worker_thread *thread);
/* Until a recorded time. Others may go on up to the latest at which the step could be taken. */
void pacing_take_turn(struct worker_thread *thread, int64_t time, int64_t latest);
void pacing_add_polling(struct worker_thread *thread, struct polling polling);
/* Goes on with its pollings for this long, whatever the pace, and nobody waits for it. */
void pacing_keep_polling(struct worker_thread *thread, int64_t duration);
/* Tries the posts that the program has not got accepted by now, if there are any. */
void pacing_try_refused(struct worker_thread *thread);
/* Before something is taken away from peers: they have truly come to this recorded time. */
void pacing_await_partners(struct worker_thread *thread, int64_t time);
/* Naps without the lock, and polls only if another thread is stuck. */
void pacing_idle(int64_t duration);

struct wait {
	struct worker_thread *thread;
	int64_t longest; /* without anybody's progress */
	int64_t start, last_movement, last_beat, overrun;
	uint64_t movement, beats;
	enum delay delay;
	bool widened;
};

#define REQUIRED (2 * SECOND)
#define OPTIONAL (200 * MILLISECOND)

struct wait wait_start(struct worker_thread *thread, int64_t longest);
/* Polls and naps once. False when it is time to give up. */
bool wait_continue(struct wait *wait);
void wait_end(struct wait *wait);

/* Waits for a condition, and is true if it came about. `attempt` runs before each look at it. */
#define AWAIT(thread, longest, attempt, condition) \
	({ \
		bool met_ = (condition) || ((attempt), (condition)); \
		if (!met_) { \
			struct wait wait_ = wait_start(thread, longest); \
			while (!met_ && wait_continue(&wait_)) \
				met_ = (condition) || ((attempt), (condition)); \
			wait_end(&wait_); \
		} \
		met_; \
	})
