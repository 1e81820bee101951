/*
 * A second sum of a source, when its completion is read. It shows whether the program left the
 * source alone, and so whose fault wrong bytes at the destination are.
 *
 * Each thread has an allowance for that. Beyond it, only the head of a long source is summed again,
 * and a short one is let go. There is no limit under --recheck, --payload full or --fault.
 *
 * A completion that never comes may be missing because the source was freed. So a thread that polls
 * in vain sums the sources that are still open, now and then, within the same allowance.
 */
#pragma once

#include "runtime/payload.h"
#include "runtime/pending_table.h"

/* Whether a source that is posted at that time, in ticks, is worth keeping until its completion. */
bool recheck_is_wanted(const struct thread *thread, int64_t now, uint64_t len);
/* Of a post that has been summed, for `head_sum` in its pending operation. */
uint32_t recheck_head_sum(const struct post_record *post, bool remote);
/* Adds the outcome to a completion's record, which must have the room for blocks. */
void recheck_source(struct thread *thread, struct completion_record *record,
		    const struct pending *source, const struct payload *whole);

enum { QUIET_MILLISECONDS = 100 };

static inline bool recheck_is_waiting(const struct thread *thread)
{
	return thread->last_active - thread->last_progress >=
	       QUIET_MILLISECONDS * tape_clock.millisecond;
}

/* Whether a thread that is waiting is now to sum the open sources of that table. */
bool recheck_takes_turn(const struct thread *thread, struct pending_table *table);
/* A record that still needs its CQ, and to be committed. */
struct source_record *recheck_open_source(struct thread *thread, const struct pending *source);
