#include "check/rules/waits.h"

#include "check/model/names.h"
#include "check/model/queues.h"

#include <inttypes.h>
#include <sys/param.h>

enum { BUSY_PERCENT = 20 };

struct search {
	struct inquiry *inquiry;
	const struct model *model;
	const struct process *process;
	struct wait wait;
};

#define endpoints_each(object, process) \
	map_each(slot, &(process)->objects) \
		for (const struct object *object = slot->value; \
		     object && object->kind == KIND_ENDPOINT; object = NULL)

/* By another finding, or by the wait of an earlier process whose near miss it is. */
static bool is_accounted_for(const struct inquiry *inquiry, const struct operation *operation)
{
	struct subject subject = subject_of_operation(operation);

	return is_explained(inquiry, subject) || map_get(&inquiry->memory, subject_key(subject));
}

static bool has_receive_for(const struct operation *send)
{
	list_each(receive, &receive_queue_of(send->target)->receives, const struct operation,
		  waiting)
		if (receive_accepts(receive, send))
			return true;
	return receive_queue_is_blind(receive_queue_of(send->target));
}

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

static bool find_transmits(struct search *search)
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

static const struct queue *queue_of_receive(const struct operation *receive,
					    const struct operation *send)
{
	const struct object *queue = receive->signalled ? receive->completions : receive->counter;

	if (!queue && send)
		queue = send->target->endpoint->completions[SIDE_RECEIVE];
	return queue ? queue->queue : NULL;
}

static const struct operation *nearest_receive(const struct receive_queue *receive_queue,
					       const struct operation *send)
{
	const struct operation *nearest = NULL;
	int fewest = INT32_MAX;

	list_each(receive, &receive_queue->receives, const struct operation, waiting) {
		int bits = __builtin_popcountll((receive->tag ^ send->tag) & ~receive->ignore);

		if (receive_accepts(receive, send))
			return NULL;
		if (receive->tagged && !receive->cancelled && bits <= fewest) {
			nearest = receive;
			fewest = bits;
		}
	}
	return nearest;
}

static struct wait wait_for_message(struct search *search, const struct operation *receive,
				    const struct queue *queue, int64_t waited)
{
	return (struct wait){receive->origin,
			     "a message for ",
			     say_operation(search->inquiry, receive),
			     .cause = CAUSE_NO_MESSAGE,
			     .queue = queue,
			     .waited = waited,
			     .count = 1};
}

static bool find_other_tag(struct search *search, const struct receive_queue *receive_queue)
{
	uint64_t left = comparisons_allowed(receive_queue);

	if (receive_queue_is_blind(receive_queue) || receive_queue->lost_track ||
	    receive_queue->claimed || receive_queue->guessed)
		return false;
	list_each(send, &receive_queue->sends, const struct operation, waiting) {
		if (!send->tagged || send->failed || is_accounted_for(search->inquiry, send))
			continue;
		if (left < receive_queue->receives.count) {
			note_limit(search->inquiry, "too many messages and receives lie unmatched");
			break;
		}
		left -= receive_queue->receives.count;

		const struct operation *receive = nearest_receive(receive_queue, send);
		const struct queue *queue = receive ? queue_of_receive(receive, send) : NULL;
		int64_t since = receive ? MAX(send->origin.time, receive->origin.time) : 0;

		/* The wait must be the last thing that happened there, or the program got what it
		 * wanted. */
		if (!queue || queue_waited(queue, MAX(since, queue->last_progress)) < WAITING)
			continue;
		map_obtain(&search->inquiry->memory, subject_key(subject_of_operation(send)), 1);
		search->wait = wait_for_message(search, receive, queue, queue_waited(queue, since));
		search->wait.reason = phrase("this message was sent there and matches no receive:");
		search->wait.cause = CAUSE_TAG_DIFFERS;
		search->wait.other = send;
		search->wait.blame = BLAME_APPLICATION;
		return true;
	}
	return false;
}

static bool find_refusals(struct search *search, const struct object *object, enum side side)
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
	return true;
}

/* Only a process that did not go on by itself shows that it needed what it waited for. */
static int64_t waited_to_the_end(const struct process *process, const struct queue *queue,
				 int64_t since)
{
	if (!queue || polled_last(&queue->polls) <
			      (process->killed ? process->end : process->busy_until) - WAITING)
		return 0;
	return queue_waited(queue, MAX(since, process->last_progress));
}

static const struct object *queue_polled_to_the_end(const struct process *process, int64_t *waited)
{
	const struct object *found = NULL;

	*waited = WAITING - 1;
	map_each(slot, &process->objects) {
		const struct object *object = slot->value;

		if (object->kind == KIND_COMPLETIONS &&
		    waited_to_the_end(process, object->queue, 0) > *waited) {
			*waited = waited_to_the_end(process, object->queue, 0);
			found = object;
		}
	}
	return found;
}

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

static bool find_wrong_queue(struct search *search)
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

static const struct process *sender_for(const struct operation *receive)
{
	const struct object *endpoint = receive->endpoint,
			    *peer = endpoint->endpoint->root->endpoint->peer;
	const struct fabric_address *address =
		receive->address ? receive->address
				 : endpoint->endpoint->root->endpoint->peer_address;

	if (address || peer)
		return peer		? peer->opened.process
		       : address->owner ? address->owner->opened.process
					: NULL;
	return names_sole_peer(endpoint);
}

/* A sender that closes its endpoint too early takes the message with it. */
static void find_abandoned_send(struct wait *wait, const struct operation *receive)
{
	const struct operation *send = list_first(&receive_queue_of(receive->endpoint)->sends,
						  const struct operation, waiting);

	if (send && receive_accepts(receive, send) && send->completed == NEVER && !send->failed &&
	    send->signalled && !object_alive(send->endpoint, send->origin.time + WAITING)) {
		wait->cause = CAUSE_SENDER_LEFT;
		wait->reason = phrase(
			"its sender closed the endpoint, or left, before this had completed:");
		wait->other = send;
		wait->on = NULL;
		wait->blame = BLAME_APPLICATION;
	}
}

static bool find_receive(struct search *search)
{
	list_each_reverse(receive, &search->process->open, const struct operation, open) {
		if (receive->action != ACTION_RECEIVE || receive->cancelled ||
		    receive->endpoint->closed != NEVER)
			continue;

		const struct queue *queue = receive->completions || receive->counter
						    ? queue_of_receive(receive, NULL)
						    : NULL;
		const struct object *shared =
			queue ? NULL : queue_polled_to_the_end(search->process, &(int64_t){0});
		int64_t waited =
			waited_to_the_end(search->process, queue = shared ? shared->queue : queue,
					  receive->origin.time);

		search->wait.explained =
			is_explained(search->inquiry,
				     subject_of_receive_queue(receive->endpoint)) ||
			is_explained(search->inquiry, subject_of_work_queue(receive->endpoint));
		if (search->wait.explained)
			return true;
		if (waited >= WAITING) {
			search->wait = wait_for_message(search, receive, queue, waited);
			search->wait.on =
				queue->error_waits_since == NEVER ? sender_for(receive) : NULL;
			find_abandoned_send(&search->wait, receive);
			return true;
		}
	}
	return false;
}

static const struct origin *blocked_call(const struct model *model, const struct process *process)
{
	for (size_t i = process->first_thread;
	     i < process->first_thread + process->tape->threads.count; i++)
		if (model->threads[i].blocked.process)
			return &model->threads[i].blocked;
	return NULL;
}

static void find_blocked(struct search *search)
{
	const struct origin *call = blocked_call(search->model, search->process);
	int64_t waited =
		call ? search->process->end - MAX(call->time, search->process->last_progress) : 0;

	if (waited >= WAITING)
		search->wait = (struct wait){*call,
					     "the return of ",
					     phrase("%s", call_table[call->call].name),
					     .cause = CAUSE_CALL_BLOCKED,
					     .waited = waited,
					     .count = 1};
}

struct wait wait_of(struct inquiry *inquiry, const struct model *model,
		    const struct process *process)
{
	struct search search = {inquiry, model, process, {.count = 0}};

	if (!is_whole(process))
		return search.wait;
	endpoints_each(object, process)
		if (find_other_tag(&search, &object->endpoint->own_receive_queue))
			return search.wait;
	/* Refusals behind a stuck operation are its consequence. */
	if (find_transmits(&search))
		return search.wait;
	endpoints_each(object, process)
		if (find_refusals(&search, object, SIDE_TRANSMIT) ||
		    find_refusals(&search, object, SIDE_RECEIVE))
			return search.wait;
	if (!find_wrong_queue(&search) && process->killed && !find_receive(&search))
		find_blocked(&search);
	return search.wait;
}

enum state state_of(const struct model *model, const struct process *process)
{
	const struct origin *blocked = blocked_call(model, process);

	if (!is_whole(process))
		return STATE_UNKNOWN;
	if (!process->killed || tape_ended_badly(process->tape))
		return STATE_GONE;
	if (process->busy_until >= process->end - WAITING)
		return STATE_POLLING;
	if (blocked)
		return STATE_BLOCKED;
	return !process->tape->busy		    ? STATE_AWAY
	       : process->tape->busy > BUSY_PERCENT ? STATE_COMPUTING
						    : STATE_ASLEEP;
}

const char *state_name(enum state state)
{
	return (const char *[]){"polling", "blocked", "computing", "asleep",
				"away",	   "gone",    "unknown"}[state];
}
