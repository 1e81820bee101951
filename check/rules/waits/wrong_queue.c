/* Polling a queue in which nothing can complete. */
#include "check/rules/waits/search.h"

static bool is_neglected(const struct object *queue, const struct operation *operation)
{
	return queue && polled_last(&queue->queue->polls) < operation->origin.time &&
	       queue->queue->last_progress < operation->origin.time;
}

static const struct operation *message_in_neglected_queue(const struct process *process,
							  const struct object *polled)
{
	endpoints_each(object, process) {
		const struct operation *send =
			list_first(&object->endpoint->own_receive_queue.sends,
				   const struct operation, waiting);

		if (send && !send->failed &&
		    !receive_queue_is_blind(&object->endpoint->own_receive_queue) &&
		    object_alive(send->target, process->last_seen) && has_receive_for(send) &&
		    waited_to_the_end(process, polled->queue, send->origin.time) >= WAITING &&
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

/* A program that has gone on from an inject knows that it gives no completion. */
static bool may_await_inject(const struct search *search, const struct operation *inject)
{
	const struct process *process = search->process;

	if (process->first_inject < process->last_progress ||
	    (inject->action == ACTION_SEND && inject->arrived == NEVER))
		return false;
	endpoints_each(object, process)
		if (object->endpoint->own_receive_queue.sends.count)
			return false;
	map_each(slot, &process->objects) {
		const struct object *object = slot->value;

		if ((object->kind == KIND_COUNTER || object->kind == KIND_EVENTS) &&
		    waited_to_the_end(process, object->queue, 0) >= WAITING / 2)
			return false;
	}
	return true;
}

static bool take(struct search *search, const struct object *polled, enum cause cause,
		 const struct operation *other, struct phrase reason, struct phrase advice)
{
	const struct process *process = search->process;
	int64_t waited = waited_to_the_end(process, polled->queue, other->origin.time);

	if (waited < WAITING)
		return false;
	search->wait = (struct wait){polled->queue->last_poll,
				     "a completion in ",
				     phrase("%s", call_table[polled->queue->last_poll.call].name),
				     reason,
				     .advice = advice,
				     .cause = cause,
				     .other = other,
				     .waited = waited,
				     .blame = BLAME_APPLICATION,
				     .count = 1};
	search->wait.origin.time = MAX(other->origin.time, process->last_progress);
	return true;
}

static bool take_unsignalled(struct search *search, const struct object *polled,
			     const struct operation *last)
{
	const char *signalling = wording_for(last->endpoint)->signalling;

	if (!call_has(last->origin.call, TRAIT_SILENT))
		return take(search, polled, CAUSE_NOT_SIGNALLED, last,
			    phrase("nothing is open that could complete there, for this was "
				   "posted without %s:",
				   signalling),
			    phrase("Post it with %s, or do not wait for it.", signalling));
	return may_await_inject(search, last) &&
	       take(search, polled, CAUSE_NOT_SIGNALLED, last,
		    phrase("nothing is open that could complete there, for an inject gives no "
			   "completion:"),
		    phrase("Do not wait for %s: its buffer is free when the call returns.",
			   call_table[last->origin.call].name));
}

bool find_wrong_queue(struct search *search)
{
	const struct process *process = search->process;
	const struct object *polled =
		(process->failed || process->killed) && !is_opaque(process, search->model->now)
			? queue_polled_to_the_end(process, &(int64_t){0})
			: NULL;

	if (!polled || !polled->queue->last_poll.process || awaits_something(process))
		return false;

	const struct operation *message = message_in_neglected_queue(process, polled),
			       *last = process->last_transmit;

	if (message)
		return take(search, polled, CAUSE_CQ_NOT_POLLED, message,
			    phrase("this message has a receive, whose completion goes to a CQ that "
				   "nobody polls:"),
			    phrase("Poll the CQ that is bound for receives."));
	if (!last || last->failed || may_poll_for_others(process))
		return false;
	if (!last->signalled)
		return last->completions == polled && last->origin.time >= process->last_progress &&
		       take_unsignalled(search, polled, last);
	return last->completed == NEVER && is_neglected(last->completions, last) &&
	       take(search, polled, CAUSE_CQ_NOT_POLLED, last,
		    phrase("nothing is open that could complete there, and this completes in a CQ "
			   "that nobody polls:"),
		    phrase("Poll the CQ that is bound for transmits."));
}

void blame_unread_queue(struct wait *wait)
{
	wait->cause = CAUSE_CQ_NOT_POLLED;
	wait->blame = BLAME_APPLICATION;
	wait->on = NULL;
	wait->reason =
		phrase("it polled that CQ only with a count of 0, which takes no completion%s",
		       wait->other ? ":" : "");
	wait->advice = phrase("Read the CQ with a count of 1 or more, and take its completions.");
}

bool find_unread_completion(struct search *search)
{
	const struct process *process = search->process;

	list_each(operation, &process->open, const struct operation, open) {
		const struct queue *queue = operation->signalled && operation->completions
						    ? operation->completions->queue
						    : NULL;

		if (!process->failed || !queue || operation->action == ACTION_RECEIVE ||
		    operation->cancelled || operation->counter ||
		    !queue_only_driven(queue, operation->origin.time) ||
		    waited_to_the_end(process, queue, operation->origin.time) < WAITING)
			continue;
		search->wait = (struct wait){
			operation->origin,
			"the completion of ",
			say_operation(search->inquiry, operation),
			.queue = queue,
			.waited = waited_to_the_end(process, queue, operation->origin.time),
			.count = 1};
		blame_unread_queue(&search->wait);
		return true;
	}
	return false;
}
