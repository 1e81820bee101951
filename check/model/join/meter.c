/* Shows the meter one process's part of a round, and lets go of those lines. */
#include "check/model/join/join.h"

static int by_time(const void *a, const void *b)
{
	const struct receipt *first = a, *second = b;

	return first->settled != second->settled ? ORDER(first->settled, second->settled)
						 : ORDER(first->send->serial, second->send->serial);
}

static void sort_receipts(struct join *join)
{
	for (size_t i = 1; i < join->receipts.count; i++) {
		if (by_time(&join->receipts.items[i], &join->receipts.items[i - 1]) < 0) {
			vector_sort(&join->receipts, by_time);
			return;
		}
	}
}

static void *memo_of(const struct engine *engine, struct operation *operation)
{
	return (char *)operation->memos + engine->meter_memo_at;
}

struct places {
	size_t receipt, sent;
};

/* All that came before that time. */
static void catch_up(struct worker *worker, const struct process *process, struct places *at,
		     int64_t time)
{
	const struct meter *meter = &worker->engine->meter;
	const struct join *join = process->join;

	for (;
	     at->receipt < join->receipts.count && join->receipts.items[at->receipt].settled < time;
	     at->receipt++) {
		const struct receipt *receipt = &join->receipts.items[at->receipt];

		meter->over(meter->self, receipt->send, memo_of(worker->engine, receipt->send),
			    receipt->ready, receipt->time);
		operation_release(worker, receipt->send);
	}
	for (; at->sent < join->inbox.lines.count && join->inbox.lines.items[at->sent].time < time;
	     at->sent++) {
		const struct line *line = &join->inbox.lines.items[at->sent];

		if (meter->addressed && line->kind == LINE_POSTED)
			meter->addressed(meter->self, process, line->operation->len);
		operation_release(worker, line->operation);
	}
}

void meter_process(struct worker *worker, struct process *process)
{
	const struct meter *meter = &worker->engine->meter;
	const struct local *local = process->local;
	struct places at = {0};

	sort_receipts(process->join);
	for (size_t i = 0; i < local->routed; i++) {
		const struct line *line = &local->log.lines.items[i];
		struct operation *operation = line->operation;

		if (line->kind >= LINE_ARRIVED)
			continue;
		catch_up(worker, process, &at, line->time);
		if (meter->posted && line->kind == LINE_POSTED)
			meter->posted(meter->self, worker->model, operation,
				      memo_of(worker->engine, operation));
		else if (meter->over && line->kind == LINE_ENDED && line->value &&
			 !is_over_on_arrival(operation))
			meter->over(meter->self, operation, memo_of(worker->engine, operation), 0,
				    line->time);
		operation_release(worker, operation);
	}
	catch_up(worker, process, &at, NEVER);
	process->join->receipts.count = process->join->inbox.lines.count = 0;
}
