/* Keeps an operation from its post to its end. */
#include "check/model/local/local.h"
#include "check/model/races.h"

#include <sys/param.h>

/* Operations that no completion will ever end are dropped, oldest first, beyond this. */
enum { MAX_UNENDING = 65536, FIRST_TOUCHES = 16, MAX_TOUCHES = 65536 };

/* The ring keeps its history before the time that is still to be judged. */
static bool needs_more_touches(const struct local *local, const struct model *model)
{
	const struct engine *engine = model->engine;

	if (local->touch_count < local->touch_capacity || local->touch_capacity == MAX_TOUCHES)
		return false;
	return local->touch_capacity <= engine->history ||
	       local->touches[(local->touch_count + engine->history) & (local->touch_capacity - 1)]
				       .during.end +
			       model->uncertainty >=
		       engine->joined;
}

static void grow_touches(struct local *local)
{
	size_t count = local->touch_capacity, capacity = MAX(2 * count, FIRST_TOUCHES);
	struct touch *touches = reallocate(NULL, capacity, sizeof(*touches));

	for (size_t i = 0; i < count; i++)
		touches[i] = local->touches[(local->touch_count + i) & (count - 1)];
	free(local->touches);
	local->touches = touches;
	local->touch_count = count;
	local->touch_capacity = capacity;
}

void touch_note(const struct reading *reading, const struct operation *operation, int64_t time)
{
	struct local *local = reading->process->local;

	if (reading->model->engine->request.sample)
		return;
	if (needs_more_touches(local, reading->model))
		grow_touches(local);
	__builtin_prefetch(&local->touches[(local->touch_count + 4) & (local->touch_capacity - 1)],
			   1);
	local->touches[local->touch_count++ & (local->touch_capacity - 1)] =
		(struct touch){operation->lowest,      operation->highest,
			       operation->serial,      {operation->origin.time, time},
			       operation->content.sum, writes_locally(operation)};
}

static bool is_owed(const struct operation *operation)
{
	return operation->action != ACTION_RECEIVE && operation->signalled &&
	       operation->completions;
}

static void unlist(struct worker *worker, struct operation *operation, int64_t now)
{
	if (is_owed(operation))
		operation->completions->queue->owed--;
	if (operation->action == ACTION_RECEIVE) {
		list_unlink(&operation->waiting);
		receive_queue_of(operation->endpoint)->emptied = now;
	}
	list_unlink(&operation->open);
	list_unlink(&operation->counted);
	index_remove(&operation->origin.process->local->by_context, &operation->by_context);
	operation_release(worker, operation);
}

static bool completed_plainly(const struct operation *operation)
{
	return operation->signalled && operation->completed != NEVER && !operation->failed &&
	       !operation->cancelled && !operation->uncertain && !operation->peeks;
}

static void note_lookalikes(const struct reading *reading, struct operation *first,
			    struct operation *second)
{
	struct process *process = reading->process;

	if (!second->context || first->completed <= second->origin.time ||
	    first->completions != second->completions || !completed_plainly(first) ||
	    !completed_plainly(second) ||
	    (first->action == second->action && first->buf == second->buf) ||
	    ++process->lookalikes.count > MAX_LOOKALIKES)
		return;
	operation_release(reading->worker, process->lookalikes.earlier);
	operation_release(reading->worker, process->lookalikes.later);
	process->lookalikes.earlier =
		operation_hold(first->serial < second->serial ? first : second);
	process->lookalikes.later = operation_hold(first->serial < second->serial ? second : first);
	process->lookalikes.serial = process->last_serial;
}

static void remember(const struct reading *reading, struct operation *operation)
{
	struct operation **slot =
		&reading->process->local->finished[hash_mix(operation->context) % RECENT_CONTEXTS];

	if (*slot && (*slot)->context == operation->context)
		note_lookalikes(reading, *slot, operation);
	operation_hold(operation);
	operation_release(reading->worker, *slot);
	*slot = operation;
}

void operation_finish(const struct reading *reading, struct operation *operation, int64_t time,
		      bool by_completion)
{
	bool fetches =
		operation->action == ACTION_READ || call_has(operation->origin.call, TRAIT_FETCHES);

	operation->completed = time;
	if (writes_locally(operation))
		touch_note(reading, operation, time);
	if (operation->action != ACTION_RECEIVE && !operation->failed) {
		if (!operation->guessed && (operation->delivery_complete || fetches))
			operation->landed = time;
		reading_log(reading, (struct line){.kind = LINE_ENDED,
						   .value = by_completion,
						   .operation = operation_hold(operation)});
	}
	remember(reading, operation);

	struct work_queue *queue = work_queue_of(operation->endpoint);
	struct operation *next =
		queue && list_first(&queue->transmits, struct operation, counted) == operation
			? list_item(operation->counted.next, struct operation, counted)
			: NULL;

	if (next)
		next->first_since = time;
	unlist(reading->worker, operation, time);
}

static void owe(struct queue *queue, const struct operation *operation, int64_t whole_until)
{
	queue->owed++;
	if (operation->origin.time < whole_until)
		queue_note_load(queue, queue->owed, operation);
}

void operation_keep_open(const struct reading *reading, struct operation *operation)
{
	struct process *process = reading->process;
	struct queue *counter = operation->counter ? operation->counter->queue : NULL;
	struct work_queue *in_order =
		operation->action == ACTION_RECEIVE ? NULL : work_queue_of(operation->endpoint);

	if (counter) {
		operation->number_on_counter = ++counter->expected;
		counter->counts_others |= operation->multi || operation->peeks;
	}
	/* A work queue never completes what was not signalled, so a stray entry has no excuse. */
	if (!operation->signalled && operation->completions && !in_order) {
		operation->completions->queue->has_silent = true;
		remember(reading, operation);
	}
	if (!operation->signalled && !counter && !in_order && operation->action != ACTION_RECEIVE &&
	    operation->action != ACTION_READ)
		return;
	list_append(&process->open, &operation_hold(operation)->open);
	if (operation->signalled)
		index_add(&process->local->by_context,
			  context_key(operation->completions, side_of(operation->action),
				      operation->context),
			  &operation->by_context);
	if (is_owed(operation))
		owe(operation->completions->queue, operation, reading->model->whole_until);
	if (in_order)
		list_append(&in_order->transmits, &operation->counted);
	else if (!operation->signalled)
		list_append(counter ? &counter->uncounted : &process->local->unending,
			    &operation->counted);
	if (linked(&operation->counted) &&
	    operation->counted.list->count >
		    MAX_UNENDING + operation->endpoint->grant.transmit_depth)
		unlist(reading->worker,
		       list_first(operation->counted.list, struct operation, counted),
		       operation->origin.time);
}

void operations_release(struct worker *worker, struct process *process)
{
	struct local *local = process->local;

	list_each_safe(operation, &process->open, struct operation, open)
		unlist(worker, operation, NEVER);
	operation_release(worker, process->last_transmit);
	operation_release(worker, process->abandoned);
	operation_release(worker, process->vain_peek);
	operation_release(worker, process->lookalikes.earlier);
	operation_release(worker, process->lookalikes.later);
	for (size_t i = 0; i < RECENT_CONTEXTS; i++)
		operation_release(worker, local->finished[i]);
	map_each(slot, &local->silent_reads)
		operation_release(worker, slot->value);
	map_free(&local->silent_reads, NULL);
	index_free(&local->by_context);
}
