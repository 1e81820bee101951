#include "check/model/transfers.h"

#include "check/model/matching.h"
#include "check/model/names.h"
#include "check/model/pairs.h"
#include "check/model/queues.h"
#include "check/model/races.h"
#include "check/model/remote.h"
#include "format/ofi.h"

#include <errno.h>
#include <sys/param.h>

enum {
	/* Operations that no completion will ever end are dropped, oldest first, beyond this. */
	MAX_UNENDING = 65536,
	MAX_CANDIDATES = 4096,
};

static uint64_t context_key(const struct object *queue, enum side side, uint64_t context)
{
	return hash_pair((uintptr_t)queue + side, context);
}

static enum side side_of(enum action action)
{
	return action == ACTION_RECEIVE ? SIDE_RECEIVE : SIDE_TRANSMIT;
}

static struct object *counter_for(const struct endpoint *endpoint, enum call call)
{
	switch (call_table[call].action) {
	case ACTION_SEND:
		return endpoint->send_counter;
	case ACTION_RECEIVE:
		return endpoint->receive_counter;
	case ACTION_READ:
		return endpoint->read_counter;
	default:
		return call_has(call, TRAIT_FETCHES) ? endpoint->read_counter
						     : endpoint->write_counter;
	}
}

static void read_flags(struct operation *operation, const struct post_record *record)
{
	const struct endpoint *endpoint = operation->endpoint->endpoint;
	enum side side = side_of(operation->action);
	uint64_t flags = operation->flags = record->flags;
	bool receives = side == SIDE_RECEIVE;

	operation->tagged = call_has(record->head.call, TRAIT_TAGGED);
	operation->has_data = !receives && flags & OFI_REMOTE_CQ_DATA;
	operation->multi = receives && flags & OFI_MULTI_RECV;
	operation->peeks = receives && flags & OFI_PEEK;
	operation->claims = receives && flags & OFI_CLAIM;
	operation->discards = receives && flags & OFI_DISCARD;
	operation->injects = flags & OFI_INJECT;
	operation->fenced = flags & OFI_FENCE;
	operation->delivery_complete = flags & (OFI_DELIVERY_COMPLETE | OFI_COMMIT_COMPLETE);
	operation->completions = endpoint->shares_receives ? NULL : endpoint->completions[side];
	operation->counter = counter_for(endpoint, record->head.call);
	operation->signalled = !call_has(record->head.call, TRAIT_SILENT) &&
			       (operation->completions || endpoint->shares_receives) &&
			       (!endpoint->selective[side] || flags & (OFI_COMPLETION | OFI_PEEK));
	/* A triggered operation may rightly never start. */
	operation->cancelled = flags & OFI_TRIGGER;
}

static void read_buffers(struct operation *operation, const struct post_record *record,
			 const struct strand *strand)
{
	struct bytes segments = record_bytes(record, record->segments);
	bool message = operation->action == ACTION_SEND || operation->action == ACTION_RECEIVE;

	operation->buf = operation->lowest = record->buf;
	operation->len = record->len;
	operation->in_pieces = segments.size;
	operation->highest = segments.size ? 0 : record->buf + record->len;
	for (size_t i = 0; i < segments.size / sizeof(struct segment); i++) {
		const struct segment *segment = (const struct segment *)segments.data + i;

		operation->lowest = MIN(operation->lowest, segment->buf);
		operation->highest = MAX(operation->highest, segment->buf + segment->len);
	}
	operation->content.addr = record->addr;
	operation->content.len =
		record->len - (message ? MIN(record->len, operation->endpoint->grant.prefix) : 0);
	content_set(&operation->content, record->targets ? SUM_SCATTERED : record->sum,
		    record_bytes(record, record->blocks));
	content_keep_bytes(&operation->content, &strand->details);
}

static struct operation *create(struct model *model, struct object *endpoint,
				const struct post_record *record)
{
	struct operation *operation = pool_take(&model->operations, sizeof(*operation));

	operation->references = 1;
	operation->origin = model_origin(model, &record->head);
	operation->action = call_table[record->head.call].action;
	operation->thread = model->cursor->thread->id;
	operation->strand = model->cursor->index;
	operation->position = model->cursor->position;
	operation->serial = ++model->process->last_serial;
	operation->endpoint = endpoint;
	operation->context = record->context;
	operation->tag = record->tag;
	operation->ignore = record->ignore;
	operation->data = record->data;
	operation->key = record->key;
	operation->label = record->label;
	/* Before the edge, another thread may have read its completion. */
	operation->uncertain =
		record_unfinished(&record->head) ||
		(model->now < model->process->edge && model->process->tape->threads.count > 2);
	/* The completion of one from before the edge may be taken for its own. */
	operation->guessed = model->process->edge != INT64_MIN && !record->context;
	operation->completed = operation->arrived = NEVER;
	operation->overwritten = operation->landed = NEVER;
	operation->excuse = EXCUSE_NO_TAPE;
	read_flags(operation, record);
	read_buffers(operation, record, model->strand);
	operation->node = names_lookup(endpoint, record->peer, &operation->lane);
	if (call_table[record->head.call].shape == SHAPE_request)
		pairs_describe(model, operation, as_request(&record->head));
	return operation;
}

static bool is_owed(const struct operation *operation)
{
	return operation->action != ACTION_RECEIVE && operation->signalled &&
	       operation->completions;
}

static void unlist(struct model *model, struct operation *operation)
{
	if (is_owed(operation))
		operation->completions->queue->owed--;
	if (operation->action == ACTION_RECEIVE) {
		list_unlink(&operation->waiting);
		mailbox_of(operation->endpoint)->emptied = model->now;
	}
	list_unlink(&operation->open);
	list_unlink(&operation->counted);
	index_remove(&operation->origin.process->by_context, &operation->by_context);
	operation_release(model, operation);
}

static void remember(struct model *model, struct operation *operation)
{
	struct operation **slot =
		&operation->origin.process
			 ->finished[hash_mix(operation->context) % RECENT_CONTEXTS];

	operation_hold(operation);
	operation_release(model, *slot);
	*slot = operation;
}

const struct operation *transfers_finished(const struct process *process, uint64_t context)
{
	const struct operation *operation = process->finished[hash_mix(context) % RECENT_CONTEXTS];

	return operation && operation->context == context ? operation : NULL;
}

const struct operation *transfers_sharer(const struct operation *operation)
{
	const struct endpoint *endpoint = operation->endpoint->endpoint;

	for (enum side side = SIDE_TRANSMIT; side <= SIDE_RECEIVE; side++) {
		const struct operation *other =
			list_first(index_find(&operation->origin.process->by_context,
					      context_key(endpoint->shares_receives
								  ? NULL
								  : endpoint->completions[side],
							  side, operation->context)),
				   struct operation, by_context);

		if (other && other != operation && other->endpoint->closed == NEVER &&
		    !other->cancelled && !other->uncertain)
			return other;
	}
	return NULL;
}

void transfers_finish(struct model *model, struct operation *operation)
{
	operation->completed = model->now;
	races_note_end(operation);
	remote_finish(model, operation);
	remember(model, operation);
	unlist(model, operation);
}

static void keep_open(struct model *model, struct operation *operation)
{
	struct process *process = model->process;
	struct queue *counter = operation->counter ? operation->counter->queue : NULL;
	struct pair *pair =
		operation->action == ACTION_RECEIVE ? NULL : pair_of(operation->endpoint);

	if (counter) {
		operation->number_on_counter = ++counter->expected;
		counter->counts_others |= operation->multi || operation->peeks;
	}
	/* Verbs never completes what was not signalled, so a stray entry there has no excuse. */
	if (!operation->signalled && operation->completions && !pair) {
		operation->completions->queue->has_silent = true;
		remember(model, operation);
	}
	if (!operation->signalled && !counter && !pair && operation->action != ACTION_RECEIVE &&
	    operation->action != ACTION_READ)
		return;
	list_append(&process->open, &operation_hold(operation)->open);
	if (operation->signalled)
		index_add(&process->by_context,
			  context_key(operation->completions, side_of(operation->action),
				      operation->context),
			  &operation->by_context);
	if (is_owed(operation))
		operation->completions->queue->owed++;
	if (pair)
		list_append(&pair->transmits, &operation->counted);
	else if (!operation->signalled)
		list_append(counter ? &counter->uncounted : &process->unending,
			    &operation->counted);
	if (linked(&operation->counted) &&
	    operation->counted.list->count >
		    MAX_UNENDING + operation->endpoint->grant.transmit_depth)
		unlist(model, list_first(operation->counted.list, struct operation, counted));
}

void transfers_deliver(struct model *model, struct operation *operation, struct object *target)
{
	struct channel *channel =
		model_channel(model, operation->origin.process, target->opened.process);

	model_join_runs(model, operation->origin.process, target->opened.process);
	if (operation->origin.time - model->uncertainty <
	    MAX(target->opened.process->edge, operation->origin.process->edge)) {
		operation->beyond_edge = true;
		return;
	}
	target->opened.process->addressed = true;
	operation->target = target;
	operation->messages_before = channel->messages;
	channel->messages += operation->action == ACTION_SEND;
	if (operation->action != ACTION_SEND)
		remote_post(model, operation);
	if (operation->action == ACTION_SEND || operation->has_data)
		matching_expect(model, operation);
}

static void route(struct model *model, struct operation *operation)
{
	struct object *target = operation->endpoint->endpoint->root->endpoint->peer;
	struct node *node = operation->node;

	if (!target)
		target = node_owner(node, model->now - model->uncertainty);
	if (target)
		transfers_deliver(model, operation, target);
	else if (node && node->early.count < MAX_UNENDING)
		list_append(&node->early, &operation_hold(operation)->waiting);
}

static void await_message(struct operation *receive)
{
	struct object *endpoint = receive->endpoint;
	struct mailbox *mailbox = endpoint->endpoint->root->endpoint->mailbox;

	receive->lane = endpoint->endpoint->lane;
	if (!endpoint->grant.directed || endpoint->grant.connected)
		receive->node = NULL;
	/* A claim pairs by its context, whatever tag it names. */
	if (receive->claims && !receive->peeks) {
		receive->ignore = UINT64_MAX;
		receive->node = NULL;
	}
	receive->after_none = !mailbox->receives.count;
	receive->none_since = mailbox->emptied;
	mailbox->blind |= !receive->signalled;
	if (receive->signalled && !receive->peeks)
		list_append(&mailbox->receives, &receive->waiting);
}

static void note_refusal(struct model *model, struct endpoint *endpoint,
			 const struct post_record *post)
{
	const struct record *record = &post->head;
	struct refusal *refusal = &endpoint->refusal[side_of(call_table[record->call].action)];

	if (record->result == -ECANCELED)
		return;
	if (!record_refused(record)) {
		refusal->count = 0;
		return;
	}
	if (!refusal->count)
		*refusal = (struct refusal){.first = model_origin(model, record),
					    .thread = model->cursor->thread->id,
					    .strand = model->cursor->index,
					    .position = model->cursor->position,
					    .peer = post->peer,
					    .target = {post->addr, post->len, post->key}};
	refusal->count += record->repeats + 1;
	refusal->last = record->time + record->span;
}

void transfers_post(struct model *model, const struct post_record *record)
{
	struct object *endpoint = object_find(model->process, record->object, KIND_ENDPOINT);
	enum action action = call_table[record->head.call].action;

	model->tally.operations += !record->head.result;
	model->process->tried_to_post = true;
	if (!endpoint) {
		/* It was opened before a fork, or in a part of the tape that is lost. */
		model->process->opaque = true;
		model->whole_until = MIN(model->whole_until, model->now);
		model->tally.unverified[EXCUSE_NO_TAPE] +=
			!record->head.result && action != ACTION_RECEIVE && action != ACTION_ATOMIC;
		return;
	}
	if (!record_unfinished(&record->head))
		note_refusal(model, endpoint->endpoint, record);
	if (record->head.result && !record_unfinished(&record->head))
		return;

	struct operation *operation = create(model, endpoint, record);

	keep_open(model, operation);
	races_note_post(operation);
	if (action == ACTION_RECEIVE) {
		await_message(operation);
	} else {
		operation_release(model, model->process->last_transmit);
		model->process->last_transmit = operation_hold(operation);
		route(model, operation);
	}
	NOTIFY(model, posted, operation);
	operation_release(model, operation);
}

static bool fits_entry(const struct operation *operation, const struct queue *queue,
		       const struct completion_record *entry)
{
	if (operation->endpoint->closed != NEVER)
		return false;
	if (record_error(entry->err) == ECANCELED)
		return operation->cancelled;
	if (operation->action != ACTION_RECEIVE)
		return !(entry->flags & (OFI_RMA | OFI_ATOMIC)) ==
			       (operation->action == ACTION_SEND) ||
		       !entry->flags;
	if (entry->flags & (OFI_TAGGED | OFI_MSG) &&
	    operation->tagged != !!(entry->flags & OFI_TAGGED))
		return false;
	return !operation->tagged || !queue->gives_tag || entry->err ||
	       !((operation->tag ^ entry->tag) & ~operation->ignore);
}

static struct operation *choose(const struct list *sharers, const struct queue *queue,
				const struct completion_record *entry)
{
	unsigned left = MAX_CANDIDATES;

	list_each(operation, sharers, struct operation, by_context) {
		if (sharers->count == 1 || !left--)
			break;
		if (fits_entry(operation, queue, entry)) {
			operation->guessed = true;
			return operation;
		}
	}
	return list_first(sharers, struct operation, by_context);
}

static struct operation *find_on_side(const struct process *process, const struct object *queue,
				      enum side side, const struct completion_record *entry)
{
	const struct list *sharers =
		index_find(&process->by_context, context_key(queue, side, entry->context));

	if (!sharers->count && side == SIDE_RECEIVE)
		sharers = index_find(&process->by_context, context_key(NULL, side, entry->context));
	return choose(sharers, queue->queue, entry);
}

/* A provider can complete a transmit and forget its context. */
static struct operation *find_orphaned(const struct process *process, const struct object *queue,
				       const struct completion_record *entry)
{
	unsigned left = MAX_CANDIDATES;

	if (entry->context || entry->err || !(entry->flags & (OFI_SEND | OFI_WRITE)) ||
	    queue->queue->has_silent)
		return NULL;
	list_each(operation, &process->open, struct operation, open) {
		if (!left--)
			break;
		if (operation->completions == queue && operation->injects && operation->signalled)
			return operation;
	}
	return NULL;
}

static struct operation *find_completed(const struct process *process, const struct object *queue,
					const struct completion_record *entry)
{
	bool remote = entry->flags & (OFI_REMOTE_WRITE | OFI_REMOTE_READ);

	if (remote && !entry->context && !queue->grant.device)
		return NULL;
	if (remote || entry->flags & (OFI_RECV | OFI_MULTI_RECV))
		return find_on_side(process, queue, SIDE_RECEIVE, entry);

	struct operation *transmit = find_on_side(process, queue, SIDE_TRANSMIT, entry);

	if (transmit && entry->flags & (OFI_SEND | OFI_WRITE | OFI_READ))
		return transmit;

	struct operation *receive = find_on_side(process, queue, SIDE_RECEIVE, entry);

	/* Without flags, nothing tells whether a message has come. */
	if (transmit && receive) {
		receive->endpoint->endpoint->root->endpoint->mailbox->blind = true;
		transmit->guessed = true;
	}
	return transmit || entry->flags & (OFI_SEND | OFI_WRITE | OFI_READ) ? transmit : receive;
}

bool entry_only_releases(const struct completion_record *entry)
{
	return !entry->err && ofi_only_releases(entry->flags, entry->len, entry->buf);
}

static bool ends(const struct operation *operation, const struct completion_record *entry)
{
	return !operation->multi || entry->flags & OFI_MULTI_RECV ||
	       record_error(entry->err) == ECANCELED;
}

void transfers_complete(struct model *model, const struct completion_record *record)
{
	struct object *queue = object_find(model->process, record->object, KIND_COMPLETIONS);

	arrival_release(model, model->strand->last_arrival);
	model->strand->last_arrival = NULL;
	if (!queue)
		return;

	struct object *qp = pair_of_entry(model->process, record);
	struct operation *operation = qp ? pairs_complete(model, qp, queue, record)
					 : find_completed(model->process, queue, record);

	if (!operation && !queue->grant.device)
		operation = find_orphaned(model->process, queue, record);
	queues_progress(model, queue->queue);
	if (record->err && record_error(record->err) != ECANCELED &&
	    record_error(record->err) != ENOMSG)
		model->process->last_error = model->now;
	/* Its CQ does not name the QP, and the operation does. */
	if (operation && !qp && pair_of(operation->endpoint) && operation->action != ACTION_RECEIVE)
		pairs_complete(model, operation->endpoint, queue, record);
	if (operation && record->err) {
		operation->failed = true;
		operation->excuse = EXCUSE_FAILED;
	}
	if (operation && sum_known(record->source_sum) && !operation->guessed)
		operation->source_changed = record->source_sum != operation->content.sum;
	NOTIFY(model, completed, operation, record);
	if (record->flags & OFI_REMOTE_WRITE && !record->err)
		matching_written(model, operation, queue, record);
	else if (operation && operation->action == ACTION_RECEIVE && !entry_only_releases(record))
		matching_arrive(model, operation, queue, record);
	else if (operation && operation->action == ACTION_READ && !record->err)
		remote_read(model, operation, record);
	if (operation && ends(operation, record))
		transfers_finish(model, operation);
}

void transfers_cancel(struct model *model, const struct control_record *record)
{
	struct object *endpoint = object_find(model->process, record->object, KIND_ENDPOINT);

	for (enum side side = SIDE_TRANSMIT; endpoint && side <= SIDE_RECEIVE; side++) {
		const struct object *queue = endpoint->endpoint->shares_receives
						     ? NULL
						     : endpoint->endpoint->completions[side];

		list_each(operation,
			  index_find(&model->process->by_context,
				     context_key(queue, side, record->context)),
			  struct operation, by_context)
			operation->cancelled = true;
	}
}

void transfers_release(struct model *model, struct process *process)
{
	list_each_safe(operation, &process->open, struct operation, open)
		unlist(model, operation);
	operation_release(model, process->last_transmit);
	for (size_t i = 0; i < RECENT_CONTEXTS; i++)
		operation_release(model, process->finished[i]);
	map_each(slot, &process->silent_reads)
		operation_release(model, slot->value);
	map_free(&process->silent_reads, NULL);
}
