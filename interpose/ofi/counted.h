/*
 * A counter can tell the program that an operation is over before it reads the completion. By then
 * the buffer may be changed or freed, so it is not ours to sum.
 */
#pragma once

#include "interpose/ofi/shadow.h"

void counter_note_binding(struct shadow *object, struct shadow *counter, uint64_t flags);
/* Triggered work lets any counter of the domain stand for any other. */
void counters_note_trigger(const struct shadow *object);
void counter_note_news(struct shadow *counter, uint64_t value);

/* Before the program gets the value. */
static inline void counter_note_value(struct shadow *counter, uint64_t value)
{
	if (value > counter->counter.seen || counter->counter.altered)
		counter_note_news(counter, value);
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
