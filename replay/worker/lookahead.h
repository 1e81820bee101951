/*
 * A thread's next few steps. While it waits, it decodes them and makes their posts ready, so that
 * little more than the call itself is left to do when their turn comes.
 */
#pragma once

#include "replay/script/script.h"

enum { LOOKAHEAD_STEPS = 8 };

struct operation;

struct lookahead {
	struct step_reader reader;
	struct held_step {
		struct step step;
		struct operation *prepared; /* by the backend, or NULL */
		uint64_t record[RECORD_MAX_WORDS];
	} steps[LOOKAHEAD_STEPS];
	/* Counts of steps. The last that was taken is the one at hand. */
	uint64_t taken, considered, read;
	bool borrows; /* the last that was read still points into the reader */
	bool ended;
};

/* It lasts until the next call. NULL after the last. */
const struct step *lookahead_take(struct lookahead *ahead);
/* The time of the step after it, or else its own. */
int64_t lookahead_next_time(struct lookahead *ahead);
/* What backend_prepare made of the step at hand; or NULL. */
struct operation *lookahead_prepared(const struct lookahead *ahead);
/* Does what can be done in about the time of a poll. */
void lookahead_work(struct lookahead *ahead, bool may_prepare);
