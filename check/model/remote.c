#include "check/model/remote.h"

#include "check/model/blocks.h"
#include "check/model/races.h"
#include "check/model/written.h"
#include "format/ofi.h"
#include "format/pattern.h"

#include <sys/param.h>

enum {
	/* How many writes to one place are remembered, for messages that are still on their way. */
	HISTORY_DEPTH = 4,
	MAX_PREDICTED = 64 * 1024 * 1024,
};

struct object *remote_locate(const struct object *endpoint, struct target target, uint64_t *local)
{
	struct object *object = region_by_key(endpoint, target.key);

	if (!object)
		return NULL;

	if (!region_holds(object->region, target.addr, target.len))
		return NULL;
	*local = object->region->start + (target.addr - object->region->remote_start);
	return object;
}

bool remote_source_is_registered(const struct operation *operation)
{
	const struct object *object = region_by_lkey(operation->endpoint, operation->lkey);
	bool is_written = operation->action != ACTION_SEND && operation->action != ACTION_WRITE;
	/* Only the first element's key is on the tape. */
	uint64_t len = operation->in_pieces ? 1 : operation->len;

	if (!operation->len || operation->injects || !operation->buf)
		return true;
	return object && object->closed >= operation->origin.time &&
	       (!is_written || object->region->access & OFI_RECV) &&
	       region_holds(object->region,
			    operation->buf - object->region->start + object->region->remote_start,
			    len);
}

static bool in_order(const struct operation *first, const struct operation *second, uint64_t order)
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

static void limit_history(struct model *model, struct operation *write)
{
	for (unsigned depth = 0; write && depth < HISTORY_DEPTH; depth++)
		write = write->earlier;
	if (write && write->earlier) {
		struct operation *forgotten = write->earlier;

		write->earlier = NULL;
		operation_release(model, forgotten);
	}
}

#define written_each(range, operation) \
	for (struct written *range = \
		     written_first((operation)->target->opened.process, (operation)->local, \
				   (operation)->local + (operation)->len); \
	     range; range = written_first(range->process, range->end, \
					  (operation)->local + (operation)->len))

static void post_write(struct model *model, struct operation *write)
{
	written_each(range, write) {
		struct operation *earlier = range->write;

		NOTIFY(model, overwritten, earlier, write);
		earlier->overwritten = MIN(earlier->overwritten, write->origin.time);
		if (!surely_landed(model, earlier, write)) {
			write->contested |= earlier->endpoint != write->endpoint;
			write->overtakable |=
				!in_order(earlier, write, OFI_ORDER_WAW | OFI_ORDER_RMA_WAW);
		}
		if (!write->earlier)
			write->earlier = operation_hold(earlier);
	}
	limit_history(model, write);
	written_put(model, write);
	if (write->label)
		map_put(&model->by_label, write->label, write);
}

/* In a replay only our writes change the target, so what a read must bring can be worked out. */
static void predict_read(struct model *model, struct operation *read)
{
	unsigned char *bytes = allocate(read->len, 1);
	uint32_t blocks[MAX_BLOCKS];

	read->settled_source = !read->target->opened.process->forgot_writes &&
			       !read->target->opened.process->last_scattered;
	written_each(range, read) {
		const struct operation *write = range->write;
		uint64_t start = MAX(range->start, read->local);
		uint64_t end = MIN(range->end, read->local + read->len);

		pattern_fill(bytes + (start - read->local), end - start, write->label,
			     start - write->local);
		read->settled_source &= write->label && !write->failed && !write->contested &&
					!write->overtakable && surely_landed(model, write, read);
	}

	struct payload payload = {&(struct iovec){bytes, read->len}, 1, 0, read->len, NULL};
	uint32_t sum = range_sum(read->content.addr, &payload, blocks);
	size_t count = range_block_count(read->content.addr, read->len);

	content_set(&read->content, sum,
		    (struct bytes){(unsigned char *)blocks, count * sizeof(*blocks)});
	free(bytes);
}

static void post_read(struct model *model, struct operation *read)
{
	const struct written *range =
		written_first(read->target->opened.process, read->local, read->local + read->len);

	read->earlier = range ? operation_hold(range->write) : NULL;
	if (model->of_replay && read->len <= MAX_PREDICTED && !read->content.block_count)
		predict_read(model, read);
	if (read->signalled)
		return;
	read->excuse = EXCUSE_SILENT;
	if (model->of_replay) {
		struct map *reads = &read->origin.process->silent_reads;

		operation_release(model, map_remove(reads, read->buf));
		map_put(reads, read->buf, operation_hold(read));
	}
}

void remote_inspect_read(struct model *model, const struct inspection_record *inspection)
{
	struct operation *read = map_remove(&model->process->silent_reads, inspection->buf);

	if (read && read->content.sum == inspection->found)
		operation_judge(read, VERDICT_VERIFIED);
	else if (read)
		read->excuse = EXCUSE_RACE;
	operation_release(model, read);
}

void remote_post(struct model *model, struct operation *operation)
{
	bool reads = operation->action == ACTION_READ;
	uint32_t sum = operation->content.sum;

	operation->excuse = reads	     ? EXCUSE_UNKNOWN_CONTENT
			    : sum_known(sum) ? EXCUSE_UNANNOUNCED
					     : excuse_for_sum(sum);
	operation->region = remote_locate(
		operation->target,
		(struct target){operation->content.addr, operation->len, operation->key},
		&operation->local);
	if (sum == SUM_SCATTERED || (operation->region && operation->region->region->scattered)) {
		operation->excuse = EXCUSE_SCATTERED;
		operation->scattered = true;
		if (!reads)
			operation->target->opened.process->last_scattered =
				operation->origin.time + 1;
	} else if (operation->region && reads) {
		post_read(model, operation);
	} else if (operation->region) {
		post_write(model, operation);
	}
}

void remote_finish(struct model *model, struct operation *operation)
{
	bool fetches =
		operation->action == ACTION_READ || call_has(operation->origin.call, TRAIT_FETCHES);

	if (!operation->target || operation->failed || operation->guessed)
		return;
	if (operation->delivery_complete || fetches)
		operation->landed = MIN(operation->landed, operation->completed);
	if (operation->action == ACTION_READ &&
	    operation->endpoint->grant.order & (OFI_ORDER_RAW | OFI_ORDER_RMA_RAW)) {
		struct channel *channel =
			model_channel(model, operation->endpoint, operation->target);

		channel->flush_posted = operation->origin.time;
		channel->flush_completed = operation->completed;
	}
}

enum promise remote_promise(struct model *model, const struct operation *write,
			    const struct operation *message)
{
	const struct channel *channel = model_channel(model, write->endpoint, write->target);

	if (write == message)
		return PROMISE_COMPLETION;
	if (write->endpoint->grant.device && in_order(write, message, OFI_ORDER_SAW))
		return PROMISE_ORDER;
	if (write->delivery_complete && write->completed <= message->origin.time)
		return PROMISE_DELIVERY;
	if (in_order(write, message, OFI_ORDER_SAW))
		return PROMISE_ORDER;
	if (message->fenced && message->endpoint == write->endpoint &&
	    (message->delivery_complete || write->delivery_complete))
		return PROMISE_FENCE;
	if (channel->flush_posted > write->origin.time &&
	    channel->flush_completed <= message->origin.time)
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
	return read->target->opened.process->last_scattered ||
	       races_overwritten(read->origin.process, read->lowest, read->highest,
				 (struct spell){read->origin.time, NEVER}, read);
}

static void report_read(struct model *model, struct operation *read, struct comparison comparison)
{
	struct mismatch mismatch = {
		.operation = read,
		.seen = {read->origin.process, read->origin.call, 0, model->now},
		.promise = PROMISE_DELIVERY,
		.nature = comparison.zeros || comparison.as_earlier ? NATURE_STALE : NATURE_UNKNOWN,
		.offset = comparison.first_bad,
		.block_end = comparison.first_bad_end,
		.zeros = comparison.zeros,
		.came_later = NEVER};

	operation_judge(read, VERDICT_MISMATCHED);
	NOTIFY(model, mismatched, &mismatch);
}

/* Outside a replay the target may have changed its own memory, so a difference proves nothing. */
void remote_read(struct model *model, struct operation *read, const struct completion_record *entry)
{
	static const struct content nothing;
	struct operation *write = read->earlier;
	struct content found = {.addr = read->content.addr, .len = entry->summed};

	if (!sum_known(entry->sum)) {
		read->excuse = excuse_for_sum(entry->sum);
		return;
	}
	content_set(&found, entry->sum, record_bytes(entry, entry->blocks));

	/* The addresses are comparable only through the same region. */
	if (write && write->region == read->region &&
	    comparison_agrees(compare_ranges(&write->content, &found, NULL))) {
		if (write->local <= read->local &&
		    write->local + write->len >= read->local + read->len)
			operation_judge(read, VERDICT_VERIFIED);
		if (read->local <= write->local &&
		    read->local + read->len >= write->local + write->len)
			operation_judge(write, VERDICT_VERIFIED);
	}

	struct comparison predicted = compare_ranges(&read->content, &found, &nothing);

	if (comparison_agrees(predicted) || !read->len)
		operation_judge(read, VERDICT_VERIFIED);
	else if (predicted.bad && read->settled_source && !written_meanwhile(model, read))
		report_read(model, read, predicted);
	else if (predicted.bad)
		read->excuse = EXCUSE_RACE;
	content_free(&found);
}
