#include "check/model/model.h"

#include "base/progress.h"
#include "check/model/activity.h"
#include "check/model/matching.h"
#include "check/model/names.h"
#include "check/model/pairs.h"
#include "check/model/queues.h"
#include "check/model/remote.h"
#include "check/model/transfers.h"
#include "check/model/written.h"

#include <sys/param.h>

enum { RECORDS_PER_PROGRESS = 1 << 17 };

static void start_process(struct process *process, size_t index, struct tape *tape)
{
	process->index = index;
	process->tape = tape;
	process->scope =
		hash_pair(hash_bytes(tape->boot, strlen(tape->boot)), tape->process->network);
	process->whole_until = tape_whole_until(tape);
	process->bypassed = NEVER;
	process->edge = tape_edge(tape);
	process->known_until = tape->last_seen_alive ? tape_last_heartbeat(tape) : NEVER;
	process->end = tape->ending == ENDING_NONE ? NEVER : tape_time(tape, tape->end_tick);
	process->killed =
		tape->ending == ENDING_SIGNAL || (tape->ending == ENDING_NONE && tape->has_rings);
	process->failed = process->killed || (tape->ending == ENDING_EXIT && tape->status);
}

static size_t run_of(struct model *model, size_t index)
{
	struct process *processes = model->processes;

	while (processes[index].run != index)
		index = processes[index].run = processes[processes[index].run].run;
	return index;
}

void model_join_runs(struct model *model, const struct process *first, const struct process *second)
{
	if (first->run == second->run)
		return;

	size_t one = run_of(model, first->index), other = run_of(model, second->index);

	model->processes[MAX(one, other)].run = MIN(one, other);
}

static struct process *first_with(struct map *known, uint64_t key, struct process *process)
{
	if (!map_get(known, key))
		map_put(known, key, process);
	return map_get(known, key);
}

static uint64_t hash_text(const char *text)
{
	return hash_bytes(text, strlen(text));
}

/* The ranks of one job are a run even if they never came to talk. */
static void group_processes(struct model *model)
{
	struct map hosts = {0}, jobs = {0};
	size_t strands = 0;

	for (struct process *process = model->processes;
	     process < model->processes + model_size(model); process++) {
		const struct tape *tape = process->tape;
		const char *job = tape_setting(tape, "SLURM_JOB_ID"),
			   *step = tape_setting(tape, "SLURM_STEP_ID");

		process->first_strand = strands;
		strands += tape->threads.count;
		process->run = process->index;
		process->host =
			first_with(&hosts, hash_pair(hash_text(tape->host), hash_text(tape->boot)),
				   process)
				->index;
		if (tape->process->rank != RANK_UNKNOWN && job && step && !model->of_replay)
			model_join_runs(model, process,
					first_with(&jobs,
						   hash_pair(hash_text(job), hash_text(step)),
						   process));
	}
	map_free(&hosts, NULL);
	map_free(&jobs, NULL);
}

void model_start(struct model *model, const struct tapeset *set)
{
	*model = (struct model){.set = set,
				.processes = allocate(set->tapes.count, sizeof(struct process)),
				.of_replay = tape_setting(set->tapes.items[0], "FABTAPE_REPLAYS"),
				.edge = INT64_MIN,
				.known_until = NEVER,
				.whole_until = set->rejected.count ? INT64_MIN : NEVER};
	for (size_t i = 0; i < set->tapes.count; i++) {
		start_process(&model->processes[i], i, set->tapes.items[i]);
		model->whole_until = MIN(model->whole_until, model->processes[i].whole_until);
		model->edge = MAX(model->edge, model->processes[i].edge);
		model->known_until = MIN(model->known_until, model->processes[i].known_until);
	}
	group_processes(model);
}

void model_subscribe(struct model *model, const struct observer *observer, void *self)
{
	void (*handlers[EVENT_COUNT])(void);

	memcpy(handlers, observer, sizeof(handlers));
	for (size_t event = 0; event < EVENT_COUNT; event++)
		if (handlers[event])
			vector_push(&model->subscriptions[event],
				    (struct subscription){observer, self});
}

struct origin model_origin(const struct model *model, const struct record *record)
{
	return (struct origin){model->process, record->call, record->site, record->time};
}

struct channel *model_channel(struct model *model, const void *from, const void *to)
{
	return map_obtain(&model->channels, hash_pair((uintptr_t)from, (uintptr_t)to),
			  sizeof(struct channel));
}

bool model_surely_before(const struct model *model, const struct process *first, int64_t earlier,
			 const struct process *second, int64_t later)
{
	if (earlier == NEVER)
		return false;
	if (!model->uncertainty || tapes_share_clock(first->tape, second->tape))
		return earlier < later;
	return earlier + model->uncertainty < later;
}

static void follow_setup(struct model *model, const struct record *record, enum action action)
{
	switch (action) {
	case ACTION_OPEN:
		if (call_table[record->call].shape == SHAPE_open)
			objects_open(model, as_open(record));
		else
			pairs_open(model, record);
		break;
	case ACTION_PORT:
		pairs_note_port(model, as_port(record));
		break;
	case ACTION_QUERY:
		if (record->call == CALL_IBV_QUERY_PORT)
			pairs_note_port(model, as_port(record));
		break;
	case ACTION_MODIFY:
		pairs_modify(model, as_path(record));
		break;
	case ACTION_BYPASS:
		model->process->opaque = true;
		model->process->bypassed = MIN(model->process->bypassed, model->now);
		model->process->whole_until = MIN(model->process->whole_until, model->now);
		model->whole_until = MIN(model->whole_until, model->now);
		break;
	case ACTION_REGISTER:
		objects_register(model, as_region(record));
		break;
	case ACTION_KEY:
		objects_set_key(model, as_control(record));
		break;
	case ACTION_BIND:
		objects_bind(model, as_control(record));
		break;
	case ACTION_CLOSE:
		objects_close(model, as_control(record));
		break;
	case ACTION_OWN_NAME:
	case ACTION_PEER_NAME:
	case ACTION_INSERT:
	case ACTION_REMOVE:
	case ACTION_CONNECTION:
		names_follow(model, as_address(record));
		break;
	case ACTION_CANCEL:
		transfers_cancel(model, as_control(record));
		break;
	case ACTION_CONTROL:
		if (record->call == CALL_IBV_RESIZE_CQ &&
		    queue_find(model->process, as_control(record)->object))
			queue_find(model->process, as_control(record)->object)->size =
				as_control(record)->value;
		break;
	case ACTION_COUNTER:
		queues_change_counter(model, as_control(record));
		break;
	default:
		break;
	}
}

static void follow(struct model *model, const struct record *record)
{
	enum action action = call_table[record->call].action;

	/* A thread that waits for asynchronous events does so all its life. */
	if (record_unfinished(record) && record->call != CALL_IBV_GET_ASYNC_EVENT)
		model->strand->blocked = model_origin(model, record);
	switch (action) {
	case ACTION_FACT:
	case ACTION_REMARK:
	case ACTION_DETAIL:
		break;
	case ACTION_SEND:
	case ACTION_RECEIVE:
	case ACTION_WRITE:
	case ACTION_READ:
	case ACTION_ATOMIC:
		transfers_post(model, as_post(record));
		break;
	case ACTION_COMPLETION:
		transfers_complete(model, as_completion(record));
		break;
	case ACTION_POLL:
		queues_poll(model, as_poll(record));
		break;
	case ACTION_EVENT:
		if (record->call == CALL_IBV_ASYNC_EVENT) {
			pairs_event(model, as_async(record));
			break;
		}
		queues_progress(model, queue_find(model->process, as_event(record)->object));
		names_event(model, as_event(record));
		break;
	case ACTION_LOOK:
		remote_look(model, as_look(record));
		break;
	case ACTION_INSPECTION:
		if (as_inspection(record)->purpose == PURPOSE_MESSAGE)
			matching_inspect(model, as_inspection(record));
		else if (as_inspection(record)->purpose == PURPOSE_READ)
			remote_inspect_read(model, as_inspection(record));
		else
			remote_inspect(model, as_inspection(record));
		break;
	default:
		model->process->opaque |= call_has(record->call, TRAIT_UNREPLAYABLE);
		if (record->result >= 0)
			follow_setup(model, record, action);
		break;
	}
}

/* A process that still runs has waited until now; one that was killed unseen, as long as any. */
static void find_ends(struct model *model)
{
	int64_t latest = model->now;

	for (size_t i = 0; i < model_size(model); i++)
		latest = MAX(latest, MAX(model->processes[i].last_seen,
					 tape_last_heartbeat(model->processes[i].tape)));
	for (size_t i = 0; i < model_size(model); i++) {
		struct process *process = &model->processes[i];
		const struct process_record *start = process->tape->process;
		uint64_t age = (uint64_t)time_on(CLOCK_REALTIME) - start->wall_time;

		process->whole_until = MIN(tape_whole_until(process->tape), process->bypassed);
		if (process->tape->running && age < UINT64_C(1) << 60)
			process->end = tape_time(process->tape, start->head.time) + (int64_t)age;
		else if (process->end == NEVER)
			process->end = process->killed ? MIN(latest, process->known_until)
						       : process->last_seen;
		process->end = MAX(process->end, process->last_seen);
	}
}

static void let_go(struct model *model)
{
	for (size_t i = 0; i < model->strand_count; i++) {
		arrival_release(model, model->strands[i].last_arrival);
		details_free(&model->strands[i].details);
	}
	written_forget_all(model);
	names_release(model);
	for (size_t i = 0; i < model_size(model); i++) {
		matching_release(model, &model->processes[i]);
		transfers_release(model, &model->processes[i]);
	}
}

static bool is_rare(const struct record *record)
{
	enum action action = call_table[record->call].action;

	if (action == ACTION_COMPLETION)
		return as_completion(record)->err;
	return action == ACTION_POLL ? !record_in_vain(record)
				     : !call_posts(record->call) || record->result;
}

static void show_progress(const struct stream *stream)
{
	size_t read = 0, all = 1;

	for (const struct cursor *cursor = stream->cursors;
	     cursor < stream->cursors + stream->count; cursor++) {
		read += cursor->next_chunk;
		all += cursor->thread->chunks.count;
	}
	progress_say("reading the tapes: %zu%%", 100 * read / all);
}

void model_run(struct model *model)
{
	struct stream stream;

	stream_start(&stream, model->set);
	model->strand_count = stream.count;
	model->strands = allocate(stream.count, sizeof(*model->strands));
	for (uint64_t records = 1; (model->cursor = stream_next(&stream)); records++) {
		const struct record *record = model->cursor->record;

		if (records % RECORDS_PER_PROGRESS == 0)
			show_progress(&stream);
		model->process = &model->processes[model->cursor->process];
		model->strand = &model->strands[model->cursor->index];
		model->now = record->time;
		if (call_table[record->call].action != ACTION_FACT || record->call == CALL_PROCESS)
			model->process->last_seen =
				MAX(model->process->last_seen, record->time + record->span);
		if (record->site && record->call != CALL_OVERLAP)
			model->strand->last_call = model_origin(model, record);
		follow(model, record);
		NOTIFY(model, record, record);
		if (is_rare(record))
			NOTIFY(model, rare_record, record);
		activity_follow(model, record);
		details_follow(&model->strand->details, record);
		if (model->unsettled.count || model->doubted_messages.count)
			matching_advance(model, model->now);
		if (model->doubted_writes.count)
			remote_advance(model, model->now);
	}
	progress_end();
	find_ends(model);
	matching_advance(model, NEVER);
	remote_advance(model, NEVER);
	queues_finish(model);
	names_join_runs(model);
	for (size_t i = 0; i < model_size(model); i++)
		model->processes[i].run = run_of(model, i);
	NOTIFY(model, finished);
	let_go(model);
	stream_free(&stream);
}

static void free_content(void *content)
{
	content_free(content);
	free(content);
}

void model_free(struct model *model)
{
	for (size_t i = 0; i < model_size(model); i++) {
		struct process *process = &model->processes[i];

		map_free(&process->objects, object_free);
		map_free(&process->regions, NULL);
		map_free(&process->requests, NULL);
		map_free(&process->last_contents, free_content);
		index_free(&process->by_context);
		vector_free(&process->episodes);
	}
	map_free(&model->providers, free);
	map_free(&model->nodes, node_free);
	map_free(&model->channels, free);
	map_free(&model->by_label, NULL);
	index_free(&model->by_sum);
	for (size_t event = 0; event < EVENT_COUNT; event++)
		vector_free(&model->subscriptions[event]);
	pool_free(&model->operations);
	pool_free(&model->arrivals);
	free(model->strands);
	free(model->processes);
}
