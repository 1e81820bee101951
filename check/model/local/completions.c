/* A completion ends an operation, and may bring a message. */
#include "check/model/local/local.h"
#include "check/model/names.h"

#include <sys/param.h>

static struct arrival *start_arrival(const struct reading *reading, struct object *queue,
				     const struct object *taker, const struct completion *entry)
{
	struct arrival *arrival = stock_take(&reading->worker->arrivals);

	arrival->references = 2;
	arrival->origin = reading_origin(reading);
	arrival->place = (struct place){reading->cursor->index, reading->cursor->position};
	arrival->completions = queue;
	arrival->len = entry->len;
	arrival->tag = entry->record->tag;
	arrival->data = entry->record->data;
	arrival->taker = taker;
	arrival->polled_until = polled_last(&queue->queue->polls);
	arrival->sender_number = taker ? entry->sender_number : 0;
	reading_log(reading, (struct line){.kind = LINE_ARRIVED, .arrival = arrival});
	return reading->thread->last_arrival = arrival;
}

static bool takes_a_message(const struct operation *receive, const struct completion *entry)
{
	struct receive_queue *receive_queue = receive_queue_of(receive->endpoint);

	if (entry->failure == FAILURE_TRUNCATED)
		return true;
	if (entry->failure) {
		/* A failure is no routine record, so the other half stands still. */
		if (entry->failure != FAILURE_CANCELLED && entry->failure != FAILURE_NO_MESSAGE)
			receive_queue->lost_track = true;
		return false;
	}
	receive_queue->claimed += receive->peeks && receive->claims && !receive->discards;
	receive_queue->claimed -= !receive->peeks && receive->claims && receive_queue->claimed;
	return !entry->only_releases && (!receive->peeks || receive->discards);
}

static void take_message(const struct reading *reading, struct arrival *arrival,
			 struct operation *receive, const struct completion *entry)
{
	const struct completion_record *record = entry->record;
	const struct queue *queue = arrival->completions->queue;
	uint64_t receive_context;

	reading->process->has_received = true;
	arrival->receive = operation_hold(receive);
	arrival->open_receives = receive_queue_of(receive->endpoint)->receives.count;
	arrival->buf = receive->multi ? record->buf : receive->buf;
	arrival->consumed_only = entry->failure || receive->discards;
	arrival->knows_length = queue->gives_length && !arrival->consumed_only;
	arrival->knows_data = queue->gives_data && !arrival->consumed_only;
	arrival->denies_data =
		arrival->knows_data && !entry->has_data && receive->endpoint->grant.data_mask;
	arrival->knows_tag = queue->gives_tag && !arrival->consumed_only;
	if (!receive->endpoint->grant.connected)
		arrival->source = names_lookup(receive->endpoint, entry->peer, &receive_context);
	arrival->content.len = record->summed;
	content_set(&arrival->content, record->sum, record_bytes(record, record->blocks));
	content_keep_bytes(&arrival->content, &reading->thread->details);
}

static void take_read(const struct reading *reading, struct operation *read,
		      const struct completion_record *record)
{
	if (read->brought)
		return;
	read->brought =
		later_sum_of(read, &record->head, record->summed, record->sum, record->blocks);
	reading_log(reading,
		    (struct line){.kind = LINE_BROUGHT, .operation = operation_hold(read)});
}

static struct operation *ended_before(const struct process *process, uint64_t context)
{
	struct operation *operation = process->local->finished[hash_mix(context) % RECENT_CONTEXTS];

	return operation && operation->context == context ? operation : NULL;
}

static void tell_of(const struct reading *reading, struct operation *operation,
		    const struct completion *entry)
{
	bool is_odd = entry->failure ||
		      (operation ? operation->context != entry->context || operation->source_changed
				 : !entry->of_peers_write);
	uint32_t followers =
		operation ? operation->followers : reading->model->engine->all_following;
	struct notice *notice = reading_notice(reading, NOTICE_COMPLETED,
					       is_odd ? EVERYBODY : followers, operation);

	if (!notice)
		return;
	notice->completion = *entry;
	notice->completion.queue_has_silent =
		queue_find(reading->process, entry->queue)->has_silent;
	if (!reading->process->local->next_is_rare)
		notice->completion.record = NULL;
	if (!operation)
		notice->completion.ended_before = notice->other =
			operation_hold(ended_before(reading->process, entry->context));
}

static void note_outcome(struct process *process, struct operation *operation,
			 const struct completion *entry)
{
	const struct completion_record *record = entry->record;

	if (entry->failure && entry->failure != FAILURE_CANCELLED &&
	    entry->failure != FAILURE_NO_MESSAGE)
		process->last_error = record->head.time;
	if (!operation)
		return;
	if (entry->failure) {
		operation->failed = true;
		operation->why_unverified = UNVERIFIED_FAILED;
	}
	source_follow_completion(operation, record);
}

/* That is one more poll in vain, and no progress. */
static void note_vain_peek(const struct reading *reading, struct queue *queue,
			   struct operation *peek)
{
	struct process *process = reading->process;

	queue->error_waits_since = NEVER;
	if (!peeks_in_vain(process))
		process->peeking_since = MAX(peek->origin.time, process->last_progress);
	process->peeked_until = reading->record->time;
	operation_release(reading->worker, process->vain_peek);
	process->vain_peek = operation_hold(peek);
}

static void forget_last_arrival(const struct reading *reading)
{
	struct arrival *arrival = reading->thread->last_arrival;

	if (arrival && arrival->references == 1)
		vector_push(&reading->worker->foreign_arrivals, arrival);
	else
		arrival_release(reading->worker, arrival);
	reading->thread->last_arrival = NULL;
}

/* It waited as long as its endpoint lived, whether or not the program reads this entry. */
static bool is_swept_by_close(const struct operation *operation, const struct completion *entry)
{
	return operation && entry->failure == FAILURE_CANCELLED &&
	       operation->action == ACTION_RECEIVE && !operation->cancelled &&
	       operation->endpoint->closed != NEVER && !work_queue_of(operation->endpoint);
}

void follow_completion(const struct reading *reading, const struct completion *entry)
{
	struct process *process = reading->process;
	struct object *queue = object_find(process, entry->queue, KIND_COMPLETIONS);
	struct object *taker = entry->endpoint ? map_get(&process->objects, entry->endpoint) : NULL;
	int64_t now = reading->record->time;

	forget_last_arrival(reading);
	if (!queue)
		return;
	taker = work_queue_of(taker) ? taker : NULL;

	struct operation *operation = completion_owner(reading, queue, taker, entry);

	process->local->transfers++;
	process->local->last_transfer = now;
	if (operation && operation->peeks && entry->failure == FAILURE_NO_MESSAGE)
		note_vain_peek(reading, queue->queue, operation);
	else
		queue_progress(process, queue->queue, now);
	if (entry->empties_queue)
		queue->queue->seen_empty = now;
	if (!entry->failure)
		reading_succeeds(reading);
	if (is_swept_by_close(operation, entry)) {
		tell_of(reading, operation, entry);
		return;
	}
	note_outcome(process, operation, entry);
	tell_of(reading, operation, entry);
	if (entry->of_peers_write && !entry->failure) {
		if (queue->queue->gives_data && entry->has_data)
			start_arrival(reading, queue, taker, entry)->slot =
				operation_hold(operation);
	} else if (operation && operation->action == ACTION_RECEIVE) {
		if (takes_a_message(operation, entry))
			take_message(reading, start_arrival(reading, queue, taker, entry),
				     operation, entry);
	} else if (operation && operation->action == ACTION_READ && !entry->failure) {
		take_read(reading, operation, entry->record);
	}
	if (operation &&
	    (!operation->multi || entry->releases || entry->failure == FAILURE_CANCELLED))
		operation_finish(reading, operation, now, true);
}
