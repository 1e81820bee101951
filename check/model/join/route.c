/* Takes one process's log up to the end of the round, and sends its transmits to their targets. */
#include "check/model/join/join.h"
#include "check/model/names.h"

#include <sys/param.h>

/* Operations for a name that nobody has yet. */
enum { MAX_EARLY = 65536, PREFETCHED = 8 };

static void send_on(struct worker *worker, struct line line)
{
	struct process *target = line.operation->target->opened.process;

	operation_hold(line.operation);
	log_add(&outbox_for(worker, target)->sent, line);
}

static void await_owner(struct engine *engine, struct operation *operation)
{
	pthread_mutex_lock(&engine->mutex);
	if (operation->address->early.count < MAX_EARLY)
		list_append(&operation->address->early, &operation_hold(operation)->waiting);
	pthread_mutex_unlock(&engine->mutex);
}

static void route_post(struct worker *worker, struct line line)
{
	struct operation *operation = line.operation;
	struct object *target = operation->endpoint->endpoint->root->endpoint->peer;

	worker->first_transmit = MIN(worker->first_transmit, line.time);
	if (!target)
		target = address_owner(operation->address, line.time - worker->model->uncertainty);
	if (target && operation_aim(worker, operation, target))
		send_on(worker, line);
	else if (!target && operation->address)
		await_owner(worker->engine, operation);
}

/* It may flush earlier writes, or its completion may have come too early. */
static bool end_concerns_target(const struct model *model, const struct operation *operation,
				bool by_completion)
{
	return operation->action == ACTION_READ ||
	       (by_completion && !operation->guessed && operation->target->grant.needs_polling &&
		(operation->delivery_complete ||
		 (operation->action == ACTION_WRITE && model->has_failure)));
}

static void route_line(struct worker *worker, struct process *process, const struct line *line)
{
	if (line->kind == LINE_POSTED) {
		route_post(worker, *line);
	} else if (line->kind == LINE_NOTICE) {
		line->notice->time = line->time;
		line->notice->process = process;
		line->notice->number = process->join->notices++;
		vector_push(&worker->notices, line->notice);
	} else if (line->kind < LINE_ARRIVED && line->operation->target &&
		   (line->kind != LINE_ENDED ||
		    end_concerns_target(worker->model, line->operation, line->value))) {
		send_on(worker, *line);
	}
}

void route_log(struct worker *worker, struct process *process, int64_t limit)
{
	struct local *local = process->local;
	const struct line *lines = local->log.lines.items;
	size_t count = local->log.lines.count, at = 0;

	for (; at < count && lines[at].time < limit; at++) {
		if (at + PREFETCHED < count && lines[at + PREFETCHED].kind == LINE_POSTED) {
			__builtin_prefetch(lines[at + PREFETCHED].operation, 1);
			__builtin_prefetch(&lines[at + PREFETCHED].operation->beyond_edge, 1);
		}
		route_line(worker, process, &lines[at]);
	}
	local->routed = at;
}
