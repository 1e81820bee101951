/* Shows the meter one process's part of a round, and lets go of those lines. */
#include "check/model/join/join.h"

enum { PREFETCHED = 9 };

static int by_time(const void *a, const void *b)
{
	const struct receipt *first = a, *second = b;

	return first->settled != second->settled ? ORDER(first->settled, second->settled)
						 : ORDER(first->send->serial, second->send->serial);
}

static void gather_receipts(struct worker *worker, const struct process *process)
{
	const struct engine *engine = worker->engine;
	bool in_order = true;

	worker->receipts.count = 0;
	for (unsigned i = 0; i < engine->team.started; i++) {
		struct outbox *outbox = &engine->workers[i].outboxes[process->index];

		vector_each(receipt, &outbox->receipts) {
			in_order = in_order &&
				   (!worker->receipts.count ||
				    by_time(&worker->receipts.items[worker->receipts.count - 1],
					    receipt) <= 0);
			vector_push(&worker->receipts, *receipt);
		}
		if (outbox->receipts.count)
			outbox->receipts.count = 0;
	}
	if (!in_order)
		vector_sort(&worker->receipts, by_time);
}

static void *memo_of(const struct engine *engine, struct operation *operation)
{
	return (char *)operation->memos + engine->meter_memo_at;
}

static void operation_prefetch(const struct operation *operation, const void *memo)
{
	for (size_t at = 0; at < offsetof(struct operation, thread); at += 64)
		__builtin_prefetch((const char *)operation + at, 1);
	__builtin_prefetch(memo, 1);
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

	for (; at->receipt < worker->receipts.count &&
	       worker->receipts.items[at->receipt].settled < time;
	     at->receipt++) {
		const struct receipt *receipt = &worker->receipts.items[at->receipt];

		meter->over(meter->self, member_of(worker), receipt->send,
			    memo_of(worker->engine, receipt->send), receipt->ready, receipt->time);
		operation_release(worker, receipt->send);
	}
	for (; at->sent < join->inbox.lines.count && join->inbox.lines.items[at->sent].time < time;
	     at->sent++) {
		const struct line *line = &join->inbox.lines.items[at->sent];

		if (meter->addressed)
			meter->addressed(meter->self, process, line->len);
	}
}

void meter_process(struct worker *worker, struct process *process)
{
	const struct meter *meter = &worker->engine->meter;
	const struct local *local = process->local;
	struct places at = {0};

	gather_receipts(worker, process);
	for (size_t i = 0; i < local->routed; i++) {
		const struct line *line = &local->log.lines.items[i];
		struct operation *operation = line->operation;

		if (line->kind >= LINE_ARRIVED)
			continue;
		if (i + PREFETCHED < local->routed && line[PREFETCHED].kind == LINE_POSTED)
			operation_prefetch(line[PREFETCHED].operation,
					   memo_of(worker->engine, line[PREFETCHED].operation));
		catch_up(worker, process, &at, line->time);
		if (meter->posted && line->kind == LINE_POSTED)
			meter->posted(meter->self, worker->model, operation,
				      memo_of(worker->engine, operation));
		else if (meter->over && line->kind == LINE_ENDED && line->value &&
			 !is_over_on_arrival(operation))
			meter->over(meter->self, member_of(worker), operation,
				    memo_of(worker->engine, operation), 0, line->time);
		operation_release(worker, operation);
	}
	catch_up(worker, process, &at, NEVER);
	process->join->inbox.lines.count = 0;
}
