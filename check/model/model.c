/* Drives the two halves; see halves.h. */
#include "base/progress.h"
#include "check/model/connections.h"
#include "check/model/join/join.h"
#include "check/model/local/local.h"

#include <sys/param.h>

enum {
	/* The records of a round, shared out among the processes, are to fit a cache. */
	ROUND_RECORDS = 4096,
	MOST_BATCH = 2048,
	/* With many they cannot, and a batch is to be worth fetching its process for. */
	RUN_BATCHES = 1 << 19,
	LEAST_BATCH = 96,
	GOOD_BATCH = 160,
	/* Shared out likewise: local buffers that are remembered, and ranges that peers wrote. */
	RUN_TOUCHES = 1 << 19,
	RUN_WRITTEN = 1 << 17,
	MANY_PROCESSES = 64,
	ROUNDS_PER_PROGRESS = 1024,
};

static size_t share_of(size_t all, const struct model *model, size_t least, size_t most)
{
	return MAX(MIN(all / model_size(model), most), least);
}

static void start_process(struct process *process, size_t index, struct tape *tape)
{
	process->index = index;
	process->tape = tape;
	process->scope =
		hash_pair(hash_bytes(tape->boot, strlen(tape->boot)), tape->process->network);
	process->whole_until = tape_whole_until(tape);
	process->bypassed = process->forgetful_since = process->opaque_since = NEVER;
	process->edge = tape_edge(tape);
	process->known_until = tape->last_seen_alive ? tape_last_heartbeat(tape) : NEVER;
	process->end = tape->ending == ENDING_NONE ? NEVER : tape_time(tape, tape->end_tick);
	process->started = (struct origin){process, CALL_PROCESS,
					   .time = tape_time(tape, tape->process->head.time)};
	process->reads_back = tape_reads_back(tape);
	process->tags = tag_reader_of(tape);
	process->told_to_stop = tape_told_to_stop(tape);
	process->killed = tape->ending == ENDING_SIGNAL || tape->stopped_by ||
			  (tape->ending == ENDING_NONE && tape->has_rings);
	process->failed = tape->ending == ENDING_EXIT ? tape->status != 0 : process->killed;
}

static void start_engine(struct model *model, const struct model_request *request)
{
	struct engine *engine = model->engine = NEW(struct engine);
	size_t count = model_size(model);
	struct local *locals = allocate_pages(count * sizeof(*locals));
	struct join *joins = allocate_pages(count * sizeof(*joins));

	memset(locals, 0, count * sizeof(*locals));
	memset(joins, 0, count * sizeof(*joins));
	for (size_t i = 0; i < count; i++) {
		model->processes[i].local = &locals[i];
		model->processes[i].join = &joins[i];
	}
	engine->request = *request;
	for (enum call call = 0; call < CALL_COUNT; call++)
		engine->apis[call] = request->api_of(call);
	engine->batch = request->batch
				? request->batch
				: share_of(ROUND_RECORDS, model,
					   share_of(RUN_BATCHES, model, LEAST_BATCH, GOOD_BATCH),
					   MOST_BATCH);
	engine->in_round = allocate(count, sizeof(bool));
	engine->history = share_of(RUN_TOUCHES, model, 32, 1023);
	engine->most_written = share_of(RUN_WRITTEN, model, 256, RUN_WRITTEN / 2);
	engine->joined = engine->latest = INT64_MIN;
	pthread_mutex_init(&engine->mutex, NULL);
	agenda_start(&engine->unread, count);
	agenda_start(&engine->refills, count);
	agenda_start(&engine->unjoined, count);
	team_start(&engine->team, request->threads);
	for (struct worker *worker = engine->workers; worker < engine->workers + TEAM_MAX;
	     worker++) {
		worker->engine = engine;
		worker->model = model;
		worker->first_transmit = NEVER;
		worker->outboxes = allocate(member_of(worker) < engine->team.size ? count : 0,
					    sizeof(struct outbox));
		worker->operations.depot = &engine->operations;
		worker->arrivals.depot = &engine->arrivals;
		worker->flows.depot = &engine->flows;
	}
}

void model_start(struct model *model, const struct model_request *request)
{
	const struct tapeset *set = request->set;

	*model = (struct model){.set = set,
				.processes = allocate(set->tapes.count, sizeof(struct process)),
				.of_replay = tape_setting(set->tapes.items[0], "FABTAPE_REPLAYS"),
				.uncertainty = request->uncertainty,
				.traffic = {NEVER, 0},
				.edge = INT64_MIN,
				.known_until = NEVER,
				.whole_until = set->rejected.count ? INT64_MIN : NEVER};
	for (size_t i = 0; i < set->tapes.count; i++) {
		struct process *process = &model->processes[i];

		start_process(process, i, set->tapes.items[i]);
		process->first_thread = model->thread_count;
		model->thread_count += process->tape->threads.count;
		model->whole_until = MIN(model->whole_until, process->whole_until);
		model->has_failure |= tape_ended_badly(process->tape);
		model->edge = MAX(model->edge, process->edge);
		model->known_until = MIN(model->known_until, process->known_until);
	}
	model->threads = allocate(model->thread_count, sizeof(*model->threads));
	runs_start(model);
	start_engine(model, request);
	drift_start(model);
}

struct origin model_origin(const struct model *model, const struct record *record)
{
	return (struct origin){&model->processes[model->process->index], record->call, record->site,
			       record->time};
}

/* A process reads on when the others have reached the middle of what it read last. */
static void schedule(struct engine *engine, const struct process *process, int64_t began)
{
	const struct local *local = process->local;
	int64_t next = local->next ? local->next->time : NEVER;

	agenda_set(&engine->unread, process->index, next);
	agenda_set(&engine->refills, process->index,
		   !local->next || local->next_is_rare ? NEVER
						       : MIN(began, next) / 2 + next / 2 - 1);
	join_schedule(engine, process);
	engine->latest = MAX(engine->latest, local->last_read);
}

static void read_one(void *argument, size_t turn, unsigned member)
{
	struct model *model = argument;
	struct engine *engine = model->engine;

	local_read_batch(&engine->workers[member],
			 &model->processes[engine->readers.list.items[turn]]);
}

static void read_batches(struct model *model, int64_t frontier)
{
	struct engine *engine = model->engine;

	agenda_before(&engine->refills, frontier + 1, &engine->readers);
	if (engine->readers.list.count > 1)
		team_run(&engine->team, engine->readers.list.count, read_one, model);
	else
		read_one(model, 0, 0);
	vector_each(index, &engine->readers.list)
		schedule(engine, &model->processes[*index],
			 model->processes[*index].local->batch_began);
}

/* Follows one record, with all that came before it joined. */
static void step(struct model *model, struct process *process)
{
	struct engine *engine = model->engine;
	const struct cursor *cursor = process->local->next;
	int64_t now = cursor->time;

	model->cursor = cursor;
	model->thread = &model->threads[cursor->index];
	local_follow(engine->workers, process);
	join_schedule(engine, process);
	join_until(model, now + 1);
	model->process = process;
	model->now = now;
	notices_show_record(model, cursor->record, process->local->next_is_odd);
	model->cursor = NULL;
	model->thread = NULL;
	local_advance(engine->workers, process);
	schedule(engine, process, now);
}

static void show_progress(const struct model *model)
{
	size_t read = 0, all = 1;

	for (size_t i = 0; i < model_size(model); i++) {
		const struct stream *stream = &model->processes[i].local->stream;

		for (size_t j = 0; j < stream->count; j++) {
			read += stream->cursors[j].next_chunk;
			all += stream->cursors[j].thread->chunks.count;
		}
	}
	progress_say("reading the tapes: %zu%%", 100 * read / all);
}

static void for_each_process(struct model *model, team_task *task)
{
	if (model_size(model) >= MANY_PROCESSES)
		team_run(&model->engine->team, model_size(model), task, model);
	for (size_t i = 0; model_size(model) < MANY_PROCESSES && i < model_size(model); i++)
		task(model, i, 0);
}

static void start_reading(void *argument, size_t turn, unsigned member)
{
	struct model *model = argument;

	(void)member;
	local_start(model, &model->processes[turn]);
}

static void read_all(struct model *model)
{
	struct engine *engine = model->engine;
	int64_t shown = time_now();

	for_each_process(model, start_reading);
	for (size_t i = 0; i < model_size(model); i++)
		schedule(engine, &model->processes[i], NEVER);
	for (uint64_t rounds = 1;; rounds++) {
		int64_t frontier = agenda_earliest(&engine->unread);

		join_until(model, frontier == NEVER ? engine->latest + 1 : frontier);
		if (frontier == NEVER)
			break;

		struct process *first = &model->processes[agenda_first(&engine->unread)];
		bool steps = first->local->next_is_rare;

		if (steps)
			step(model, first);
		else
			read_batches(model, frontier);
		if ((!steps || rounds % ROUNDS_PER_PROGRESS == 0) &&
		    time_now() - shown > SECOND / 10) {
			show_progress(model);
			shown = time_now();
		}
	}
	progress_end();
}

/*
 * A process that still runs has waited until now. One that was killed unseen lived until `record`
 * last saw it, or else as long as any.
 */
static void find_ends(struct model *model)
{
	int64_t latest = model->engine->latest;

	for (size_t i = 0; i < model_size(model); i++)
		latest = MAX(latest, MAX(model->processes[i].last_seen,
					 tape_last_heartbeat(model->processes[i].tape)));
	for (size_t i = 0; i < model_size(model); i++) {
		struct process *process = &model->processes[i];
		const struct process_record *start = process->tape->process;
		uint64_t age = (uint64_t)process->tape->read_at - start->wall_time;

		process->whole_until = MIN(tape_whole_until(process->tape), process->bypassed);
		if (process->tape->running && age < UINT64_C(1) << 60)
			process->end = tape_time(process->tape, start->head.time) + (int64_t)age;
		else if (process->end == NEVER && process->killed && process->tape->heartbeat &&
			 !process->tape->last_seen_alive)
			process->end = tape_last_heartbeat(process->tape);
		else if (process->end == NEVER)
			process->end = process->killed ? MIN(latest, process->known_until)
						       : process->last_seen;
		process->end = MAX(process->end, process->last_seen);
		model->traffic.end = MAX(model->traffic.end, process->local->last_transfer);
	}
}

static void let_go(struct model *model)
{
	struct engine *engine = model->engine;

	map_each(slot, &engine->addresses) {
		list_each_safe(operation, &((struct fabric_address *)slot->value)->early,
			       struct operation, waiting) {
			list_unlink(&operation->waiting);
			operation_release(engine->workers, operation);
		}
	}
	for (size_t i = 0; i < model_size(model); i++) {
		join_release(engine->workers, &model->processes[i]);
		local_release(engine->workers, &model->processes[i]);
	}
	for (struct worker *worker = engine->workers; worker < engine->workers + TEAM_MAX;
	     worker++) {
		foreign_release(worker);
		model->tally.operations += worker->tally.operations;
		model->tally.verified += worker->tally.verified;
		model->tally.mismatched += worker->tally.mismatched;
		for (size_t i = 0; i < UNVERIFIED_COUNT; i++)
			model->tally.unverified[i] += worker->tally.unverified[i];
	}
}

void model_run(struct model *model)
{
	struct engine *engine = model->engine;

	depot_start(&engine->operations, sizeof(struct operation) + engine->memo_size);
	depot_start(&engine->arrivals, sizeof(struct arrival));
	depot_start(&engine->flows, sizeof(struct flow));
	read_all(model);
	find_ends(model);
	join_until(model, NEVER);
	model->uncertainty = engine->most_uncertainty;
	for (size_t i = 0; i < model_size(model); i++)
		join_finish(model, &model->processes[i]);
	queues_finish(model);
	vector_each(meeting, &engine->workers->meetings)
		model_join_runs(model, meeting->first, meeting->second);
	connections_finish(model);
	runs_finish(model);
	model->now = engine->latest;
	notices_finish(model);
	let_go(model);
}

static void free_address(void *address)
{
	vector_free(&((struct fabric_address *)address)->callers);
	free(address);
}

static void free_engine(struct engine *engine, size_t count)
{
	for (struct worker *worker = engine->workers; worker < engine->workers + TEAM_MAX;
	     worker++) {
		for (size_t i = 0; member_of(worker) < engine->team.started && i < count; i++) {
			vector_free(&worker->outboxes[i].sent.lines);
			vector_free(&worker->outboxes[i].receipts);
		}
		free(worker->outboxes);
		map_free(&worker->addresses, NULL);
		vector_free(&worker->addressees.list);
		vector_free(&worker->meetings);
		vector_free(&worker->foreign_operations);
		vector_free(&worker->foreign_arrivals);
		vector_free(&worker->notices);
		vector_free(&worker->receipts);
		vector_free(&worker->new_doubts);
		vector_free(&worker->ripe_messages);
		vector_free(&worker->new_write_doubts);
		vector_free(&worker->ripe_writes);
	}
	map_free(&engine->texts, free);
	map_free(&engine->addresses, free_address);
	map_free(&engine->by_label, NULL);
	map_free(&engine->requests, NULL);
	map_free(&engine->connections, NULL);
	agenda_free(&engine->unread);
	agenda_free(&engine->refills);
	agenda_free(&engine->unjoined);
	vector_free(&engine->readers.list);
	vector_free(&engine->round.list);
	depot_free(&engine->operations);
	depot_free(&engine->arrivals);
	depot_free(&engine->flows);
	free(engine->in_round);
	free(engine->drifts);
	free(engine);
}

static void free_process(void *argument, size_t turn, unsigned member)
{
	struct model *model = argument;
	struct process *process = &model->processes[turn];

	connections_free(process);
	map_each(slot, &process->objects)
		object_release(slot->value);
	map_free(&process->objects, NULL);
	map_each(slot, &process->join->flows)
		stock_give(&model->engine->workers[member].flows, slot->value);
	map_free(&process->join->flows, NULL);
	stream_free(&process->local->stream);
	vector_free(&process->local->log.lines);
	vector_free(&process->local->sightings);
	vector_free(&process->episodes);
	free(process->local->touches);
}

void model_free(struct model *model)
{
	for_each_process(model, free_process);
	team_end(&model->engine->team);
	free(model->processes->local);
	free(model->processes->join);
	free_engine(model->engine, model_size(model));
	vector_free(&model->listeners);
	free(model->threads);
	free(model->processes);
}
