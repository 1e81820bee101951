/* Which open operation a completion ends. */
#include "check/model/local/local.h"

/* Beyond these, the oldest is taken, and the pair counts as a guess. */
enum { MAX_CANDIDATES = 4096 };

static bool fits(const struct operation *operation, const struct queue *queue,
		 const struct completion *entry)
{
	if (operation->endpoint->closed != NEVER)
		return false;
	if (entry->failure == FAILURE_CANCELLED)
		return operation->cancelled;
	if (operation->action != ACTION_RECEIVE)
		return entry->one_sided != (operation->action == ACTION_SEND) || !entry->says_kind;
	if (operation->tagged ? entry->says_untagged : entry->says_tagged)
		return false;
	return !operation->tagged || !queue->gives_tag || entry->failure ||
	       !((operation->tag ^ entry->record->tag) & ~operation->ignore);
}

static struct operation *choose(const struct list *sharers, const struct queue *queue,
				const struct completion *entry)
{
	struct operation *oldest = list_first(sharers, struct operation, by_context);
	unsigned left = MAX_CANDIDATES;

	if (sharers->count < 2)
		return oldest;
	list_each(operation, sharers, struct operation, by_context) {
		if (!left-- || fits(operation, queue, entry)) {
			operation = left < MAX_CANDIDATES ? operation : oldest;
			operation->guessed = true;
			return operation;
		}
	}
	return oldest;
}

static struct operation *find_on_side(const struct process *process, const struct object *queue,
				      enum side side, const struct completion *entry)
{
	const struct index *open = &process->local->by_context;
	const struct list *sharers = index_find(open, context_key(queue, side, entry->context));

	if (!sharers->count && side == SIDE_RECEIVE)
		sharers = index_find(open, context_key(NULL, side, entry->context));
	return choose(sharers, queue->queue, entry);
}

/* A provider can complete a transmit and forget its context. */
static struct operation *find_orphan(const struct process *process, const struct object *queue,
				     const struct completion *entry)
{
	if (!entry->may_lack_context || entry->context || entry->failure || !entry->of_transmit ||
	    entry->of_read || queue->queue->has_silent)
		return NULL;
	list_each(operation, &process->open, struct operation, open)
		if (operation->completions == queue && operation->injects && operation->signalled)
			return operation;
	return NULL;
}

static struct operation *find_by_context(const struct reading *reading, const struct object *queue,
					 const struct completion *entry)
{
	const struct process *process = reading->process;
	bool of_peer = entry->of_peers_write || entry->of_peers_read;

	if (of_peer && !entry->may_end_receive)
		return NULL;
	if (of_peer || entry->of_receive || entry->releases)
		return find_on_side(process, queue, SIDE_RECEIVE, entry);

	struct operation *transmit = find_on_side(process, queue, SIDE_TRANSMIT, entry);

	if (entry->of_transmit)
		return transmit ? transmit : find_orphan(process, queue, entry);

	struct operation *receive = find_on_side(process, queue, SIDE_RECEIVE, entry);

	/* Nothing tells whether a message has come. */
	if (transmit && receive) {
		struct receive_queue *receive_queue = receive_queue_of(receive->endpoint);

		if (!receive_queue_is_blind(receive_queue))
			receive_queue->blind_since = reading->record->time;
		transmit->guessed = true;
	}
	return transmit ? transmit : receive;
}

/* An unsignalled request can fail too. If several fit, one that aims amiss is the likeliest. */
static struct operation *find_in_order(const struct work_queue *queue,
				       const struct completion *entry)
{
	struct operation *first = NULL;

	list_each(operation, &queue->transmits, struct operation, counted) {
		if (operation->context != entry->context ||
		    (!operation->signalled && !entry->failure))
			continue;
		if (!entry->failure || operation->signalled || queue->first_error.process)
			return first ? first : operation;
		if (operation->action != ACTION_SEND && operation->target && !operation->region)
			return operation;
		first = first ? first : operation;
	}
	return first;
}

static struct operation *find_receive(const struct object *endpoint, const struct completion *entry)
{
	list_each(receive, &endpoint->endpoint->receive_queue->receives, struct operation, waiting)
		if (receive->context == entry->context)
			return receive;
	return NULL;
}

/* The unsignalled transmits before it end here too. */
static struct operation *find_on_work_queue(const struct reading *reading, struct object *endpoint,
					    const struct object *queue,
					    const struct completion *entry)
{
	struct work_queue *own = work_queue_of(endpoint);
	struct object *const *queues = endpoint->endpoint->completions;
	bool arrival = entry->of_receive || entry->of_peers_write;
	struct operation *operation =
		!arrival && queues[SIDE_TRANSMIT] == queue ? find_in_order(own, entry) : NULL;

	own->flushed += entry->failure == FAILURE_CANCELLED;
	if (entry->failure && !own->first_error.process && !own->drained)
		own->first_error = reading_origin(reading);
	if (!operation)
		return (arrival || entry->failure) && queues[SIDE_RECEIVE] == queue
			       ? find_receive(endpoint, entry)
			       : NULL;
	own->last_completion = reading->record->time;
	list_each_safe(earlier, &own->transmits, struct operation, counted) {
		if (earlier == operation || earlier->signalled)
			break;
		earlier->guessed = entry->failure;
		operation_finish(reading, earlier, reading->record->time, false);
	}
	return operation;
}

struct operation *completion_owner(const struct reading *reading, const struct object *queue,
				   struct object *endpoint, const struct completion *entry)
{
	if (endpoint)
		return find_on_work_queue(reading, endpoint, queue, entry);

	struct operation *operation = find_by_context(reading, queue, entry);

	/* The entry does not name the endpoint, and the operation does. */
	if (operation && work_queue_of(operation->endpoint) && operation->action != ACTION_RECEIVE)
		find_on_work_queue(reading, operation->endpoint, queue, entry);
	return operation;
}
