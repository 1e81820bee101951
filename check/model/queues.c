#include "check/model/queues.h"

#include "check/model/transfers.h"
#include "format/ofi.h"

#include <sys/param.h>

static void attend(struct queue *queue, struct origin origin, int64_t end)
{
	attention_add(&queue->attention, origin.time, end);
	queue->last_poll = origin;
	vector_each(member, &queue->members) {
		attention_add(&(*member)->queue->attention, origin.time, end);
		(*member)->queue->last_poll = origin;
	}
}

void queues_progress(struct model *model, struct queue *queue)
{
	model->process->last_progress = model->now;
	if (!queue)
		return;

	struct spell quiet = {queue->last_progress, model->now};

	if (quiet.end - quiet.start >= WAITING &&
	    attention_within(&queue->attention, quiet) >= WAITING)
		queue->long_wait = quiet;
	queue->last_progress = model->now;
	queue->error_waits_since = NEVER;
}

static void count_up(struct model *model, struct queue *counter, uint64_t *field, uint64_t value)
{
	if (counter->lacks_base && field == &counter->value)
		counter->expected += value;
	counter->lacks_base &= field != &counter->value;
	if (value == *field)
		return;
	*field = value;
	queues_progress(model, counter);
	if (counter->counts_others || counter->value + counter->errors != counter->expected)
		return;
	list_each_safe(operation, &counter->uncounted, struct operation, counted) {
		operation->failed = counter->errors;
		transfers_finish(model, operation);
	}
}

void queues_poll(struct model *model, const struct poll_record *record)
{
	struct queue *queue = queue_find(model->process, record->object);
	const struct record *head = &record->head;

	if (!queue)
		return;
	if (record_unfinished(head)) {
		model->strand->blocked_on = map_get(&model->process->objects, record->object);
		return;
	}
	attend(queue, model_origin(model, head), head->time + head->span);
	if (head->result == -OFI_EAVAIL && head->call != CALL_CNTR_WAIT)
		queue->error_waits_since = MIN(queue->error_waits_since, head->time);
	if (head->call == CALL_IBV_GET_CQ_EVENT && !head->result)
		queue->last_progress = head->time + head->span;
	if (head->call == CALL_CNTR_READ)
		count_up(model, queue, &queue->value, record->value);
	if (head->call == CALL_CNTR_READERR)
		count_up(model, queue, &queue->errors, record->value);
	if (head->call == CALL_CNTR_WAIT && !head->result) {
		model->now += head->span;
		count_up(model, queue, &queue->value, MAX(queue->value, record->value));
		model->now -= head->span;
	}
}

void queues_change_counter(struct model *model, const struct control_record *record)
{
	struct object *object = object_find(model->process, record->object, KIND_COUNTER);
	enum call call = record->head.call;

	if (!object)
		return;

	struct queue *counter = object->queue;
	uint64_t *field =
		call == CALL_CNTR_ADD || call == CALL_CNTR_SET ? &counter->value : &counter->errors;
	bool sets = call == CALL_CNTR_SET || call == CALL_CNTR_SETERR;

	/* Setting it while operations are in flight loses an unknown number of them. */
	counter->counts_others |= sets && counter->value + counter->errors != counter->expected;
	counter->expected += sets ? record->value - *field : record->value;
	*field = sets ? record->value : *field + record->value;
}

void queues_finish(struct model *model)
{
	for (struct strand *strand = model->strands; strand < model->strands + model->strand_count;
	     strand++)
		if (strand->blocked_on && strand->blocked.process)
			attend(strand->blocked_on->queue, strand->blocked,
			       strand->blocked.process->end);
}

int64_t queue_waited(const struct queue *queue, int64_t since)
{
	struct spell earlier = {MAX(since, queue->long_wait.start), queue->long_wait.end};
	struct spell last = {MAX(since, queue->last_progress), NEVER};

	return MAX(attention_within(&queue->attention, earlier),
		   attention_within(&queue->attention, last));
}

int64_t endpoint_attended(const struct object *endpoint, const struct attention *also,
			  struct spell period)
{
	int64_t longest = 0;

	for (unsigned i = 0; i < endpoint->endpoint->watcher_count; i++) {
		const struct attention *own = &endpoint->endpoint->watchers[i]->queue->attention;

		longest = MAX(longest, also ? attention_shared(own, also, period)
					    : attention_within(own, period));
	}
	return longest;
}
