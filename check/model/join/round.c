/* One round of joining: route, join each destination, conclude, measure, and tell. */
#include "check/model/join/join.h"

#include <sys/param.h>

/* Fewer lines are not worth another thread. */
enum { SHARED_WORK = 256 };

struct round {
	struct model *model;
	int64_t limit;
	bool is_shared;
};

#define workers_each(worker, engine) \
	for (struct worker *worker = (engine)->workers; \
	     worker < (engine)->workers + (engine)->team.started; worker++)

static struct process *process_at(const struct round *round, size_t turn)
{
	return &round->model->processes[round->model->engine->round.list.items[turn]];
}

static void route_one(void *argument, size_t turn, unsigned member)
{
	const struct round *round = argument;

	route_log(&round->model->engine->workers[member], process_at(round, turn), round->limit);
}

static void join_one(void *argument, size_t turn, unsigned member)
{
	const struct round *round = argument;
	struct process *process = process_at(round, turn);

	join_destination(&(struct joining){round->model, &round->model->engine->workers[member],
					   process, process->join, 0},
			 round->limit);
}

static void meter_one(void *argument, size_t turn, unsigned member)
{
	const struct round *round = argument;
	struct process *process = process_at(round, turn);
	struct local *local = process->local;
	struct line *lines = local->log.lines.items;

	meter_process(&round->model->engine->workers[member], process);
	local->log.lines.count -= local->routed;
	if (local->routed && local->log.lines.count)
		memmove(lines, lines + local->routed, local->log.lines.count * sizeof(*lines));
	local->routed = 0;
}

/* Whoever got mail in a pass takes part in the next. */
static void run_pass(struct round *round, team_task *task)
{
	struct engine *engine = round->model->engine;

	if (round->is_shared)
		team_run(&engine->team, engine->round.list.count, task, round);
	for (size_t turn = 0; !round->is_shared && turn < engine->round.list.count; turn++)
		task(round, turn, 0);
	workers_each(worker, engine)
	{
		vector_each(index, &worker->addressees.list) {
			worker->outboxes[*index].listed = false;
			if (!engine->in_round[*index])
				vector_push(&engine->round.list, *index);
			engine->in_round[*index] = true;
		}
		worker->addressees.list.count = 0;
	}
}

static struct joining at_the_end(struct model *model, struct origin seen, int64_t due)
{
	return (struct joining){model, model->engine->workers, seen.process, seen.process->join,
				due};
}

static void conclude(struct model *model, struct worker *from)
{
	struct worker *worker = model->engine->workers;

	vector_each(doubted, &from->ripe_messages) {
		struct joining joining = at_the_end(model, (*doubted)->origin, (*doubted)->due);

		verdict_on_doubt(&joining, *doubted);
		arrival_release(worker, *doubted);
	}
	vector_each(doubted, &from->ripe_writes) {
		struct joining joining =
			at_the_end(model, (*doubted)->operation->target->opened, (*doubted)->due);

		remote_conclude(&joining, *doubted);
	}
	from->ripe_messages.count = from->ripe_writes.count = 0;
}

/* What the destinations left for a time when no other thread is at work. */
static void take_leftovers(struct model *model, struct worker *from)
{
	struct engine *engine = model->engine;

	vector_each(doubted, &from->new_doubts) {
		verdict_examine(model, *doubted);
		arrival_release(engine->workers, *doubted);
	}
	vector_each(doubted, &from->new_write_doubts)
		remote_examine(model, *doubted);
	vector_each(meeting, &from->meetings)
		model_join_runs(model, meeting->first, meeting->second);
	from->new_doubts.count = from->new_write_doubts.count = from->meetings.count = 0;
	model->traffic.start = MIN(model->traffic.start, from->first_transmit);
	foreign_release(from);
	conclude(model, from);
}

void join_schedule(struct engine *engine, const struct process *process)
{
	const struct log *log = &process->local->log;

	agenda_set(&engine->unjoined, process->index,
		   MIN(log->lines.count ? log->lines.items->time : NEVER, join_due(process->join)));
}

static void join_round(struct model *model, int64_t limit)
{
	struct engine *engine = model->engine;
	size_t work = 0;

	agenda_before(&engine->unjoined, limit, &engine->round);
	vector_each(index, &engine->round.list) {
		const struct local *local = model->processes[*index].local;

		engine->in_round[*index] = true;
		work += local->log.lines.count;
		model->whole_until = MIN(model->whole_until, local->whole_until);
	}

	struct round round = {model, limit,
			      work >= SHARED_WORK && engine->round.list.count > 1 &&
				      !engine->stepwise};

	run_pass(&round, route_one);
	run_pass(&round, join_one);
	workers_each(worker, engine) take_leftovers(model, worker);
	run_pass(&round, meter_one);
	vector_each(index, &engine->round.list) {
		engine->in_round[*index] = false;
		join_schedule(engine, &model->processes[*index]);
	}
	engine->joined = limit;
	notices_deliver(model);
}

void join_until(struct model *model, int64_t limit)
{
	for (int64_t first; (first = agenda_earliest(&model->engine->unjoined)) < limit;) {
		int64_t step = drift_follow(model, first);

		join_round(model, MIN(limit, step));
	}
}

void join_finish(struct model *model, struct process *process)
{
	map_each(slot, &process->objects) {
		const struct object *object = slot->value;

		if (object->kind == KIND_ENDPOINT)
			matching_note_load(model, &object->endpoint->own_receive_queue,
					   object->endpoint->own_receive_queue.receives.count);
	}
}

static void release_object(void *object)
{
	object_release(object);
}

static void free_content(void *content)
{
	content_free(content);
	free(content);
}

void join_release(struct worker *worker, struct process *process)
{
	struct join *join = process->join;

	map_each(slot, &process->objects) {
		struct object *object = slot->value;

		if (object->kind == KIND_ENDPOINT)
			matching_release(worker, &object->endpoint->own_receive_queue, join);
	}
	vector_each(suspect, &join->suspects)
		operation_release(worker, *suspect);
	operation_release(worker, process->last_written);
	written_forget_all(worker, join);
	snapshots_release(worker, join);
	hazards_release(worker, join);
	index_free(&join->by_sum);
	map_free(&join->regions, release_object);
	map_free(&join->channels, free);
	map_free(&join->flushes, free);
	map_free(&join->last_contents, free_content);
	vector_free(&join->inbox.lines);
	vector_free(&join->suspects);
}
