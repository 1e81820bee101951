/* What only the end of a run shows: what never happened, and which call ended a process. */
#include "check/model/names.h"
#include "replay/script/builder.h"

#include <sys/param.h>

static bool is_in_stall(const struct report *report, const struct process *process, int64_t time)
{
	vector_each(finding, &report->findings)
		vector_each(mention, &(*finding)->mentions)
			if ((*finding)->kind == FINDING_STALL &&
			    mention->process == process->index && mention->time == time)
				return true;
	return false;
}

static void note_refusal(struct builder *builder, const struct object *endpoint,
			 const struct refusal *refusal)
{
	struct record_place place = {id_of(endpoint).process, refusal->thread, refusal->position};
	enum action action = call_table[refusal->first.call].action;
	const struct object *target = endpoint->endpoint->root->endpoint->peer;
	uint64_t lane;

	note_add(builder, (struct note){place, .kind = NOTE_NEVER_ACCEPTED});
	if (!target)
		target = address_owner(names_lookup(endpoint, refusal->peer, &lane),
				       refusal->first.time);
	if (target && action != ACTION_SEND && action != ACTION_RECEIVE)
		target_add(builder, (struct note){place, .kind = NOTE_TARGET}, target,
			   refusal->target);
}

static void note_undelivered(struct builder *builder, const struct object *endpoint)
{
	const struct receive_queue *receive_queue = receive_queue_of(endpoint);
	struct undelivered undelivered = {id_of(endpoint).process,
					  id_of(endpoint->endpoint->completions[SIDE_RECEIVE]).id,
					  receive_queue->receives.count};

	list_each(send, &receive_queue->sends, struct operation, waiting)
		if (send->target == endpoint && !send->failed)
			note_add(builder, (struct note){place_of(send), NOTE_UNDELIVERED,
							.undelivered = undelivered});
}

static void note_endpoints(struct builder *builder, const struct process *process)
{
	map_each(slot, &process->objects) {
		const struct object *object = slot->value;

		if (object->kind != KIND_ENDPOINT)
			continue;
		note_undelivered(builder, object);
		for (enum side side = SIDE_TRANSMIT; side <= SIDE_RECEIVE; side++)
			if (object->endpoint->refusal[side].count)
				note_refusal(builder, object, &object->endpoint->refusal[side]);
	}
}

static void note_missing(struct builder *builder, const struct operation *operation,
			 const struct object *queue)
{
	if (queue)
		note_add(builder, (struct note){place_of(operation), NOTE_MISSING,
						.missing_from = queue->id});
}

/* A program can stall because it waits for a completion that it did not ask for. */
static bool was_awaited_in_vain(const struct report *report, const struct operation *last)
{
	const struct process *process = last->origin.process;

	return !last->signalled && !last->counter && process->failed &&
	       (last->action != ACTION_SEND || last->arrived != NEVER) &&
	       is_in_stall(report, process, last->origin.time) &&
	       is_in_stall(report, process, MAX(last->origin.time, process->last_progress));
}

static void note_open_operations(struct builder *builder, const struct process *process)
{
	const struct operation *last = process->last_transmit;

	list_each(operation, &process->open, struct operation, open)
		note_missing(builder, operation,
			     operation->signalled ? operation->completions : operation->counter);
	if (last && was_awaited_in_vain(builder->report, last))
		note_missing(builder, last, last->completions);
}

/* A replay registers only what peers touch, so a fatal registration must ask for all the rest. */
static uint64_t registered_at(const struct process *process, int64_t time)
{
	uint64_t bytes = 0;

	map_each(slot, &process->objects) {
		const struct object *object = slot->value;

		if (object->kind == KIND_REGION && object->region->len != UINT64_MAX &&
		    object_alive(object, time))
			bytes += object->region->len;
	}
	return bytes;
}

static void note_fatal_call(struct builder *builder, const struct fatal_call *fatal)
{
	struct record_place place = {(uint32_t)fatal->process, fatal->thread, fatal->position};
	uint64_t registered =
		registered_at(&builder->model->processes[fatal->process], fatal->time);

	reach_extend(&builder->processes[fatal->process], fatal->call, REACH_ENDPOINTS);
	note_add(builder, (struct note){place, NOTE_FATAL, .registered_before = registered});
}

void ending_add(struct builder *builder)
{
	for (size_t i = 0; i < builder->count; i++) {
		const struct process *process = &builder->model->processes[i];

		note_endpoints(builder, process);
		note_open_operations(builder, process);
	}
	vector_each(fatal, &builder->report->fatal_calls)
		note_fatal_call(builder, fatal);
}
