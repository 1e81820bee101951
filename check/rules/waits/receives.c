/* Waiting for a message. */
#include "check/rules/waits/search.h"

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

static bool find_other_tag_in(struct search *search, const struct receive_queue *receive_queue)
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

bool find_other_tag(struct search *search)
{
	endpoints_each(object, search->process)
		if (find_other_tag_in(search, &object->endpoint->own_receive_queue))
			return true;
	return false;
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

bool find_receive(struct search *search)
{
	if (!search->process->killed)
		return false;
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
