/* Waiting for the provider to accept a post. */
#include "check/rules/waits/search.h"

/* A first contact needs the peer to answer, and a full queue needs it to take something. */
static void explain_by_peer(struct search *search, const struct object *endpoint,
			    const struct refusal *refusal)
{
	const struct fabric_address *address =
		names_lookup(endpoint, refusal->peer, &(uint64_t){0});
	const struct object *peer = address ? address_last_owner(address) : NULL;
	struct wait *wait = &search->wait;

	if (!peer || peer->opened.process == search->process || !is_whole(peer->opened.process))
		return;
	if (!object_alive(peer, refusal->first.time + WAITING / 2)) {
		wait->detail = wait->reason;
		wait->cause = CAUSE_PEER_GONE;
		wait->on = peer->opened.process;
		wait->reason = phrase("%s had closed its endpoint or was gone",
				      say_process(search->inquiry, wait->on).text);
	} else if (lacked_progress(peer, refusal->first.time)) {
		wait->detail = wait->reason;
		blame_progress(search, wait, peer, refusal->first.time);
	}
}

/* A provider takes no more work than its CQ has room to complete. */
static bool explain_by_unread_queue(struct search *search, const struct object *endpoint,
				    const struct refusal *refusal)
{
	const struct object *queue = endpoint->endpoint->completions[SIDE_TRANSMIT];
	struct wait *wait = &search->wait;
	uint64_t unread = 0;

	if (!queue || !queue_only_driven(queue->queue, refusal->first.time))
		return false;
	list_each(operation, &search->process->open, const struct operation, open)
		unread += operation->completions == queue && operation->signalled &&
			  operation->action != ACTION_RECEIVE &&
			  (operation->action != ACTION_SEND || operation->arrived != NEVER);
	if (!unread)
		return false;
	wait->detail = wait->reason;
	phrase_add(&wait->detail, ", while %s had a completion to give",
		   phrase_count(unread, "earlier operation", "earlier operations").text);
	blame_unread_queue(wait);
	return true;
}

static bool find_refusal(struct search *search, const struct object *object, enum side side)
{
	const struct endpoint *endpoint = object->endpoint;
	const struct refusal *refusal = &endpoint->refusal[side];
	int64_t waited = refusal->last - refusal->first.time;

	/* A program may fill a receive queue until it is refused, and be content. */
	if (refusal->count < 3 || waited < WAITING ||
	    (side == SIDE_RECEIVE && !search->process->failed))
		return false;

	bool polled = endpoint_polled(endpoint->root, NULL,
				      (struct period){refusal->first.time, NEVER}) > 0 ||
		      endpoint->root != object ||
		      (!object->grant.manual_progress && !work_queue_of(object));

	search->wait = (struct wait){
		refusal->first,
		"the provider to accept ",
		phrase("%s", call_table[refusal->first.call].name),
		phrase("it was refused with %s %" PRIu64 " times%s", wording_for(object)->refusal,
		       refusal->count, polled ? "" : ", and no queue was polled between the tries"),
		.cause = polled ? CAUSE_POST_REFUSED : CAUSE_NO_PROGRESS,
		.waited = waited,
		.blame = polled ? BLAME_UNKNOWN : BLAME_APPLICATION,
		.count = 1,
		.explained = is_explained(search->inquiry, subject_of_work_queue(object))};
	if (!polled)
		search->wait.advice = phrase("Read the endpoint's CQ between the tries.");
	else if (side == SIDE_TRANSMIT && !explain_by_unread_queue(search, object, refusal))
		explain_by_peer(search, object, refusal);
	return true;
}

bool find_refusals(struct search *search)
{
	endpoints_each(object, search->process)
		if (find_refusal(search, object, SIDE_TRANSMIT) ||
		    find_refusal(search, object, SIDE_RECEIVE))
			return true;
	return false;
}

static bool take_dropped(struct inquiry *inquiry, struct wait *wait, const struct object *endpoint)
{
	const struct refusal *refusal = &endpoint->endpoint->refusal[SIDE_TRANSMIT];
	const char *call = call_table[refusal->first.call].name;

	if (!wait->origin.process || wait->blame || wait->explained ||
	    wait->cause == CAUSE_POST_REFUSED ||
	    cut_off_at(wait->origin.process) < refusal->last + WAITING)
		return false;
	wait->cause = CAUSE_POST_DROPPED;
	wait->blame = BLAME_APPLICATION;
	wait->on = NULL;
	wait->idle = wait->for_anyone = false;
	wait->refused = &refusal->first;
	wait->reason = phrase("this was refused with %s, and never made again:",
			      wording_for(endpoint)->refusal);
	wait->advice = phrase("Let %s check what %s returns. On %s, poll the CQ and call it again.",
			      say_process(inquiry, refusal->first.process).text, call,
			      wording_for(endpoint)->refusal);
	return true;
}

void explain_by_dropped_posts(struct inquiry *inquiry, const struct model *model,
			      struct wait *waits)
{
	for (size_t i = 0; i < model_size(model); i++) {
		const struct process *process = &model->processes[i];

		endpoints_each(object, process) {
			const struct refusal *refusal = &object->endpoint->refusal[SIDE_TRANSMIT];

			/* One that was cut off, or is busy elsewhere, might have tried again. */
			if (!refusal->count || work_queue_of(object) || !is_whole(process) ||
			    refusal->last - refusal->first.time >= WAITING ||
			    is_in_library(inquiry, &refusal->first) ||
			    (process->failed && process->busy_until < refusal->last + WAITING))
				continue;

			const struct fabric_address *address =
				names_lookup(object, refusal->peer, &(uint64_t){0});
			const struct object *peer = object->endpoint->peer ? object->endpoint->peer
						    : address ? address_last_owner(address)
							      : NULL;

			if (!peer ||
			    !take_dropped(inquiry, &waits[peer->opened.process->index], object))
				take_dropped(inquiry, &waits[i], object);
		}
	}
}
