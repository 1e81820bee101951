/* What promises that one operation takes effect before another. */
#include "check/model/join/join.h"

#include <sys/param.h>

static bool is_granted(const struct operation *first, const struct operation *second,
		       enum relation relation)
{
	const struct order *order = &first->endpoint->grant.order;
	unsigned atomics = (first->action == ACTION_ATOMIC) + (second->action == ACTION_ATOMIC);

	return order->among[relation] >> atomics & 1 &&
	       MAX(first->len, second->len) <= order->longest[relation];
}

static bool fetches(const struct operation *operation)
{
	return counted_as(operation) == COUNTED_READS;
}

static bool may_pass_writes(const struct operation *operation)
{
	return operation->action == ACTION_WRITE && operation->region &&
	       operation->region->region->relaxed;
}

/* That of a work queue holds back nothing but what follows a read. */
static bool is_fenced(const struct operation *first, const struct operation *second)
{
	return second->last_fence > first->serial &&
	       (!work_queue_of(first->endpoint) || fetches(first));
}

bool in_order(const struct operation *first, const struct operation *second)
{
	if (first->endpoint != second->endpoint || first->target != second->target)
		return false;
	if (second->action == ACTION_SEND)
		return first->endpoint->grant.order.send_after_write;
	if (is_fenced(first, second))
		return true;
	if (!modifies_target(first))
		return is_granted(first, second, WRITE_AFTER_READ);
	return (fetches(second) && is_granted(first, second, READ_AFTER_WRITE)) ||
	       (modifies_target(second) && !may_pass_writes(second) &&
		is_granted(first, second, WRITE_AFTER_WRITE));
}

bool surely_landed(const struct model *model, const struct operation *first,
		   const struct operation *second)
{
	return model_surely_before(model, first->origin.process, first->landed,
				   second->origin.process, second->origin.time);
}

static uint64_t flush_key(const struct operation *operation)
{
	return hash_pair((uintptr_t)operation->endpoint, (uintptr_t)operation->target);
}

void order_note_flush(struct join *join, const struct operation *read)
{
	if (!read->guessed && is_granted(read, read, READ_AFTER_WRITE))
		*(struct period *)map_obtain(&join->flushes, flush_key(read),
					     sizeof(struct period)) =
			(struct period){read->origin.time, read->completed};
}

/* By the latest read that is short enough to be ordered behind writes. */
static bool is_flushed(const struct join *join, const struct operation *write, int64_t by)
{
	const struct period *flush = map_get(&join->flushes, flush_key(write));

	return flush && flush->start > write->origin.time && flush->end <= by &&
	       is_granted(write, &(struct operation){.action = ACTION_READ}, READ_AFTER_WRITE);
}

enum promise order_promise(const struct join *join, const struct operation *write,
			   const struct operation *message)
{
	bool is_message = message->action == ACTION_SEND;
	/* On a work queue, a completion at the target comes after all that was posted before. */
	bool ordered = in_order(write, message) ||
		       (message->has_data && message->endpoint == write->endpoint &&
			work_queue_of(write->endpoint));

	if (write == message)
		return PROMISE_COMPLETION;
	/* On a work queue every write is acknowledged, so order says more. */
	if (write->delivery_complete && write->completed <= message->origin.time &&
	    !(ordered && work_queue_of(write->endpoint)))
		return PROMISE_DELIVERY;
	if (ordered)
		return !is_message && is_fenced(write, message) ? PROMISE_FENCE : PROMISE_ORDER;
	if (is_message && message->fenced && message->endpoint == write->endpoint &&
	    (message->delivery_complete || write->delivery_complete))
		return PROMISE_FENCE;
	return is_flushed(join, write, message->origin.time) ? PROMISE_FLUSH : PROMISE_NONE;
}
