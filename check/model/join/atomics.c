/* The values of a replay's atomics, as long as nothing races with them. */
#include "check/model/join/join.h"

#include <byteswap.h>

static bool find_old_value(const struct joining *joining, struct operation *atomic)
{
	uint64_t end = atomic->local + atomic->atomic.size;
	const struct written *range = written_first(joining->process, atomic->local, end);

	if (joining->join->forgot_writes || joining->join->last_scattered ||
	    atomic->len < atomic->atomic.size)
		return false;
	if (!range)
		return true;

	const struct operation *last = range->write;

	if (range->start > atomic->local || range->end < end || last->failed || last->contested ||
	    last->overtakable ||
	    !(surely_landed(joining->model, last, atomic) || in_order(last, atomic)))
		return false;
	if (last->action == ACTION_WRITE)
		return atomic_value_of_write(atomic->atomic, last->label,
					     atomic->local - last->local, &atomic->old_value);
	atomic->old_value = last->new_value;
	return last->knows_values && last->local == atomic->local &&
	       last->atomic.size == atomic->atomic.size &&
	       last->atomic.is_real == atomic->atomic.is_real;
}

void atomic_post(const struct joining *joining, struct operation *atomic)
{
	bool known = atomic->atomic.size && find_old_value(joining, atomic);

	atomic->new_value = atomic->old_value;
	atomic->knows_values =
		known && atomic_apply(atomic->atomic, atomic->label, &atomic->new_value);
}

static void report(const struct joining *joining, struct operation *atomic, struct origin seen,
		   uint64_t value)
{
	mismatch_report(joining, atomic, NULL,
			&(struct mismatch){atomic, .seen = seen, .promise = PROMISE_DELIVERY,
					   .wrong = atomic->atomic.size, .came_later = NEVER,
					   .source = SOURCE_REPLAYED, .witness = WITNESS_ATOMIC,
					   .value = value});
}

/* Whatever was posted while it was on its way may have come first. */
static bool was_alone(const struct joining *joining, const struct operation *atomic)
{
	int64_t over = atomic->completed + joining->model->uncertainty;

	if (modifies_target(atomic))
		return atomic->overwritten > over && !atomic->overtakable;
	written_each(range, atomic)
		if (range->write->origin.time >= atomic->origin.time - joining->model->uncertainty)
			return false;
	return true;
}

/* Some adapters answer in the order of the network. */
void atomic_judge_fetch(const struct joining *joining, struct operation *atomic)
{
	if (atomic->knows_values && atomic->completed <= joining->now && !atomic->failed &&
	    atomic->fetched != atomic->old_value &&
	    !(work_queue_of(atomic->endpoint) && atomic->fetched == bswap_64(atomic->old_value)) &&
	    was_alone(joining, atomic))
		report(joining, atomic,
		       (struct origin){atomic->origin.process, atomic->origin.call, 0,
				       joining->now},
		       atomic->fetched);
}

void atomic_judge_audit(const struct joining *joining, struct operation *atomic, uint64_t found)
{
	if (atomic->knows_values && found != atomic->new_value && atomic->overwritten == NEVER &&
	    !atomic->overtakable && !atomic->verdict &&
	    model_surely_before(joining->model, atomic->origin.process, atomic->landed,
				joining->process, joining->now))
		report(joining, atomic,
		       (struct origin){joining->process, CALL_INSPECTION, 0, joining->now}, found);
}
