/* Waiting for a message that is there, and that differs from its receive in one way. */
#include "check/rules/waits/search.h"
#include "format/runtimes.h"

enum { OTHER_COMMUNICATOR = 65, OTHER_TAGGING, NO_NEAR_MISS };

/* A runtime's tag holds several things, of which one may differ; and only the user's can be wrong.
 */
static int distance_of_envelopes(const struct envelope *wanted, const struct operation *send)
{
	struct envelope sent;

	if (wanted->internal || !users_envelope(send, &sent))
		return NO_NEAR_MISS;

	bool same_tag = wanted->any_tag || wanted->tag == sent.tag;

	if (wanted->communicator != sent.communicator)
		return same_tag ? OTHER_COMMUNICATOR : NO_NEAR_MISS;
	return same_tag || (wanted->has_source && !wanted->any_source && sent.has_source &&
			    wanted->source != sent.source)
		       ? NO_NEAR_MISS
		       : __builtin_popcountll((uint64_t)(wanted->tag ^ sent.tag));
}

/* The bits in which the tags differ, or one of the above. */
static int distance(struct search *search, const struct operation *receive,
		    const struct operation *send)
{
	struct envelope wanted;

	if ((receive->address && !sent_by(receive->address, send)) ||
	    (receive->len < send->len && !receive->peeks) ||
	    receive->receive_context != send->receive_context || is_standing(search, receive))
		return NO_NEAR_MISS;
	if (envelope_of(receive, &wanted))
		return distance_of_envelopes(&wanted, send);
	if (receive->tagged != send->tagged)
		return OTHER_TAGGING;
	return receive->tagged && (receive->tag ^ send->tag) & ~receive->ignore
		       ? __builtin_popcountll((receive->tag ^ send->tag) & ~receive->ignore)
		       : NO_NEAR_MISS;
}

static const struct operation *nearest_receive(struct search *search,
					       const struct receive_queue *receive_queue,
					       const struct operation *send)
{
	const struct process *process = search->process;
	const struct operation *nearest = peeks_in_vain(process) ? process->vain_peek
					  : gave_up(process)	 ? process->abandoned
								 : NULL;
	int least = nearest && receive_queue_of(nearest->endpoint) == receive_queue &&
				    (!nearest->peeks || process->failed)
			    ? distance(search, nearest, send)
			    : NO_NEAR_MISS;

	list_each(receive, &receive_queue->receives, const struct operation, waiting) {
		if (receive_accepts(receive, send))
			return NULL;
		if (!receive->cancelled && distance(search, receive, send) <= least) {
			nearest = receive;
			least = distance(search, receive, send);
		}
	}
	return least < NO_NEAR_MISS ? nearest : NULL;
}

static struct phrase advice_for(const struct operation *receive, const struct operation *send)
{
	struct envelope wanted, sent;

	if (envelope_of(receive, &wanted) && envelope_of(send, &sent))
		return wanted.communicator != sent.communicator
			       ? phrase("Send and receive on the same communicator.")
			       : phrase("Send with tag %" PRId64 ", or receive with tag %" PRId64
					".",
					wanted.tag, sent.tag);
	if (receive->tagged && send->tagged)
		return phrase("Send with tag 0x%" PRIx64 ", or receive with tag 0x%" PRIx64 ".",
			      receive->tag, send->tag);
	return send->tagged
		       ? phrase("Send without a tag, or receive with tag 0x%" PRIx64 ".", send->tag)
		       : phrase("Send with tag 0x%" PRIx64 ", or receive without a tag.",
				receive->tag);
}

static bool take(struct search *search, const struct operation *receive,
		 const struct operation *send)
{
	const struct queue *queue = queue_of_receive(receive, send);
	int64_t since = MAX(send->origin.time, wanted_since(receive).time);
	bool both_tagged = receive->tagged && send->tagged;

	/* The wait must be the last thing that happened there, or the program got what it wanted.
	 */
	if (!queue || MAX(queue_waited(queue, MAX(since, queue->last_progress)),
			  waited_to_the_end(search->process, queue, since)) < WAITING)
		return false;
	/* A runtime may well take its untagged messages later, or not at all. */
	if (!both_tagged && !search->process->failed && !search->process->killed)
		return false;
	map_obtain(&search->inquiry->memory, subject_key(subject_of_operation(send)), 1);
	search->wait = (struct wait){
		wanted_since(receive),
		"a message for ",
		say_operation(search->inquiry, receive),
		phrase(both_tagged ? "this message was sent there, and only its tag does not match:"
				   : "this message was sent there, and tagged and untagged ones "
				     "never match:"),
		.advice = advice_for(receive, send),
		.cause = !both_tagged ? CAUSE_TAGGING_DIFFERS
			 : distance(search, receive, send) == OTHER_COMMUNICATOR
				 ? CAUSE_COMMUNICATOR_DIFFERS
				 : CAUSE_TAG_DIFFERS,
		.operation = receive,
		.queue = queue,
		.other = send,
		.waited = queue_waited(queue, since),
		.blame = BLAME_APPLICATION,
		.count = 1};
	return true;
}

static bool find_in(struct search *search, const struct receive_queue *receive_queue)
{
	uint64_t left = comparisons_allowed(receive_queue);

	if (receive_queue_is_blind(receive_queue) || receive_queue->lost_track ||
	    receive_queue->claimed || receive_queue->guessed)
		return false;
	list_each(send, &receive_queue->sends, const struct operation, waiting) {
		if (send->failed || is_accounted_for(search->inquiry, send))
			continue;
		if (left < receive_queue->receives.count) {
			note_limit(search->inquiry, "too many messages and receives lie unmatched");
			break;
		}
		left -= receive_queue->receives.count;

		const struct operation *receive = nearest_receive(search, receive_queue, send);

		if (receive && take(search, receive, send))
			return true;
	}
	return false;
}

bool find_near_miss(struct search *search)
{
	endpoints_each(object, search->process)
		if (find_in(search, &object->endpoint->own_receive_queue))
			return true;
	return false;
}

static bool has_strayed(const struct operation *send, const struct operation *receive,
			const struct envelope *wanted, const struct process *sender)
{
	struct envelope sent;

	return users_envelope(send, &sent) && sent.tag == wanted->tag &&
	       sent.communicator == wanted->communicator && !has_posted_receive_for(send) &&
	       (send->origin.process == sender) !=
		       (send->target->opened.process == receive->origin.process);
}

const struct operation *find_stray(const struct model *model, const struct operation *receive)
{
	enum { TRIED_SENDS = 16 };
	struct envelope wanted;

	if (!users_envelope(receive, &wanted) || receive->action != ACTION_RECEIVE ||
	    wanted.any_tag)
		return NULL;

	const struct process *sender = sender_of_receive(model, receive);

	for (size_t i = 0; sender && i < model_size(model); i++)
		endpoints_each(object, &model->processes[i]) {
			size_t tried = 0;

			list_each(send, &object->endpoint->own_receive_queue.sends,
				  const struct operation, waiting) {
				if (has_strayed(send, receive, &wanted, sender))
					return send;
				if (++tried == TRIED_SENDS)
					break;
			}
		}
	return NULL;
}
