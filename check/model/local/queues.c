/* Polling and counting. */
#include "check/model/local/local.h"

#include <sys/param.h>

static void note_poll(struct queue *queue, struct origin origin, int64_t end, bool takes_nothing)
{
	int64_t *seen = takes_nothing ? &queue->driven_until : &queue->seen_empty;

	end = MIN(end, origin.process->told_to_stop);
	if (origin.time > end)
		return;
	poll_history_add(&queue->polls, origin.time, end);
	queue->last_poll = origin;
	*seen = MAX(*seen, end);
	vector_each(member, &queue->members) {
		if ((*member)->queue->arming == UNARMED)
			continue;
		poll_history_add(&(*member)->queue->polls, origin.time, end);
		(*member)->queue->last_poll = origin;
	}
}

void queue_progress(struct process *process, struct queue *queue, int64_t now)
{
	int64_t before = process->last_progress;

	if (queue)
		queue->error_waits_since = NEVER;
	if (now >= process->told_to_stop)
		return;
	process->last_progress = now;
	if (!queue)
		return;
	if (now - before >= WAITING / 2 && before >= process->broken_wait.end)
		process->longest_wait =
			MAX(process->longest_wait,
			    polled_within(&queue->polls, (struct period){before, now}));

	struct period quiet = {queue->last_progress, now};

	if (quiet.end - quiet.start >= WAITING && polled_within(&queue->polls, quiet) >= WAITING)
		queue->long_wait = quiet;
	queue->last_progress = now;
}

/* Only the first post or cancel after a poll can end a wait. */
bool wait_break_off(const struct reading *reading)
{
	struct process *process = reading->process;
	struct period quiet = {MAX(process->last_progress, process->broken_wait.end),
			       reading->record->time};

	if (quiet.end - quiet.start < WAITING ||
	    call_table[process->last_call.call].action != ACTION_POLL)
		return false;
	process->broken_wait = quiet;
	return true;
}

void follow_progress(const struct reading *reading, uint64_t queue)
{
	queue_progress(reading->process, queue_find(reading->process, queue),
		       reading->record->time);
}

static void count_up(const struct reading *reading, struct queue *counter, uint64_t *field,
		     uint64_t value, int64_t now)
{
	if (counter->lacks_base && field == &counter->value)
		counter->expected += value;
	counter->lacks_base &= field != &counter->value;
	if (value == *field)
		return;
	*field = value;
	queue_progress(reading->process, counter, now);
	if (counter->counts_others || counter->value + counter->errors != counter->expected)
		return;
	list_each_safe(operation, &counter->uncounted, struct operation, counted) {
		operation->failed = counter->errors;
		operation_finish(reading, operation, now, false);
	}
}

void follow_poll(const struct reading *reading, const struct poll *poll)
{
	struct object *object = map_get(&reading->process->objects, poll->queue);
	const struct record *record = reading->record;
	int64_t end = record->time + record->span;

	if (!object || !is_queue(object->kind))
		return;
	if (poll->shows == SHOWS_MISS && poll->value != object->queue->awaited)
		object->queue->awaited_since = record->time;
	if (poll->shows == SHOWS_MISS || poll->shows == SHOWS_THRESHOLD)
		object->queue->awaited = poll->shows == SHOWS_MISS ? poll->value : 0;
	if (record_unfinished(record)) {
		reading->thread->blocked_poll = reading_origin(reading);
		reading->thread->blocked_on = object;
		return;
	}

	struct queue *queue = object->queue;

	note_poll(queue, reading_origin(reading), end, poll->takes_nothing);
	if (poll->error_waits)
		queue->error_waits_since = MIN(queue->error_waits_since, record->time);
	if (poll->was_woken)
		queue->last_progress = end;
	if (poll->shows == SHOWS_VALUE)
		queue->last_read = end;
	if (poll->shows == SHOWS_VALUE)
		count_up(reading, queue, &queue->value, poll->value, record->time);
	else if (poll->shows == SHOWS_ERRORS)
		count_up(reading, queue, &queue->errors, poll->value, record->time);
	else if (poll->shows == SHOWS_THRESHOLD)
		count_up(reading, queue, &queue->value, MAX(queue->value, poll->value), end);
}

void follow_counter_change(const struct reading *reading, const struct counter_change *change)
{
	struct object *object = object_find(reading->process, change->counter, KIND_COUNTER);

	if (!object)
		return;

	struct queue *counter = object->queue;
	uint64_t *field = change->of_errors ? &counter->errors : &counter->value;

	/* Setting it while operations are in flight loses an unknown number of them. */
	counter->counts_others |=
		change->sets && counter->value + counter->errors != counter->expected;
	counter->expected += change->sets ? change->value - *field : change->value;
	*field = change->sets ? change->value : *field + change->value;
}

/* One that peeks again and again may be cut off between a poll and the reading of its answer. */
static void forget_answer_to_peek(const struct process *process)
{
	struct object *queue = peeks_in_vain(process) ? process->vain_peek->completions : NULL;

	if (queue && queue->queue->error_waits_since > process->busy_until - WAITING)
		queue->queue->error_waits_since = NEVER;
}

void queues_finish(struct model *model)
{
	for (size_t i = 0; i < model_size(model); i++)
		forget_answer_to_peek(&model->processes[i]);
	for (struct thread_state *thread = model->threads;
	     thread < model->threads + model->thread_count; thread++)
		if (thread->blocked_on)
			note_poll(thread->blocked_on->queue, thread->blocked_poll,
				  thread->blocked_poll.process->end, false);
}
