/* Takes what was sent to one process, and what it saw, in order of time. */
#include "check/model/join/join.h"

#include <sys/param.h>

/* Beyond these, the oldest is settled or judged before its time. */
enum { MAX_UNSETTLED = 256 * 1024, MAX_DOUBTS = 4096, MAX_LAST_CONTENTS = 4096, PREFETCHED = 4 };

static int64_t arrival_due(const struct list *list, size_t most)
{
	const struct arrival *first = list_first(list, struct arrival, link);

	return !first ? NEVER : list->count > most ? first->origin.time : first->due;
}

static int64_t write_due(const struct list *list)
{
	const struct remote_doubt *first = list_first(list, struct remote_doubt, link);

	return !first ? NEVER : list->count > MAX_DOUBTS ? first->seen.time : first->due;
}

int64_t join_due(const struct join *join)
{
	if (!join->unsettled.count && !join->doubted_messages.count && !join->doubted_writes.count)
		return NEVER;
	return MIN(arrival_due(&join->unsettled, MAX_UNSETTLED),
		   MIN(arrival_due(&join->doubted_messages, MAX_DOUBTS),
		       write_due(&join->doubted_writes)));
}

static struct arrival *take_first(struct list *list)
{
	struct arrival *first = list_first(list, struct arrival, link);

	list_unlink(&first->link);
	return first;
}

/* Gives a doubt another turn, unless it is judged before its time. */
static bool is_put_off(const struct joining *joining, const struct operation *operation,
		       struct origin seen, int64_t *due)
{
	if (!operation || *due > joining->now || !source_is_awaited(operation, seen, *due))
		return false;
	*due = doubt_due(joining, (struct origin){.time = *due});
	return true;
}

static void ripen_message(const struct joining *joining)
{
	struct list *doubts = &joining->join->doubted_messages;
	struct arrival *arrival = take_first(doubts);

	if (is_put_off(joining, arrival->send, arrival->origin, &arrival->due))
		list_append(doubts, &arrival->link);
	else if (matching_try_again(joining, arrival))
		vector_push(&joining->worker->ripe_messages, arrival);
	else
		arrival_release(joining->worker, arrival);
}

static void ripen_write(const struct joining *joining)
{
	struct list *doubts = &joining->join->doubted_writes;
	struct remote_doubt *doubted = list_first(doubts, struct remote_doubt, link);

	list_unlink(&doubted->link);
	if (is_put_off(joining, doubted->operation, doubted->seen, &doubted->due)) {
		list_append(doubts, &doubted->link);
		return;
	}
	doubted->operation->doubted = false;
	vector_push(&joining->worker->ripe_writes, doubted);
}

static void ripen(struct joining *joining, int64_t until)
{
	struct join *join = joining->join;

	for (int64_t due; (due = join_due(join)) <= until;) {
		joining->now = MAX(joining->now, due);
		if (due == arrival_due(&join->unsettled, MAX_UNSETTLED)) {
			struct arrival *arrival = take_first(&join->unsettled);

			matching_settle(joining, arrival);
			arrival_release(joining->worker, arrival);
		} else if (due == arrival_due(&join->doubted_messages, MAX_DOUBTS)) {
			ripen_message(joining);
		} else {
			ripen_write(joining);
		}
	}
}

static struct flow *flow_from(const struct joining *joining, const struct process *sender)
{
	struct flow *flow = map_get(&joining->join->flows, sender->index);

	if (!flow) {
		flow = stock_take(&joining->worker->flows);
		*flow = (struct flow){sender, .fastest = NEVER};
		map_put(&joining->join->flows, sender->index, flow);
	}
	return flow;
}

static void take_post(const struct joining *joining, struct operation *operation)
{
	struct flow *flow = operation->flow = flow_from(joining, operation->origin.process);

	joining->process->addressed = true;
	operation->messages_before = flow->messages;
	flow->messages += operation->action == ACTION_SEND;
	if (operation->action != ACTION_SEND)
		remote_post(joining, operation);
	if (operation->action == ACTION_SEND || operation->has_data)
		matching_expect(joining, operation);
}

static void take_sent(const struct joining *joining, struct line *line)
{
	struct operation *operation = line->operation;

	if (line->kind == LINE_POSTED)
		take_post(joining, operation);
	else if (line->kind == LINE_READ_INSPECTED && operation->content.sum == line->value)
		operation_judge(operation, VERDICT_VERIFIED);
	else if (line->kind == LINE_READ_INSPECTED)
		operation->why_unverified = UNVERIFIED_RACE;
	else if (line->kind == LINE_BROUGHT)
		read_judge(joining, operation);
	else if (line->kind == LINE_READ_BACK)
		readback_judge(joining, operation);
	else if (line->kind == LINE_FETCHED)
		atomic_judge_fetch(joining, operation);
	else if (operation->action == ACTION_READ)
		order_note_flush(joining->join, operation);
	else if (!joining->process->local->has_helper)
		vector_push(&joining->join->suspects, operation_hold(operation));
	line->len = line->kind == LINE_POSTED ? operation->len : 0;
	operation_release(joining->worker, operation);
}

/* The process was in no call from then until now. */
static void judge_suspects(const struct joining *joining, int64_t since)
{
	const struct process *process = joining->process;

	vector_each(item, &joining->join->suspects) {
		struct operation *operation = *item;
		const struct process *sender = operation->origin.process;

		if (model_surely_before(joining->model, process, since, sender,
					operation->origin.time) &&
		    model_surely_before(joining->model, sender, operation->completed, process,
					joining->now) &&
		    process->whole_until == NEVER) {
			operation->completed_early = true;
			notice_give(joining, NOTICE_COMPLETED_EARLY, EVERYBODY, operation, NULL);
		}
		operation_release(joining->worker, operation);
	}
	joining->join->suspects.count = 0;
}

/* No absence that is still to come can have begun before their posts. */
static void acquit_suspects(const struct joining *joining)
{
	const struct local *local = joining->process->local;
	struct join *join = joining->join;
	int64_t earliest = joining->process->busy_until;
	size_t kept = 0;

	for (size_t i = local->log.lines.count; i-- > local->routed;)
		if (local->log.lines.items[i].kind == LINE_ABSENT)
			earliest = local->log.lines.items[i].since;
	vector_each(suspect, &join->suspects) {
		if ((*suspect)->origin.time > earliest)
			join->suspects.items[kept++] = *suspect;
		else
			operation_release(joining->worker, *suspect);
	}
	join->suspects.count = kept;
}

static void swap_last_content(struct join *join, struct arrival *arrival)
{
	if (!sum_known(arrival->content.sum) || arrival->receive->multi ||
	    (join->last_contents.count == MAX_LAST_CONTENTS &&
	     !map_get(&join->last_contents, arrival->buf)))
		return;

	struct content *last = map_obtain(&join->last_contents, arrival->buf, sizeof(*last));

	arrival->before = *last;
	*last = content_copy(&arrival->content);
}

/* Across hosts the send may still be to come, so the arrival waits for as long as clocks differ. */
static void take_arrival(const struct joining *joining, struct arrival *arrival)
{
	if (arrival->receive)
		swap_last_content(joining->join, arrival);
	if (joining->model->uncertainty) {
		arrival->due = arrival->origin.time + joining->model->uncertainty + 1;
		list_append(&joining->join->unsettled, &arrival->link);
		return;
	}
	matching_settle(joining, arrival);
	arrival_release(joining->worker, arrival);
}

static bool attach_inspection(const struct list *arrivals, struct inspection_record *inspection)
{
	list_each_reverse(arrival, arrivals, struct arrival, link) {
		if (arrival->buf == inspection->buf) {
			if (!arrival->inspection)
				arrival->inspection = duplicate(inspection, sizeof(*inspection));
			return true;
		}
	}
	return false;
}

static void take_inspection(const struct joining *joining, struct inspection_record *inspection)
{
	if (inspection->purpose != PURPOSE_MESSAGE)
		remote_inspect(joining, inspection);
	else if (!attach_inspection(&joining->join->unsettled, inspection))
		attach_inspection(&joining->join->doubted_messages, inspection);
	free(inspection);
}

static void take_region(const struct joining *joining, struct object *region, bool forgotten)
{
	struct join *join = joining->join;
	uint64_t key = key_in_domain(region, region->region->key);

	if (!forgotten || map_get(&join->regions, key) == region)
		object_release(map_remove(&join->regions, key));
	if (!forgotten) {
		map_put(&join->regions, key, region);
		return;
	}
	snapshots_forget(joining->worker, join, region->id);
	object_release(region);
}

static void take_delivered(const struct joining *joining, struct operation *operation)
{
	take_post(joining, operation);
	operation_release(joining->worker, operation);
}

static void take_own(const struct joining *joining, const struct line *line)
{
	if (line->kind == LINE_ARRIVED)
		take_arrival(joining, line->arrival);
	else if (line->kind == LINE_DELIVERED)
		take_delivered(joining, line->operation);
	else if (line->kind == LINE_LOOKED)
		remote_look(joining, line->look);
	else if (line->kind == LINE_SNAPSHOT)
		snapshots_take(joining, line->snapshot);
	else if (line->kind == LINE_INSPECTED)
		take_inspection(joining, line->inspection);
	else if (line->kind == LINE_ABSENT)
		judge_suspects(joining, line->since);
	else
		take_region(joining, line->region, line->kind == LINE_FORGOTTEN);
}

static bool is_own(const struct line *line)
{
	return line->kind >= LINE_ARRIVED && line->kind != LINE_NOTICE;
}

static int by_time(const void *a, const void *b)
{
	const struct line *first = a, *second = b;
	const struct operation *one = first->operation, *other = second->operation;

	if (first->time != second->time)
		return ORDER(first->time, second->time);
	if (one->origin.process != other->origin.process)
		return ORDER(one->origin.process, other->origin.process);
	return one != other ? ORDER(one->serial, other->serial) : ORDER(first->kind, second->kind);
}

/* Each sender's are in order, and often there is only one. */
static void fill_inbox(const struct engine *engine, const struct process *process)
{
	struct log *inbox = &process->join->inbox;
	bool in_order = true;

	for (unsigned i = 0; i < engine->team.started; i++) {
		struct log *sent = &engine->workers[i].outboxes[process->index].sent;

		vector_each(line, &sent->lines) {
			const struct line *last =
				inbox->lines.count ? &inbox->lines.items[inbox->lines.count - 1]
						   : NULL;

			in_order = in_order && (!last || by_time(last, line) <= 0);
			log_add(inbox, *line);
		}
		if (sent->lines.count)
			sent->lines.count = 0;
	}
	if (!in_order)
		vector_sort(&inbox->lines, by_time);
}

static void prefetch(const void *start, size_t size)
{
	for (size_t at = 0; at < size; at += 64)
		__builtin_prefetch((const char *)start + at, 1);
}

/* An operation that is further off, and the flow of one that was fetched before. */
static void prefetch_sent(const struct join *join, size_t next)
{
	const struct line *lines = join->inbox.lines.items;

	if (next + PREFETCHED < join->inbox.lines.count)
		prefetch(lines[next + PREFETCHED].operation,
			 offsetof(struct operation, thread_index));
	if (next + 1 < join->inbox.lines.count)
		map_prefetch(&join->flows, lines[next + 1].operation->origin.process->index);
}

/* The arrivals that are further off, and the receives of those that were fetched before. */
static void prefetch_arrivals(const struct line *lines, size_t count)
{
	for (size_t at = PREFETCHED; at < count && at < 4 * PREFETCHED; at++) {
		if (lines[at].kind != LINE_ARRIVED)
			continue;
		if (at >= 3 * PREFETCHED)
			prefetch(lines[at].arrival, sizeof(struct arrival));
		else if (at < 2 * PREFETCHED && lines[at].arrival->receive)
			prefetch(lines[at].arrival->receive, offsetof(struct operation, thread));
	}
}

void join_destination(struct joining *joining, int64_t limit)
{
	const struct local *local = joining->process->local;
	struct join *join = joining->join;

	fill_inbox(joining->model->engine, joining->process);

	struct line *own = local->log.lines.items, *sent = join->inbox.lines.items;

	for (size_t i = 0, j = 0; i < local->routed || j < join->inbox.lines.count;) {
		if (i < local->routed && !is_own(&own[i])) {
			i++;
			continue;
		}

		bool sent_first = j < join->inbox.lines.count &&
				  (i == local->routed || sent[j].time <= own[i].time);
		struct line *line = sent_first ? &sent[j++] : &own[i++];

		if (sent_first)
			prefetch_sent(join, j);
		else
			prefetch_arrivals(&own[i], local->routed - i);
		ripen(joining, line->time);
		joining->now = line->time;
		if (sent_first)
			take_sent(joining, line);
		else
			take_own(joining, line);
	}
	ripen(joining, limit - 1);
	if (join->suspects.count)
		acquit_suspects(joining);
}
