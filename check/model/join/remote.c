/* One-sided operations: where they go, and what is known of their data. */
#include "check/model/join/join.h"
#include "check/model/races.h"
#include "check/model/written.h"
#include "format/pattern.h"

#include <sys/param.h>

enum {
	/* How many writes to one place are remembered, for messages that are still on their way. */
	HISTORY_DEPTH = 4,
	MAX_PREDICTED = 64 * 1024 * 1024,
};

static bool in_order(const struct operation *first, const struct operation *second,
		     enum order order)
{
	return first->endpoint == second->endpoint && first->target == second->target &&
	       first->endpoint->grant.order & order;
}

static bool surely_landed(const struct model *model, const struct operation *write,
			  const struct operation *next)
{
	return model_surely_before(model, write->origin.process, write->landed,
				   next->origin.process, next->origin.time);
}

static void limit_history(struct worker *worker, struct operation *write)
{
	for (unsigned depth = 0; write && depth < HISTORY_DEPTH; depth++)
		write = write->earlier;
	if (write && write->earlier) {
		struct operation *forgotten = write->earlier;

		write->earlier = NULL;
		operation_release(worker, forgotten);
	}
}

#define written_each(range, operation) \
	for (struct written *range = \
		     written_first((operation)->target->opened.process, (operation)->local, \
				   (operation)->local + (operation)->len); \
	     range; range = written_first((operation)->target->opened.process, range->end, \
					  (operation)->local + (operation)->len))

static void note_rival(struct operation *write, const struct operation *earlier)
{
	write->contested |= earlier->endpoint != write->endpoint;
	write->overtakable |= !in_order(earlier, write, ORDER_WRITE);
}

/* Of writes that nothing orders, any can be the last to land, however many were posted after it. */
static void meet_buried(const struct joining *joining, struct operation *write)
{
	struct join *join = joining->join;
	int64_t long_ago = write->origin.time - HORIZON;
	size_t kept = 0;

	vector_each(range, &join->buried) {
		struct operation *earlier = range->write;

		if (range->start < write->local + write->len && write->local < range->end) {
			if (surely_landed(joining->model, earlier, write) ||
			    earlier->completed < long_ago) {
				operation_release(joining->worker, earlier);
				continue;
			}
			note_rival(write, earlier);
		}
		join->buried.items[kept++] = *range;
	}
	join->buried.count = kept;
	write->overtakable |= join->lost_buried && join->lost_buried > long_ago;
}

static void post_write(const struct joining *joining, struct operation *write)
{
	meet_buried(joining, write);
	written_each(range, write) {
		struct operation *earlier = range->write;
		struct notice *notice =
			notice_give(joining, NOTICE_OVERWRITTEN, EVERYBODY, write, NULL);

		if (notice)
			notice->other = operation_hold(earlier);
		earlier->overwritten = MIN(earlier->overwritten, write->origin.time);
		if (!surely_landed(joining->model, earlier, write) &&
		    !in_order(earlier, write, ORDER_WRITE)) {
			note_rival(write, earlier);
			written_bury(joining, *range);
		}
		if (!write->earlier)
			write->earlier = operation_hold(earlier);
	}
	limit_history(joining->worker, write);
	written_put(joining, write);
	if (write->label)
		label_put(joining->model->engine, write);
}

/* In a replay only our writes change the target, so what a read must bring can be worked out. */
static void predict_read(const struct joining *joining, struct operation *read)
{
	unsigned char *bytes = allocate(read->len, 1);
	uint32_t blocks[MAX_BLOCKS];

	read->settled_source = !joining->join->forgot_writes && !joining->join->last_scattered;
	written_each(range, read) {
		const struct operation *write = range->write;
		uint64_t start = MAX(range->start, read->local);
		uint64_t end = MIN(range->end, read->local + read->len);

		pattern_fill(bytes + (start - read->local), end - start, write->label,
			     start - write->local);
		read->settled_source &= write->label && !write->failed && !write->contested &&
					!write->overtakable &&
					surely_landed(joining->model, write, read);
	}

	struct payload payload = {&(struct iovec){bytes, read->len}, 1, 0, read->len, NULL};
	uint32_t sum = range_sum(read->content.addr, &payload, blocks);
	size_t count = range_block_count(read->content.addr, read->len);

	content_set(&read->content, sum,
		    (struct bytes){(unsigned char *)blocks, count * sizeof(*blocks)});
	free(bytes);
}

static void post_read(const struct joining *joining, struct operation *read)
{
	const struct written *range =
		written_first(joining->process, read->local, read->local + read->len);

	read->earlier = range ? operation_hold(range->write) : NULL;
	if (joining->model->of_replay && read->len <= MAX_PREDICTED && !read->content.block_count)
		predict_read(joining, read);
	if (!read->signalled)
		read->why_unverified = UNVERIFIED_SILENT;
}

static void note_served(const struct joining *joining, struct operation *operation)
{
	struct process *process = joining->process;
	struct operation *last = process->last_written;
	bool reads = counted_as(operation) == COUNTED_READS;

	operation->target->endpoint->counts[reads ? COUNTED_PEERS_READS : COUNTED_PEERS_WRITES]++;
	if (reads)
		return;
	if (!last || operation->origin.time - last->origin.time >= WAITING)
		process->written_since = operation->origin.time;
	process->last_written = operation_hold(operation);
	operation_release(joining->worker, last);
}

void remote_post(const struct joining *joining, struct operation *operation)
{
	bool reads = operation->action == ACTION_READ;
	uint32_t sum = operation->content.sum;

	operation->why_unverified = reads	     ? UNVERIFIED_UNKNOWN_CONTENT
				    : sum_known(sum) ? UNVERIFIED_UNANNOUNCED
						     : unverified_by_sum(sum);
	note_served(joining, operation);
	operation->named = object_hold(region_by_key(operation->target, operation->key));
	operation->region = remote_locate(
		operation->target,
		(struct target){operation->content.addr, operation->len, operation->key},
		&operation->local);
	if (sum == SUM_SCATTERED || (operation->region && operation->region->region->scattered)) {
		operation->why_unverified = UNVERIFIED_SCATTERED;
		operation->scattered = true;
		if (!reads)
			joining->join->last_scattered = operation->origin.time + 1;
	} else if (operation->region && reads) {
		post_read(joining, operation);
	} else if (operation->region) {
		post_write(joining, operation);
	}
}

static uint64_t flush_key(const struct operation *operation)
{
	return hash_pair((uintptr_t)operation->endpoint, (uintptr_t)operation->target);
}

enum promise remote_promise(const struct join *join, const struct operation *write,
			    const struct operation *message)
{
	/* The latest read that ordering puts behind writes. */
	const struct period *flush = map_get(&join->flushes, flush_key(write));
	bool ordered = in_order(write, message, ORDER_SEND);

	if (write == message)
		return PROMISE_COMPLETION;
	/* On a work queue every write is acknowledged, so order says more. */
	if (write->delivery_complete && write->completed <= message->origin.time &&
	    !(ordered && work_queue_of(write->endpoint)))
		return PROMISE_DELIVERY;
	if (ordered)
		return PROMISE_ORDER;
	if (message->fenced && message->endpoint == write->endpoint &&
	    (message->delivery_complete || write->delivery_complete))
		return PROMISE_FENCE;
	if (flush && flush->start > write->origin.time && flush->end <= message->origin.time)
		return PROMISE_FLUSH;
	return PROMISE_NONE;
}

static bool written_meanwhile(const struct model *model, const struct operation *read)
{
	written_each(range, read) {
		if (!model_surely_before(model, range->write->origin.process,
					 range->write->origin.time, read->origin.process,
					 read->origin.time))
			return true;
	}
	return read->target->opened.process->join->last_scattered ||
	       races_overwritten(read->origin.process, read->lowest, read->highest,
				 (struct period){read->origin.time, read->completed}, read);
}

static void report_read(const struct joining *joining, struct operation *read,
			struct comparison comparison)
{
	struct mismatch mismatch = {
		.operation = read,
		.seen = {read->origin.process, read->origin.call, 0, joining->now},
		.promise = PROMISE_DELIVERY,
		.nature = comparison.zeros || comparison.as_earlier ? NATURE_STALE : NATURE_UNKNOWN,
		.offset = comparison.first_bad,
		.block_end = comparison.first_bad_end,
		.zeros = comparison.zeros,
		.came_later = NEVER};

	mismatch_report(joining, read, NULL, &mismatch);
}

/* Outside a replay the target may have changed its own memory, so a difference proves nothing. */
static void judge_read(const struct joining *joining, struct operation *read)
{
	static const struct content nothing;
	struct operation *write = read->earlier;
	const struct content *found = read->brought;

	if (!sum_known(found->sum)) {
		read->why_unverified = unverified_by_sum(found->sum);
		return;
	}
	/* The addresses are comparable only through the same region. */
	if (write && write->region == read->region &&
	    comparison_agrees(compare_ranges(&write->content, found, NULL))) {
		if (write->local <= read->local &&
		    write->local + write->len >= read->local + read->len)
			operation_judge(read, VERDICT_VERIFIED);
		if (read->local <= write->local &&
		    read->local + read->len >= write->local + write->len)
			operation_judge(write, VERDICT_VERIFIED);
	}

	struct comparison predicted = compare_ranges(&read->content, found, &nothing);

	if (comparison_agrees(predicted) || !read->len)
		operation_judge(read, VERDICT_VERIFIED);
	else if (predicted.bad && read->settled_source && !written_meanwhile(joining->model, read))
		report_read(joining, read, predicted);
	else if (predicted.bad)
		read->why_unverified = UNVERIFIED_RACE;
}

void remote_read(const struct joining *joining, struct operation *read)
{
	if (read->brought)
		judge_read(joining, read);
	if (!read->guessed && read->endpoint->grant.order & ORDER_READ)
		*(struct period *)map_obtain(&joining->join->flushes, flush_key(read),
					     sizeof(struct period)) =
			(struct period){read->origin.time, read->completed};
}
