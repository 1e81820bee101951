/* Reads a process's records, and takes those that belong to no API. */
#include "check/model/local/local.h"

#include <sys/param.h>

struct origin reading_origin(const struct reading *reading)
{
	const struct record *record = reading->record;

	return (struct origin){reading->process, record->call, record->site, record->time};
}

const char *reading_intern(const struct reading *reading, struct bytes text)
{
	struct engine *engine = reading->model->engine;
	uint64_t key = hash_bytes(text.data, text.size);

	pthread_mutex_lock(&engine->mutex);
	if (!map_get(&engine->texts, key))
		map_put(&engine->texts, key, text_copy(text.data, text.size));

	const char *kept = map_get(&engine->texts, key);

	pthread_mutex_unlock(&engine->mutex);
	return kept;
}

void follow_bypass(const struct reading *reading)
{
	struct process *process = reading->process;
	int64_t now = reading->record->time;

	reading_is_opaque(reading);
	process->bypassed = MIN(process->bypassed, now);
	process->whole_until = MIN(process->whole_until, now);
	reading->model->whole_until = MIN(reading->model->whole_until, now);
}

static void follow_look(const struct reading *reading, const struct look_record *record)
{
	struct object *region = object_find(reading->process, record->object, KIND_REGION);

	if (!region)
		return;

	struct look *look = NEW(struct look);

	*look = (struct look){object_hold(region),
			      arrival_hold(record->round ? NULL : reading->thread->last_arrival),
			      record->position, record->head.time,
			      .content = {.addr = record->addr, .len = record->len}};
	content_set(&look->content, SUM_FIRST, record_bytes(record, record->blocks));
	reading_log(reading, (struct line){.kind = LINE_LOOKED, .look = look});
}

static void follow_inspection(const struct reading *reading, const struct inspection_record *record)
{
	if (record->purpose == PURPOSE_FETCHED) {
		range_follow_fetch(reading, record);
		return;
	}
	if (record->purpose != PURPOSE_READ) {
		reading_log(reading,
			    (struct line){.kind = LINE_INSPECTED,
					  .inspection = duplicate(record, sizeof(*record))});
		return;
	}

	struct operation *read = map_remove(&reading->process->local->silent_reads, record->buf);

	if (read)
		reading_log(reading, (struct line){.kind = LINE_READ_INSPECTED,
						   .value = (uint32_t)record->found,
						   .operation = read});
}

bool is_usually_routine(const struct process *process, const struct record *record)
{
	enum action action = call_table[record->call].action;

	if (call_posts(record->call))
		return !record->result || record_refused(record);
	if (action == ACTION_CLOSE)
		return object_find(process, as_control(record)->object, KIND_REGION);
	/* A region that is opened again changes under the other half. */
	return action == ACTION_REGISTER && !record->result &&
	       !map_get(&process->objects, as_region(record)->object);
}

static bool belongs_to_no_api(enum action action)
{
	return action <= ACTION_REMARK || action == ACTION_LOOK || action == ACTION_INSPECTION;
}

static bool is_routine(const struct engine *engine, const struct process *process,
		       const struct record *record)
{
	if (process->local->awaits_success || record->call == CALL_OVERLAP ||
	    record->call == CALL_HINTS || record->call == CALL_UNKNOWN_VERSION)
		return false;
	return belongs_to_no_api(call_table[record->call].action) ||
	       engine->apis[record->call]->is_routine(process, record);
}

static void find_next(struct engine *engine, struct process *process)
{
	struct local *local = process->local;

	local->next = engine->request.sample && local->transfers >= engine->request.sample
			      ? NULL
			      : stream_next(&local->stream);
	local->next_is_odd = local->next && !is_routine(engine, process, local->next->record);
	local->next_is_rare = local->next_is_odd || engine->stepwise;
}

void local_start(struct model *model, struct process *process)
{
	process->local->whole_until = NEVER;
	process->local->last_read = INT64_MIN;
	stream_start_one(&process->local->stream, model->set, process->index,
			 process->first_thread);
	find_next(model->engine, process);
}

static bool is_snapshot(const struct record *record)
{
	return record->call == CALL_SNAPSHOT || record->call == CALL_PART;
}

void local_follow(struct worker *worker, struct process *process)
{
	struct model *model = worker->model;
	const struct cursor *cursor = process->local->next;
	const struct record *record = cursor->record;
	struct reading reading = {model,  process, &model->threads[cursor->index],
				  cursor, record,  worker};
	enum action action = call_table[record->call].action;

	/* The last snapshots may come after its end. */
	if ((action != ACTION_FACT && !is_snapshot(record)) || record->call == CALL_PROCESS)
		process->last_seen = MAX(process->last_seen, record->time + record->span);
	if (record->site && record->call != CALL_OVERLAP)
		reading.thread->last_call = reading_origin(&reading);
	if (call_has(record->call, TRAIT_CM)) /* so the one before it has returned */
		reading.thread->blocked = (struct origin){0};
	if ((record_unfinished(record) || record_continues(record)) && !stands_by(&reading)) {
		reading.thread->blocked = reading_origin(&reading);
		reading.thread->blocked_position = cursor->position;
	}
	if (process->local->undriven.count && !belongs_to_no_api(action))
		sources_follow_call(&reading);
	if (action == ACTION_LOOK)
		follow_look(&reading, as_look(record));
	else if (action == ACTION_INSPECTION)
		follow_inspection(&reading, as_inspection(record));
	else if (record->call == CALL_SOURCE)
		source_follow_wait(&reading, as_source(record));
	else if (call_table[record->call].shape == SHAPE_range)
		range_follow(&reading, as_range(record));
	else if (!belongs_to_no_api(action))
		worker->engine->apis[record->call]->translate(&reading);
	if (call_has(record->call, TRAIT_UNREPLAYABLE))
		reading_is_opaque(&reading);
	if (record->result < 0 && action >= ACTION_GETINFO && action <= ACTION_CONNECTION)
		process->local->awaits_success = true;
	activity_follow(&reading);
}

void local_advance(struct worker *worker, struct process *process)
{
	const struct cursor *cursor = process->local->next;

	process->local->last_read = cursor->time;
	details_follow(&worker->model->threads[cursor->index].details, cursor->record);
	find_next(worker->engine, process);
}

void local_read_batch(struct worker *worker, struct process *process)
{
	process->local->batch_began = process->local->next->time;
	for (size_t left = worker->engine->batch; left--;) {
		if (!process->local->next || process->local->next_is_rare)
			break;
		local_follow(worker, process);
		local_advance(worker, process);
	}
}

void local_release(struct worker *worker, struct process *process)
{
	struct local *local = process->local;

	for (size_t i = 0; i < process->tape->threads.count; i++) {
		struct thread_state *thread = &worker->model->threads[process->first_thread + i];

		arrival_release(worker, thread->last_arrival);
		snapshot_free(thread->snapshot);
		details_free(&thread->details);
	}
	ranges_release(worker, process);
	operations_release(worker, process);
	sources_release(worker, process);
	map_free(&local->regions, NULL);
	vector_free(&local->closed);
}
