/* Waiting for a transmit to complete. */
#include "check/rules/waits/search.h"

static void explain_transmit(struct inquiry *inquiry, const struct operation *operation,
			     struct wait *wait)
{
	const struct object *target = operation->target;

	if (!target || !is_whole(target->opened.process)) {
		wait->cause = CAUSE_PEER_UNRECORDED;
		wait->reason = phrase("there is no whole tape of the other side");
		return;
	}

	const struct process *peer = target->opened.process;
	struct phrase name = say_process(inquiry, peer);
	struct period since = {operation->origin.time, NEVER};
	bool polled = !target->grant.manual_progress ||
		      endpoint_polled(target, &wait->queue->polls, since) >= WAITING / 2;

	wait->on = peer;
	if (!object_alive(target, operation->origin.time + WAITING / 2)) {
		wait->cause = CAUSE_PEER_GONE;
		wait->reason = phrase("%s had closed its endpoint or was gone", name.text);
	} else if (work_queue_is_down(target)) {
		wait->cause = CAUSE_PEER_DOWN;
		wait->reason = phrase("the %s of %s was in error, or not connected",
				      wording_for(target)->work_queue, name.text);
	} else if (!polled) {
		wait->cause = CAUSE_NO_PROGRESS;
		wait->reason = phrase("%s hardly polled that endpoint meanwhile, and its provider "
				      "needs manual progress",
				      name.text);
		wait->blame = BLAME_APPLICATION;
	} else if (operation->arrived != NEVER) {
		wait->cause = CAUSE_NO_COMPLETION;
		wait->reason = phrase("%s received it at %s, and both sides went on polling",
				      name.text, say_moment(operation->arrived).text);
		wait->blame = BLAME_PROVIDER;
		wait->on = NULL;
	} else if (operation->action == ACTION_SEND && !has_receive_for(operation)) {
		wait->cause = CAUSE_NO_RECEIVE;
		wait->reason = phrase("%s has no receive posted that matches it", name.text);
		wait->blame = BLAME_APPLICATION;
	} else {
		wait->cause = CAUSE_NOT_DELIVERED;
		wait->reason =
			phrase("%s did all that it needs to, and had not seen it", name.text);
		wait->on = NULL;
	}
}

static void find_transmit(struct search *search, const struct operation *operation)
{
	const struct object *queue =
		operation->signalled ? operation->completions : operation->counter;
	struct wait *wait = &search->wait;

	/* A counter cannot say which operation is missing, or whether the program cared. */
	if (!queue ||
	    (!operation->signalled &&
	     (!search->process->failed || queue->queue->counts_others || operation->counted.next)))
		return;

	int64_t waited = queue_waited(queue->queue, operation->origin.time);

	if (waited < WAITING || operation->endpoint->closed < operation->origin.time + WAITING)
		return;
	if (wait->count++)
		return;
	*wait = (struct wait){operation->origin,
			      "the completion of ",
			      say_operation(search->inquiry, operation),
			      .queue = queue->queue,
			      .waited = waited,
			      .count = 1};
	explain_transmit(search->inquiry, operation, wait);
}

bool find_transmits(struct search *search)
{
	list_each(operation, &search->process->open, const struct operation, open) {
		if (operation->action == ACTION_RECEIVE || operation->cancelled ||
		    operation->uncertain)
			continue;
		if (is_accounted_for(search->inquiry, operation) ||
		    is_explained(search->inquiry, subject_of_work_queue(operation->endpoint)))
			search->wait.explained = true;
		else
			find_transmit(search, operation);
	}
	search->wait.explained &= !search->wait.count;
	return search->wait.count || search->wait.explained;
}
