/* Waiting for a transmit to complete. */
#include "check/rules/waits/search.h"

static void explain_transmit(const struct search *search, const struct operation *operation,
			     struct wait *wait)
{
	const struct object *target = operation->target || !operation->address
					      ? operation->target
					      : address_last_owner(operation->address);

	if (!target || !is_whole(target->opened.process)) {
		wait->cause = CAUSE_PEER_UNRECORDED;
		wait->reason = phrase("there is no whole tape of the other side");
		wait->advice = phrase("Record every process, and check all the tapes together.");
		return;
	}

	const struct process *peer = target->opened.process;
	struct phrase name = say_process(search->inquiry, peer);
	struct period since = {operation->origin.time, NEVER};
	bool polled = !target->grant.manual_progress ||
		      endpoint_polled(target, &wait->queue->polls, since) >= WAITING / 2;

	wait->on = peer;
	if (!object_alive(target, operation->origin.time + WAITING / 2) ||
	    peer->told_to_stop < operation->origin.time + WAITING / 2) {
		wait->cause = CAUSE_PEER_GONE;
		wait->reason = phrase("%s had closed its endpoint or was gone", name.text);
		wait->advice = phrase(
			"Keep the endpoint of %s open until its peers are done, as with a barrier.",
			name.text);
	} else if (work_queue_is_down(target)) {
		wait->cause = CAUSE_PEER_DOWN;
		wait->reason = phrase("the %s of %s was in error, or not connected",
				      wording_for(target)->work_queue, name.text);
	} else if (!polled) {
		blame_progress(search, wait, target, operation->origin.time);
	} else if (operation->arrived != NEVER) {
		wait->cause = CAUSE_NO_COMPLETION;
		wait->reason = phrase("%s received it at %s, and both sides went on polling",
				      name.text, say_moment(operation->arrived).text);
		wait->blame = BLAME_PROVIDER;
		wait->on = NULL;
	} else if (operation->action == ACTION_SEND && !has_receive_for(operation)) {
		wait->cause = CAUSE_NO_RECEIVE;
		wait->reason = phrase("%s has no receive posted that matches it", name.text);
		wait->advice = phrase(
			"Let %s post %s receive of %" PRIu64 " B or more%s.", name.text,
			operation->tagged || work_queue_of(target) ? "a" : "an untagged",
			operation->len,
			operation->tagged ? phrase(" for tag 0x%" PRIx64, operation->tag).text
					  : "");
		wait->blame = BLAME_APPLICATION;
	} else {
		wait->cause = CAUSE_NOT_DELIVERED;
		wait->reason =
			phrase("%s did all that it needs to, and had not seen it", name.text);
		wait->on = NULL;
	}
}

/*
 * A counter cannot say which operation is missing, or whether the program cared. The last stands
 * for all, unless an earlier one has not arrived.
 */
static bool stands_for_counter(const struct process *process, const struct operation *operation)
{
	return process->failed && !operation->counter->queue->counts_others &&
	       (!operation->counted.next ||
		(operation->action == ACTION_SEND && operation->arrived == NEVER));
}

static void find_transmit(struct search *search, const struct operation *operation)
{
	const struct object *queue =
		operation->signalled ? operation->completions : operation->counter;
	struct wait *wait = &search->wait;

	if (!queue || (!operation->signalled && !stands_for_counter(search->process, operation)))
		return;

	int64_t waited = queue_waited(queue->queue, operation->origin.time);

	if (waited < WAITING || operation->endpoint->closed < operation->origin.time + WAITING)
		return;
	if (queue_only_driven(queue->queue, operation->origin.time))
		return;
	/* Its completion wakes nobody there, and may well lie in the queue. */
	if (queue->queue->arming == ARMED_FOR_SOLICITED &&
	    queue->queue->seen_empty < operation->origin.time + WAITING)
		return;

	/* The oldest leads, unless a later one had every reason to complete. */
	bool has_every_reason = operation->signalled && operation->arrived != NEVER &&
				!work_queue_of(operation->endpoint);

	if (wait->count++ && (wait->cause == CAUSE_NO_COMPLETION || !has_every_reason))
		return;

	struct wait own = {operation->origin,
			   "the completion of ",
			   say_operation(search->inquiry, operation),
			   .queue = queue->queue,
			   .operation = operation,
			   .waited = waited,
			   .count = wait->count};

	explain_transmit(search, operation, &own);
	if (!operation->signalled)
		own.detail = say_counter(queue);
	if (own.count == 1 || own.cause == CAUSE_NO_COMPLETION)
		*wait = own;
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
