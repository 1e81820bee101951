/* A post becomes an operation. */
#include "check/model/local/local.h"
#include "check/model/names.h"

#include <errno.h>
#include <sys/param.h>

static void take_traits(struct operation *operation, const struct post *post)
{
	struct endpoint *endpoint = operation->endpoint->endpoint;
	enum side side = side_of(operation->action);
	enum call call = operation->origin.call;

	operation->tagged = call_has(call, TRAIT_TAGGED);
	operation->has_data = post->has_data;
	operation->multi = post->multi;
	operation->peeks = post->peeks;
	operation->claims = post->claims;
	operation->discards = post->discards;
	operation->solicits = post->solicits;
	operation->injects = post->injects;
	operation->fenced = post->fenced;
	if (post->fenced)
		endpoint->last_fence = operation->serial;
	operation->last_fence = endpoint->last_fence;
	operation->delivery_complete = post->delivery_complete;
	operation->cancelled = post->may_never_start;
	operation->completions = endpoint->shares_receives ? NULL : endpoint->completions[side];
	operation->counter = endpoint->counters[counted_as(operation)];
	endpoint->counts[counted_as(operation)]++;
	operation->signalled = !call_has(call, TRAIT_SILENT) &&
			       (operation->completions || endpoint->shares_receives) &&
			       (!endpoint->selective[side] || post->asks_for_completion);
}

static void take_buffers(struct operation *operation, const struct post_record *record,
			 const struct thread_state *thread)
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
	content_keep_bytes(&operation->content, &thread->details);
}

static struct operation *create(const struct reading *reading, struct object *endpoint,
				const struct post *post)
{
	const struct post_record *record = post->record;
	struct operation *operation = stock_take(&reading->worker->operations);
	struct process *process = reading->process;

	operation->references = 1;
	operation->origin = reading_origin(reading);
	operation->action = call_table[record->head.call].action;
	operation->thread = reading->cursor->thread->id;
	operation->thread_index = reading->cursor->index;
	operation->position = reading->cursor->position;
	operation->serial = ++process->last_serial;
	operation->endpoint = endpoint;
	operation->context = record->context;
	operation->tag = record->tag;
	operation->ignore = record->ignore;
	operation->data = record->data;
	operation->label = record->label;
	operation->key = post->key;
	operation->local_key = post->local_key;
	operation->is_unreturned = record_unfinished(&record->head);
	/* Before the edge, another thread may have read its completion. */
	operation->uncertain = operation->is_unreturned || (record->head.time < process->edge &&
							    process->tape->threads.count > 2);
	/* The completion of one from before the edge may be taken for its own. */
	operation->guessed = process->edge != INT64_MIN && !record->context;
	operation->completed = operation->arrived = NEVER;
	operation->overwritten = operation->landed = NEVER;
	operation->why_unverified = UNVERIFIED_NO_TAPE;
	if (operation->action == ACTION_ATOMIC)
		operation->atomic = atomic_of(record);
	take_traits(operation, post);
	take_buffers(operation, record, reading->thread);
	operation->address =
		post->address ? post->address
			      : names_lookup(endpoint, post->peer, &operation->receive_context);
	return operation;
}

static void await_message(struct operation *receive)
{
	struct object *endpoint = receive->endpoint;
	struct receive_queue *receive_queue = receive_queue_of(endpoint);

	receive->receive_context = endpoint->endpoint->receive_context;
	if (!endpoint->grant.directed || endpoint->grant.connected)
		receive->address = NULL;
	/* A claim pairs by its context, whatever tag it names. */
	if (receive->claims && !receive->peeks) {
		receive->ignore = UINT64_MAX;
		receive->address = NULL;
	}
	receive->after_none = !receive_queue->receives.count;
	receive->none_since = receive_queue->emptied;
	if (!receive->signalled)
		receive_queue->blind_since = MIN(receive_queue->blind_since, receive->origin.time);
	else if (!receive->peeks)
		list_append(&receive_queue->receives, &receive->waiting);
	receive_queue->most_posted = MAX(receive_queue->most_posted, receive_queue->receives.count);
}

static void depart(const struct reading *reading, struct operation *operation)
{
	struct process *process = reading->process;
	struct work_queue *queue = work_queue_of(operation->endpoint);

	if (operation->action == ACTION_SEND || operation->action == ACTION_WRITE) {
		touch_note(reading, operation, operation->origin.time);
		source_follow_post(reading, operation);
	} else if (queue && !queue->first_read) {
		queue->first_read = operation->origin.time;
	}
	if (queue) {
		queue->unsignalled = operation->signalled ? 0 : queue->unsignalled + 1;
		queue->solicits |= operation->solicits;
		operation->first_since =
			queue->transmits.count == 1 ? operation->origin.time : NEVER;
	}
	if (!operation->uncertain)
		reading_succeeds(reading);
	if (operation->action == ACTION_READ && !operation->signalled &&
	    reading->model->of_replay) {
		struct map *reads = &process->local->silent_reads;

		operation_release(reading->worker, map_remove(reads, operation->buf));
		map_put(reads, operation->buf, operation_hold(operation));
	}
	if (!process->first_inject && call_has(operation->origin.call, TRAIT_SILENT))
		process->first_inject = operation->origin.time;
	wait_break_off(reading);
	process->answers |= !process->last_transmit && process->has_received;
	operation_release(reading->worker, process->last_transmit);
	process->last_transmit = operation_hold(operation);
	reading_log(reading,
		    (struct line){.kind = LINE_POSTED, .operation = operation_hold(operation)});
}

static uint64_t count_held(const struct endpoint *endpoint, enum side side)
{
	if (side == SIDE_RECEIVE)
		return endpoint->receive_queue->receives.count;
	return endpoint->work_queue ? endpoint->work_queue->transmits.count : 0;
}

static void note_acceptance(struct refusal *refusal, const struct post_record *record)
{
	if (!refusal->abandoned || record->head.call != refusal->first.call ||
	    record->len != refusal->target.len)
		return;
	refusal->abandoned = record->context != refusal->post.context;
	/* Some programs number their tries. */
	refusal->may_retry |= !refusal->abandoned || record->buf == refusal->post.buf;
}

static void note_refusal(const struct reading *reading, struct endpoint *endpoint,
			 const struct post *post)
{
	const struct record *record = reading->record;
	enum side side = side_of(call_table[record->call].action);
	struct refusal *refusal = &endpoint->refusal[side];

	if (record->result == -ECANCELED)
		return;
	if (!record_refused(record)) {
		refusal->count = 0;
		if (!record->result)
			note_acceptance(refusal, post->record);
		return;
	}
	if (!refusal->count)
		*refusal = (struct refusal){
			.first = reading_origin(reading),
			.thread = reading->cursor->thread->id,
			.thread_index = reading->cursor->index,
			.position = reading->cursor->position,
			.peer = post->peer,
			.target = {post->record->addr, post->record->len, post->record->key},
			.held = count_held(endpoint, side),
			.unsignalled = side == SIDE_TRANSMIT && endpoint->work_queue
					       ? endpoint->work_queue->unsignalled
					       : 0,
			.post = {post->record->context, post->record->buf, post->companions + 1},
			.abandoned = true,
			.may_retry = refusal->may_retry};
	refusal->count += record->repeats + 1;
	refusal->last = record->time + record->span;
}

/* An earlier operation in its queues that still has the same context, or NULL. */
static struct operation *find_sharer(const struct operation *operation)
{
	const struct endpoint *endpoint = operation->endpoint->endpoint;

	for (enum side side = SIDE_TRANSMIT; side <= SIDE_RECEIVE; side++) {
		const struct object *queue =
			endpoint->shares_receives ? NULL : endpoint->completions[side];
		struct operation *other =
			list_first(index_find(&operation->origin.process->local->by_context,
					      context_key(queue, side, operation->context)),
				   struct operation, by_context);

		if (other && other != operation && other->endpoint->closed == NEVER &&
		    !other->cancelled && !other->uncertain)
			return other;
	}
	return NULL;
}

static void tell_of(const struct reading *reading, struct operation *operation)
{
	struct operation *sharer = operation->endpoint->grant.owns_contexts &&
						   operation->signalled && operation->context
					   ? find_sharer(operation)
					   : NULL;
	struct notice *notice =
		reading_notice(reading, NOTICE_CONTEXT_SHARED, sharer ? EVERYBODY : 0, operation);

	if (notice)
		notice->other = operation_hold(sharer);
	operation->followers = notices_followers(reading->model->engine, operation);
	reading_notice(reading, NOTICE_POSTED, operation->followers, operation);
}

static void count_unfollowed(const struct reading *reading)
{
	enum action action = call_table[reading->record->call].action;

	reading->worker->tally.unverified[UNVERIFIED_NO_TAPE] +=
		!reading->record->result && action != ACTION_RECEIVE && action != ACTION_ATOMIC;
}

/* Its endpoint was opened before a fork, or in a part of the tape that is lost. */
static void lose_post(const struct reading *reading)
{
	count_unfollowed(reading);
	reading_is_opaque(reading);
	reading->process->local->whole_until =
		MIN(reading->process->local->whole_until, reading->record->time);
}

void follow_post(const struct reading *reading, const struct post *post)
{
	const struct record *record = reading->record;
	struct process *process = reading->process;
	struct object *endpoint = object_find(process, post->record->object, KIND_ENDPOINT);

	reading->worker->tally.operations += !record->result;
	process->tried_to_post = true;
	if (!endpoint) {
		lose_post(reading);
		return;
	}
	if (endpoint->is_bypassed) {
		count_unfollowed(reading);
		return;
	}
	if (!record_unfinished(record))
		note_refusal(reading, endpoint->endpoint, post);
	if (record->result && !record_unfinished(record))
		return;

	struct operation *operation = create(reading, endpoint, post);

	process->local->transfers++;
	process->local->last_transfer = record->time;
	operation_keep_open(reading, operation);
	if (operation->action == ACTION_RECEIVE)
		await_message(operation);
	else
		depart(reading, operation);
	if (post->record->ticket &&
	    (operation->action == ACTION_READ || operation->action == ACTION_WRITE))
		range_expect(reading, operation, post->record->ticket);
	else if (operation->label && call_has(record->call, TRAIT_FETCHES))
		range_expect(reading, operation, operation->label);
	tell_of(reading, operation);
	operation_release(reading->worker, operation);
}

static void cancel(const struct reading *reading, struct operation *operation)
{
	struct process *process = reading->process;

	operation->cancelled = true;
	if (wait_break_off(reading) && operation->action == ACTION_RECEIVE) {
		operation_hold(operation);
		operation_release(reading->worker, process->abandoned);
		process->abandoned = operation;
	}
}

void follow_cancel(const struct reading *reading, uint64_t id, uint64_t context)
{
	struct object *endpoint = object_find(reading->process, id, KIND_ENDPOINT);

	for (enum side side = SIDE_TRANSMIT; endpoint && side <= SIDE_RECEIVE; side++) {
		const struct object *queue = endpoint->endpoint->shares_receives
						     ? NULL
						     : endpoint->endpoint->completions[side];

		list_each(operation,
			  index_find(&reading->process->local->by_context,
				     context_key(queue, side, context)),
			  struct operation, by_context)
			cancel(reading, operation);
	}
}
