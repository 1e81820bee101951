/* One round of joining: route, join each destination, conclude, measure, and tell. */
#include "check/model/join/join.h"
#include "check/model/names.h"

#include <sys/param.h>

enum {
	/* Operations for a name that nobody has yet. */
	MAX_EARLY = 65536,
	/* Fewer lines are not worth another thread. */
	SHARED_WORK = 1024,
	PREFETCHED = 8,
};

static void enlist(struct engine *engine, struct process *process)
{
	if (process->join->in_round)
		return;
	process->join->in_round = true;
	vector_push(&engine->round.list, process->index);
}

static void send_on(struct engine *engine, struct line line)
{
	struct process *target = line.operation->target->opened.process;

	operation_hold(line.operation);
	log_add(&target->join->inbox, line);
	enlist(engine, target);
}

static void deliver(struct model *model, struct line line, struct object *target)
{
	struct operation *operation = line.operation;
	struct process *from = operation->origin.process, *to = target->opened.process;

	model_join_runs(model, from, to);
	if (model->uncertainty)
		drift_note_contact(model->engine, from, to);
	operation->beyond_edge =
		model->edge != INT64_MIN &&
		operation->origin.time - model->uncertainty < MAX(to->edge, from->edge);
	operation->target = operation->beyond_edge ? NULL : target;
	if (operation->target)
		send_on(model->engine, line);
}

static void route_post(struct model *model, struct line line)
{
	struct operation *operation = line.operation;
	struct object *target = operation->endpoint->endpoint->root->endpoint->peer;
	struct node *node = operation->node;

	model->traffic.start = MIN(model->traffic.start, line.time);
	if (!target)
		target = node_owner(node, line.time - model->uncertainty);
	if (target)
		deliver(model, line, target);
	else if (node && node->early.count < MAX_EARLY)
		list_append(&node->early, &operation_hold(operation)->waiting);
}

/* Its data is judged there, or its completion may have come too early. */
static bool end_concerns_target(const struct operation *operation, bool by_completion)
{
	return operation->action == ACTION_READ ||
	       (by_completion && operation->delivery_complete && !operation->guessed &&
		operation->target->grant.needs_polling);
}

static void route_line(struct model *model, struct process *process, const struct line *line)
{
	struct engine *engine = model->engine;

	if (line->kind == LINE_POSTED) {
		route_post(model, *line);
	} else if (line->kind == LINE_DELIVERED) {
		deliver(model, *line, line->operation->target);
	} else if (line->kind == LINE_NOTICE) {
		line->notice->time = line->time;
		line->notice->process = process;
		line->notice->number = process->join->notices++;
		vector_push(&engine->workers->notices, line->notice);
	} else if (line->kind == LINE_ENDED || line->kind == LINE_READ_INSPECTED) {
		if (line->operation->target && end_concerns_target(line->operation, line->value))
			send_on(engine, *line);
	}
}

static size_t route(struct model *model, struct process *process, int64_t limit)
{
	struct local *local = process->local;
	const struct line *lines = local->log.lines.items;
	size_t count = local->log.lines.count, at = 0;

	for (; at < count && lines[at].time < limit; at++) {
		if (at + PREFETCHED < count && lines[at + PREFETCHED].kind == LINE_POSTED) {
			__builtin_prefetch(lines[at + PREFETCHED].operation, 1);
			__builtin_prefetch(&lines[at + PREFETCHED].operation->beyond_edge, 1);
		}
		route_line(model, process, &lines[at]);
	}
	model->whole_until = MIN(model->whole_until, local->whole_until);
	return local->routed = at;
}

struct round {
	struct model *model;
	int64_t limit;
};

static void join_one(void *argument, size_t turn, unsigned member)
{
	const struct round *round = argument;
	struct engine *engine = round->model->engine;
	struct process *process = &round->model->processes[engine->round.list.items[turn]];

	join_destination(&(struct joining){round->model, &engine->workers[member], process,
					   process->join, 0},
			 round->limit);
}

static struct joining at_the_end(struct model *model, struct origin seen)
{
	return (struct joining){model, model->engine->workers, seen.process, seen.process->join,
				seen.time + HORIZON + model->uncertainty};
}

static void conclude(struct model *model, struct worker *from)
{
	struct worker *worker = model->engine->workers;

	vector_each(doubted, &from->ripe_messages) {
		struct joining joining = at_the_end(model, (*doubted)->origin);

		verdict_on_doubt(&joining, *doubted);
		arrival_release(worker, *doubted);
	}
	vector_each(doubted, &from->ripe_writes) {
		struct joining joining = at_the_end(model, (*doubted)->seen);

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
	vector_each(receipt, &from->receipts) {
		vector_push(&receipt->sender->join->receipts, *receipt);
		enlist(engine, receipt->sender);
	}
	from->new_doubts.count = from->new_write_doubts.count = from->receipts.count = 0;
	conclude(model, from);
}

void join_schedule(struct engine *engine, const struct process *process)
{
	const struct log *log = &process->local->log;

	agenda_set(&engine->unjoined, process->index,
		   MIN(log->lines.count ? log->lines.items->time : NEVER,
		       join_due(engine->workers->model, process->join)));
}

static void drop_routed(struct local *local)
{
	struct line *lines = local->log.lines.items;

	local->log.lines.count -= local->routed;
	if (local->routed && local->log.lines.count)
		memmove(lines, lines + local->routed, local->log.lines.count * sizeof(*lines));
	local->routed = 0;
}

static int by_index(const void *a, const void *b)
{
	return ORDER(*(const size_t *)a, *(const size_t *)b);
}

static void join_round(struct model *model, int64_t limit)
{
	struct engine *engine = model->engine;
	struct round round = {model, limit};
	size_t work = 0;

	agenda_before(&engine->unjoined, limit, &engine->round);

	size_t senders = engine->round.list.count;

	vector_each(index, &engine->round.list)
		model->processes[*index].join->in_round = true;
	for (size_t i = 0; i < senders; i++)
		work += route(model, &model->processes[engine->round.list.items[i]], limit);
	if (work >= SHARED_WORK)
		team_run(&engine->team, engine->round.list.count, join_one, &round);
	else
		for (size_t turn = 0; turn < engine->round.list.count; turn++)
			join_one(&round, turn, 0);

	size_t joined = engine->round.list.count;

	for (unsigned i = 0; i < engine->team.started; i++)
		take_leftovers(model, &engine->workers[i]);
	if (engine->round.list.count > joined + 1)
		qsort(engine->round.list.items + joined, engine->round.list.count - joined,
		      sizeof(size_t), by_index);
	vector_each(index, &engine->round.list) {
		struct process *process = &model->processes[*index];

		meter_process(engine->workers, process);
		drop_routed(process->local);
		process->join->in_round = false;
		join_schedule(engine, process);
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
			matching_note_load(model, &object->endpoint->own_mailbox,
					   object->endpoint->own_mailbox.receives.count);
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
			matching_release(worker, &object->endpoint->own_mailbox, join);
	}
	vector_each(suspect, &join->suspects)
		operation_release(worker, *suspect);
	written_forget_all(worker, join);
	index_free(&join->by_sum);
	map_free(&join->regions, release_object);
	map_free(&join->channels, free);
	map_free(&join->flushes, free);
	map_free(&join->last_contents, free_content);
	vector_free(&join->inbox.lines);
	vector_free(&join->receipts);
	vector_free(&join->suspects);
}
