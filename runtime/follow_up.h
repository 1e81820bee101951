/* Sums that come after a one-sided operation's post, and name it by its ticket. */
#pragma once

#include "format/sums.h"
#include "runtime/thread.h"

struct remote_range {
	uint64_t ticket, addr, len;
};

/* Each thread's are consecutive, and none is zero. */
static inline uint64_t ticket_next(const struct thread *thread)
{
	return ((uint64_t)thread->number << 40) + thread->tickets + 1;
}

/* What a read without a completion has brought. It is unsure if the program may have had it. */
void follow_up_brought(struct thread *thread, struct remote_range range, void *buffer, bool unsure);
/*
 * What the recorder's own read has found, which began at that tick. It is unsure if the write may
 * not have landed. The blocks may be NULL where the sum is the write's.
 */
void follow_up_readback(struct thread *thread, struct remote_range range, int64_t began,
			uint32_t sum, const uint32_t *blocks, bool unsure);
