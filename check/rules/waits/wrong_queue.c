/* Polling a queue in which nothing can complete. */
#include "check/rules/waits/search.h"

static bool is_neglected(const struct object *queue, const struct operation *operation)
{
	return queue && polled_last(&queue->queue->polls) < operation->origin.time &&
	       queue->queue->last_progress < operation->origin.time;
}

static const struct operation *message_in_neglected_queue(const struct process *process)
{
	endpoints_each(object, process) {
		const struct operation *send =
			list_first(&object->endpoint->own_receive_queue.sends,
				   const struct operation, waiting);

		if (send && !send->failed &&
		    !receive_queue_is_blind(&object->endpoint->own_receive_queue) &&
		    object_alive(send->target, process->last_seen) && has_receive_for(send) &&
		    is_neglected(send->target->endpoint->completions[SIDE_RECEIVE], send))
			return send;
	}
	return NULL;
}

/* Whether anything is open that could end the polling. */
static bool awaits_something(const struct process *process)
{
	list_each(operation, &process->open, const struct operation, open) {
		const struct object *queue =
			operation->signalled ? operation->completions : operation->counter;

		if (operation->endpoint->closed == NEVER &&
		    (queue ? waited_to_the_end(process, queue->queue, 0) >= WAITING / 2
			   : operation->signalled))
			return true;
	}
	return false;
}

/* Under manual progress, the target of one-sided operations polls with nothing to expect. */
static bool may_poll_for_others(const struct process *process)
{
	map_each(slot, &process->objects) {
		const struct object *object = slot->value;

		if (object->kind == KIND_REGION && wording_for(object)->targets_poll &&
		    object->region->rights & (RIGHT_REMOTE_READ | RIGHT_REMOTE_WRITE))
			return true;
	}
	return false;
}

bool find_wrong_queue(struct search *search)
{
	const struct process *process = search->process;
	int64_t waited;
	const struct object *polled = process->failed && !is_opaque(process, search->model->now)
					      ? queue_polled_to_the_end(process, &waited)
					      : NULL;
	const struct operation *other = polled ? message_in_neglected_queue(process) : NULL,
			       *last = process->last_transmit;
	enum cause cause = CAUSE_CQ_NOT_POLLED;
	struct phrase reason = phrase(
		"this message has a receive, whose completion goes to a CQ that nobody polls:");

	if (!polled || !polled->queue->last_poll.process)
		return false;
	if (!other && last && !last->failed && !awaits_something(process) &&
	    !may_poll_for_others(process)) {
		if (!last->signalled && last->completions == polled &&
		    last->origin.time >= process->last_progress) {
			other = last;
			cause = CAUSE_NOT_SIGNALLED;
			reason = phrase("nothing is open that could complete there, for this was "
					"posted without %s:",
					wording_for(last->endpoint)->signalling);
		} else if (last->signalled && last->completed == NEVER &&
			   is_neglected(last->completions, last)) {
			other = last;
			reason = phrase("nothing is open that could complete there, and this "
					"completes in a CQ that nobody polls:");
		}
	}
	if (other)
		search->wait =
			(struct wait){polled->queue->last_poll,
				      "a completion in ",
				      phrase("%s", call_table[polled->queue->last_poll.call].name),
				      reason,
				      cause,
				      .other = other,
				      .waited = waited,
				      .blame = BLAME_APPLICATION,
				      .count = 1};
	if (other)
		search->wait.origin.time = MAX(other->origin.time, process->last_progress);
	return other;
}
