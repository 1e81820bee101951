/* Waiting for a message. */
#include "check/rules/waits/search.h"
#include "format/runtimes.h"

/* How many of the messages that lie at an endpoint are tried against each receive. */
enum { TRIED_SENDS = 16 };

bool envelope_of(const struct operation *operation, struct envelope *envelope)
{
	return operation && operation->tagged &&
	       runtime_decode_tag(operation->origin.process->tags, operation->tag,
				  operation->ignore, operation->has_data, operation->data,
				  envelope);
}

bool users_envelope(const struct operation *operation, struct envelope *envelope)
{
	return envelope_of(operation, envelope) && !envelope->internal;
}

bool awaited_envelope(const struct operation *operation, struct envelope *envelope)
{
	return envelope_of(operation, envelope) &&
	       (!envelope->internal ||
		(envelope->acknowledges && operation->action == ACTION_RECEIVE));
}

/* The ranks of the first communicator are those of the launcher. */
static const struct process *sender_by_tag(const struct model *model,
					   const struct operation *receive)
{
	struct envelope envelope;

	if (!envelope_of(receive, &envelope) || !envelope.has_source || envelope.any_source ||
	    envelope.communicator)
		return NULL;
	for (size_t i = 0; i < model_size(model); i++)
		if (model->processes[i].run == receive->origin.process->run &&
		    model->processes[i].tape->process->rank == (uint64_t)envelope.source)
			return &model->processes[i];
	return NULL;
}

const struct process *sender_of_receive(const struct model *model, const struct operation *receive)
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
	return sender_by_tag(model, receive) ? sender_by_tag(model, receive)
					     : names_sole_peer(endpoint);
}

const struct process *peer_of_operation(const struct model *model,
					const struct operation *operation)
{
	if (operation && operation->action == ACTION_RECEIVE)
		return sender_of_receive(model, operation);
	return operation && operation->target ? operation->target->opened.process : NULL;
}

static const struct operation *message_for(const struct operation *receive)
{
	const struct receive_queue *receive_queue = receive_queue_of(receive->endpoint);
	size_t tried = 0;

	if (receive_queue_is_blind(receive_queue) || receive_queue->lost_track)
		return NULL;
	list_each(send, &receive_queue->sends, const struct operation, waiting) {
		if (receive_accepts(receive, send) && !send->failed && !send->cancelled)
			return send;
		if (++tried == TRIED_SENDS)
			break;
	}
	return NULL;
}

/* A sender that does not poll keeps the message, and one that leaves too early takes it along. */
static bool explain_by_sender(const struct search *search, struct wait *wait,
			      const struct operation *send)
{
	const struct process *sender = send->origin.process;
	bool left = !object_alive(send->endpoint, send->origin.time + WAITING);

	if (send->completed != NEVER ||
	    waited_to_the_end(search->process, wait->queue, send->origin.time) < WAITING)
		return false;
	if (left && (send->signalled || lacked_progress(send->endpoint, send->origin.time))) {
		bool by_choice = send->endpoint->closed != NEVER || !sender->killed;

		wait->other = send;
		wait->cause = CAUSE_SENDER_LEFT;
		wait->reason = phrase(
			"its sender closed the endpoint, or left, before this had completed:");
		wait->on = by_choice ? NULL : sender;
		wait->blame = by_choice ? BLAME_APPLICATION : BLAME_UNKNOWN;
		if (by_choice)
			wait->advice = phrase("Let %s poll until the message has gone, before it "
					      "closes its endpoint or exits.",
					      say_process(search->inquiry, sender).text);
	} else if (lacked_progress(send->endpoint, send->origin.time)) {
		wait->other = send;
		blame_progress(search, wait, send->endpoint, send->origin.time);
	}
	return wait->other;
}

/* How much a receive tells: it has a message that is held up, it is needed, or it just stands. */
enum telling { TELLS_NOTHING, TELLS_IDLENESS, TELLS_NEED, TELLS_CAUSE };

static bool may_have_been_awaited(const struct process *process, const struct operation *receive)
{
	if (gave_up(process) || process->tape->stopped_by || process->told_to_stop != NEVER)
		return !receive->cancelled || receive == process->abandoned;
	return !receive->cancelled && receive->endpoint->closed == NEVER;
}

static enum telling examine(struct search *search, const struct operation *receive,
			    const struct object *polled, enum telling best)
{
	const struct queue *queue = receive->completions || receive->counter
					    ? queue_of_receive(receive, NULL)
				    : polled ? polled->queue
					     : NULL;
	struct origin origin = wanted_since(receive);
	int64_t waited = waited_to_the_end(search->process, queue, origin.time);

	if (!queue || waited < WAITING || receive->endpoint->closed < origin.time + WAITING)
		return best;

	/* The program takes its counter's word. */
	if (receive->signalled && receive->counter &&
	    queue_only_driven(queue, receive->origin.time))
		return best;

	const struct operation *send = message_for(receive);
	enum telling telling = is_standing(search, receive) ? TELLS_IDLENESS : TELLS_NEED;

	if (telling <= best && !send)
		return best;

	struct wait wait = {origin,
			    "a message for ",
			    say_operation(search->inquiry, receive),
			    .cause = CAUSE_NO_MESSAGE,
			    .operation = receive,
			    .queue = queue,
			    .waited = waited,
			    .on = queue->error_waits_since == NEVER
					  ? sender_of_receive(search->model, receive)
					  : NULL,
			    .count = 1};

	if (send && receive->signalled &&
	    queue_only_driven(queue, MAX(send->origin.time, receive->origin.time))) {
		wait.other = send;
		blame_unread_queue(&wait);
	}
	if (wait.other || (send && explain_by_sender(search, &wait, send)) ||
	    queue->error_waits_since != NEVER)
		telling = TELLS_CAUSE;
	if (!receive->signalled && receive->counter)
		wait.detail = say_counter(receive->counter);
	wait.for_anyone = telling != TELLS_CAUSE && !receive->address;
	wait.idle = telling == TELLS_IDLENESS;
	if (wait.idle) {
		wait.on = NULL;
		wait.detail = phrase(
			"it keeps such receives posted, whether or not it expects a message");
	}
	if (telling > best)
		search->wait = wait;
	return MAX(telling, best);
}

/* The newest of those that tell the most. */
static enum telling find_best(struct search *search)
{
	const struct process *process = search->process;
	const struct object *polled = queue_polled_to_the_end(process, &(int64_t){0});
	enum telling best = TELLS_NOTHING;

	if (!process->killed && !gave_up(process))
		return best;
	if (process->abandoned && may_have_been_awaited(process, process->abandoned))
		best = examine(search, process->abandoned, polled, best);
	if (peeks_in_vain(process) && best < TELLS_CAUSE)
		best = examine(search, process->vain_peek, polled, best);
	list_each_reverse(receive, &process->open, const struct operation, open) {
		if (receive->action != ACTION_RECEIVE || !may_have_been_awaited(process, receive))
			continue;
		if (is_explained(search->inquiry, subject_of_receive_queue(receive->endpoint)) ||
		    is_explained(search->inquiry, subject_of_work_queue(receive->endpoint))) {
			search->wait.explained = best < TELLS_NEED;
			return TELLS_CAUSE;
		}
		best = examine(search, receive, polled, best);
		if (best == TELLS_CAUSE)
			break;
	}
	return best;
}

/* An idle wait stays in the search, for find_idle to take if nothing else is found. */
bool find_receive(struct search *search)
{
	return find_best(search) >= TELLS_NEED;
}

bool find_unreceived(struct search *search)
{
	const struct process *process = search->process;

	if ((!process->killed && !gave_up(process)) || call_posts(process->last_call.call))
		return false;
	endpoints_each(object, process) {
		const struct receive_queue *receives = &object->endpoint->own_receive_queue;
		const struct operation *send =
			list_first(&receives->sends, const struct operation, waiting);
		const struct object *polled =
			send ? send->target->endpoint->completions[SIDE_RECEIVE] : NULL;
		int64_t waited =
			polled ? waited_to_the_end(process, polled->queue, send->origin.time) : 0;

		/* A sender that still awaits the completion tells of it in its own wait. */
		if (waited < WAITING || receives->receives.count || receives->claimed ||
		    receives->lost_track || receive_queue_is_blind(receives) || send->failed ||
		    !send->endpoint->grant.reliable ||
		    (send->signalled && send->completed == NEVER) ||
		    !polled->queue->last_poll.process ||
		    !object_alive(send->target, send->origin.time + WAITING) ||
		    is_in_library(search->inquiry, &polled->queue->last_poll) ||
		    is_accounted_for(search->inquiry, send))
			continue;
		search->wait = (struct wait){
			polled->queue->last_poll,
			"a completion in ",
			phrase("%s", call_table[polled->queue->last_poll.call].name),
			phrase("this message was sent there, and needs a receive:"),
			receives->emptied
				? phrase("its last receive ended at %s, and it posted no other",
					 say_moment(receives->emptied).text)
				: phrase("it never posted a receive there"),
			phrase("Let %s post a receive of %" PRIu64
			       " B or more, and another whenever one is used up or released.",
			       say_process(search->inquiry, process).text, send->len),
			.cause = CAUSE_NO_RECEIVE,
			.other = send,
			.waited = waited,
			.blame = BLAME_APPLICATION,
			.count = 1};
		search->wait.origin.time = MAX(send->origin.time, process->last_progress);
		return true;
	}
	return false;
}
