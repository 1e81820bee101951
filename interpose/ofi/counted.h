/*
 * A counter can tell the program that an operation is over before it reads the completion. By then
 * the buffer may be changed or freed, so it is not ours to sum.
 *
 * Reads that give no completion at all are summed when their counter has counted everything, before
 * the program gets that value.
 */
#pragma once

#include "interpose/ofi/shadow.h"
#include "runtime/follow_up.h"

void counter_note_binding(struct shadow *object, struct shadow *counter, uint64_t flags);
/* Triggered work lets any counter of the domain stand for any other. */
void counters_note_trigger(const struct shadow *object);
void counter_note_news(struct shadow *counter, uint64_t value);

struct counted_read {
	struct remote_range range;
	void *buffer;
	uint64_t moves; /* of the counter, before the post */
};

void counter_expect_read(struct counter *counter, const struct counted_read *read);
/* Sums the reads, if the value shows that all are over. */
void counter_follow_reads(struct thread *thread, struct counter *counter, uint64_t value);

/* Before the program gets the value. */
static inline void counter_note_value(struct thread *thread, struct shadow *counter, uint64_t value)
{
	if (value <= counter->counter.seen && !counter->counter.altered)
		return;
	counter_follow_reads(thread, &counter->counter, value);
	counter_note_news(counter, value);
}

/* Whether its value can show that all one-sided operations are over. */
static inline bool counter_is_followed(const struct counter *counter)
{
	return counter && !counter->counts_unknown && !counter->altered;
}

/* The one that counts a read, a write or an atomic of the endpoint, or NULL. */
static inline struct counter *counter_of_one_sided(const struct shadow *endpoint, enum call call)
{
	bool reads = call_table[call].action == ACTION_READ || call_has(call, TRAIT_FETCHES);

	return endpoint->inherited.counters[reads ? COUNTS_READS : COUNTS_WRITES];
}

/* The one that counts this endpoint's operations of that kind, or NULL. */
struct counter *counter_of(const struct shadow *endpoint, enum action action);

/* Whether it has moved since the post, and further than the completions that were read explain. */
static inline bool counter_has_told(const struct shadow *cq, const struct pending *operation)
{
	const struct counter *counter = operation->counter;

	if (__builtin_expect(!counter, true))
		return false;
	/* Orders the reads of a sum before those below. */
	atomic_thread_fence(memory_order_acquire);
	return (cq->inherited.domain && cq->inherited.domain->has_triggers) ||
	       (counter->moves != operation->moves &&
		(counter->altered || counter->seen > counter->reaped));
}

/* Some providers count a multi-receive buffer once, so its messages explain nothing. */
static inline void counter_note_reaped(const struct pending *operation)
{
	if (operation->counter && operation->kind != PENDING_MULTI_RECEIVE)
		operation->counter->reaped++;
}
