/* What only the end of a run shows: what never happened, and which call ended a process. */
#include "check/model/names.h"
#include "check/rules/waits/search.h"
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

static bool stalls_without_fault(const struct report *report, const struct process *process)
{
	vector_each(finding, &report->findings)
		if (((*finding)->cause == CAUSE_NO_COMPLETION ||
		     (*finding)->cause == CAUSE_NOT_DELIVERED) &&
		    (*finding)->calls[AS_TRANSMIT].process == process->index)
			return true;
	return false;
}

/* A send that nobody takes may stay open for ever, and a program can know that. */
static bool is_owed(const struct operation *operation)
{
	return operation->signalled && operation->target && !operation->cancelled &&
	       (operation->action != ACTION_SEND || operation->arrived != NEVER ||
		has_receive_for(operation));
}

static void note_owed(struct builder *builder, const struct process *process)
{
	list_each(operation, &process->open, struct operation, open) {
		if (is_owed(operation)) {
			note_add(builder, (struct note){place_of(operation), .kind = NOTE_OWED});
			script_of(builder, process)->head.owed++;
		}
	}
}

static void note_open_operations(struct builder *builder, const struct process *process)
{
	const struct operation *last = process->last_transmit;

	list_each(operation, &process->open, struct operation, open)
		note_missing(builder, operation,
			     operation->signalled ? operation->completions : operation->counter);
	if (last && was_awaited_in_vain(builder->report, last))
		note_missing(builder, last, last->completions);
	if (stalls_without_fault(builder->report, process))
		note_owed(builder, process);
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
	struct process_script *process = &builder->processes[fatal->process];

	if (process->last_failure.call == fatal->call) {
		process->head.fatal_call = fatal->call;
		process->head.fatal_result = process->last_error;
	}
	reach_extend(process, fatal->call, REACH_ENDPOINTS);
	note_add(builder, (struct note){place, NOTE_FATAL, .registered_before = registered});
}

/* The region that the call was made on, or that had the key which it asked for. */
static const struct object *region_concerned(const struct process *process,
					     const struct record *record)
{
	enum action action = call_table[record->call].action;

	if (action == ACTION_REGISTER)
		return region_with_key(process, as_region(record)->requested_key, record->time);
	return action == ACTION_BIND || action == ACTION_CLOSE || action == ACTION_CONTROL
		       ? object_find(process, as_control(record)->object, KIND_REGION)
		       : NULL;
}

void ending_follow(struct builder *builder, struct mark *mark, const struct record *record)
{
	const struct process *process = builder->model->process;
	struct process_script *script = script_of(builder, process);
	bool crashed = tape_crashed(process->tape);
	bool stuck = record_unfinished(record) && process->killed && !crashed &&
		     !call_has(record->call, TRAIT_BLOCKS) &&
		     process->end - record->time >= WAITING;

	script->head.stuck |= stuck;
	/* A replay asks its own questions, unless one of the program's was its end. */
	if (!mark->is_step && record_unfinished(record) && (stuck || crashed)) {
		mark->is_step = true;
		mark->kind = STEP_CALL;
	}
	if (!mark->is_step || mark->kind != STEP_CALL)
		return;
	region_keep(builder, region_concerned(process, record));
	if (record_unfinished(record)) {
		reach_extend(script, record->call, REACH_ENDPOINTS);
		note_add(builder, (struct note){place_at_hand(builder), .kind = NOTE_FATAL});
	} else {
		struct record_place place = place_at_hand(builder);

		script->last_failure = (struct fatal_call){
			process->index, record->call, record->time, place.thread, place.position};
		script->last_error = record->result;
	}
}

/* As for a connection that is refused at once. */
static bool is_subject(const struct report *report, const struct fatal_call *failure)
{
	vector_each(finding, &report->findings) {
		const struct role_call *call = &(*finding)->calls[AS_SETUP];

		if ((*finding)->kind == FINDING_SETUP_FAILURE && call->present &&
		    call->process == failure->process && call->time == failure->time)
			return true;
	}
	return false;
}

static void note_invalid_post(struct builder *builder, const struct finding *finding)
{
	const struct role_call *call =
		&finding->calls[finding->calls[AS_TRANSMIT].present ? AS_TRANSMIT : AS_RECEIVE];
	const struct process_script *process = &builder->processes[call->process];

	if (call->present && finding->severity == SEVERITY_ERROR &&
	    (finding->cause == CAUSE_POSTED_TOO_EARLY ||
	     finding->cause == CAUSE_REQUEST_TOO_LARGE) &&
	    call->time == process->invalid_post_time)
		note_add(builder,
			 (struct note){process->invalid_post, .kind = NOTE_NEVER_ACCEPTED});
}

void ending_add(struct builder *builder)
{
	for (size_t i = 0; i < builder->count; i++) {
		const struct process *process = &builder->model->processes[i];

		note_endpoints(builder, process);
		note_open_operations(builder, process);
		if (builder->processes[i].last_error &&
		    is_subject(builder->report, &builder->processes[i].last_failure))
			note_fatal_call(builder, &builder->processes[i].last_failure);
	}
	vector_each(finding, &builder->report->findings)
		note_invalid_post(builder, *finding);
	vector_each(fatal, &builder->report->fatal_calls)
		note_fatal_call(builder, fatal);
}
