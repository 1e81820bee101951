#include "check/rules/waits/search.h"
#include "format/runtimes.h"

bool is_accounted_for(const struct inquiry *inquiry, const struct operation *operation)
{
	struct subject subject = subject_of_operation(operation);

	return is_explained(inquiry, subject) || map_get(&inquiry->memory, subject_key(subject));
}

bool has_posted_receive_for(const struct operation *send)
{
	list_each(receive, &send->target->opened.process->open, const struct operation, open)
		if (receive->action == ACTION_RECEIVE && receive_accepts(receive, send))
			return true;
	return false;
}

bool has_receive_for(const struct operation *send)
{
	if (work_queue_of(send->endpoint) && send->endpoint->grant.connected &&
	    !receive_queue_is_blind(receive_queue_of(send->target)))
		return receive_in_line_for(send);
	list_each(receive, &receive_queue_of(send->target)->receives, const struct operation,
		  waiting)
		if (receive_accepts(receive, send))
			return true;
	return receive_queue_is_blind(receive_queue_of(send->target));
}

/* One that gives up may still cancel, tell its peers and wait for them, before it exits. */
static int64_t waited_before_giving_up(const struct process *process, const struct queue *queue,
				       int64_t since)
{
	struct period wait = {MAX(since, process->broken_wait.start), process->broken_wait.end};

	return gave_up(process) && process->busy_until - wait.end < 2 * WAITING
		       ? polled_within(&queue->polls, wait)
		       : 0;
}

int64_t waited_to_the_end(const struct process *process, const struct queue *queue, int64_t since)
{
	bool cut_off = process->killed && !gave_up(process) && !process->tape->stopped_by;

	if (!queue)
		return 0;
	/* A peer's write ends a wait without a trace. */
	if (gave_up(process) && process->last_written)
		since = MAX(since, process->last_written->origin.time);
	return MAX(waited_before_giving_up(process, queue, since),
		   polled_last(&queue->polls) <
				   (cut_off ? cut_off_at(process) : process->busy_until) - WAITING
			   ? 0
			   : queue_waited(queue, MAX(since, process->last_progress)));
}

const struct object *queue_polled_to_the_end(const struct process *process, int64_t *waited)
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

struct origin wanted_since(const struct operation *receive)
{
	struct origin origin = receive->origin;

	if (receive == origin.process->vain_peek)
		origin.time = origin.process->peeking_since;
	return origin;
}

const struct queue *queue_of_receive(const struct operation *receive, const struct operation *send)
{
	const struct object *queue = receive->signalled ? receive->completions : receive->counter;

	if (!queue && send)
		queue = send->target->endpoint->completions[SIDE_RECEIVE];
	return queue ? queue->queue : NULL;
}

static uint64_t *pool_of(struct search *search, const struct operation *receive)
{
	return map_obtain(&search->pools,
			  hash_pair(hash_pair((uintptr_t)receive->endpoint, receive->len),
				    hash_pair(receive->tag, receive->ignore)),
			  sizeof(uint64_t));
}

bool is_standing(struct search *search, const struct operation *receive)
{
	enum { UNTAGGED_POOL = 2, TAGGED_POOL = 4, LARGE_POOL = 64, OUTLIVED = 64 };
	const struct process *process = search->process;

	if (receive->peeks && !users_envelope(receive, &(struct envelope){0}))
		return is_in_library(search->inquiry, &receive->origin);
	if (receive->multi || receive->address || users_envelope(receive, &(struct envelope){0}))
		return receive->multi;
	if (!search->pools.count)
		list_each(other, &process->open, const struct operation, open)
			if (other->action == ACTION_RECEIVE && !other->address)
				++*pool_of(search, other);

	uint64_t alike = *pool_of(search, receive);
	bool pooled = alike >= (receive->tagged ? TAGGED_POOL : UNTAGGED_POOL);
	bool outlived = (!receive->tagged || receive->ignore) &&
			process->last_serial - receive->serial >= OUTLIVED;
	/* All traffic of a connection passes its pool, while a runtime may have other ways. */
	bool in_use =
		receive->endpoint->grant.connected && receive_queue_of(receive->endpoint)->emptied;

	/* A program that gives up shows that it expected something of its own receives. */
	if (gave_up(process))
		return (pooled || outlived) &&
		       (is_in_library(search->inquiry, &receive->origin) || alike >= LARGE_POOL);
	return (pooled || outlived) && (!in_use || process->tape->running);
}

bool lacked_progress(const struct object *endpoint, int64_t since)
{
	return endpoint->grant.manual_progress && is_whole(endpoint->opened.process) &&
	       endpoint->opened.process->told_to_stop > since + WAITING / 2 &&
	       endpoint_polled(endpoint, NULL, (struct period){since, NEVER}) < WAITING / 2;
}

void blame_progress(const struct search *search, struct wait *wait, const struct object *endpoint,
		    int64_t since)
{
	const struct process *idler = endpoint->opened.process;
	struct phrase name = say_process(search->inquiry, idler);

	wait->cause = CAUSE_NO_PROGRESS;
	wait->blame = BLAME_APPLICATION;
	wait->on = idler == search->process ? NULL : idler;
	wait->reason = phrase("%s %s, and its provider needs manual progress%s", name.text,
			      idler->busy_until <= since + MILLISECOND
				      ? "made no call after the post"
				      : "hardly polled that endpoint meanwhile",
			      wait->other ? ":" : "");
	wait->advice = phrase("Let %s read a CQ or a counter of that endpoint meanwhile, if only "
			      "with a count of 0, or ask for automatic progress.",
			      name.text);
}
