/* What a read has brought: the program's own, or the recorder's. */
#include "check/model/join/join.h"
#include "check/model/races.h"
#include "format/pattern.h"

#include <sys/param.h>

enum { MAX_PREDICTED = 64 * 1024 * 1024 };

static const struct content nothing;

/* False if its bytes are not known. */
static bool fill_as(unsigned char *bytes, const struct operation *write, uint64_t offset,
		    uint64_t len)
{
	if (write->action == ACTION_WRITE) {
		pattern_fill(bytes, len, write->label, offset);
		return write->label;
	}
	if (!write->knows_values || write->len != write->atomic.size)
		return false;
	memcpy(bytes, (const unsigned char *)&write->new_value + offset, len);
	return true;
}

/* In a replay only our writes change the target, so what a read must bring can be worked out. */
static void predict(const struct joining *joining, struct operation *read)
{
	unsigned char *bytes = allocate(read->len, 1);
	uint32_t blocks[MAX_BLOCKS];

	read->settled_source = !joining->join->forgot_writes && !joining->join->last_scattered;
	written_each(range, read) {
		const struct operation *write = range->write;
		uint64_t start = MAX(range->start, read->local);
		uint64_t end = MIN(range->end, read->local + read->len);

		read->settled_source &= fill_as(bytes + (start - read->local), write,
						start - write->local, end - start) &&
					!write->failed && !write->contested &&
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

void read_post(const struct joining *joining, struct operation *read)
{
	const struct written *range =
		written_first(joining->process, read->local, read->local + read->len);

	read->earlier = range ? operation_hold(range->write) : NULL;
	if (joining->model->of_replay && read->len <= MAX_PREDICTED && !read->content.block_count)
		predict(joining, read);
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
				 (struct period){read->origin.time, read->brought->time}, read);
}

/* Any that was posted by then, and is not known to have landed before. */
bool read_may_race(const struct model *model, const struct operation *read, int64_t until)
{
	written_each(range, read) {
		const struct operation *write = range->write;

		while (write && write->origin.time > until + model->uncertainty)
			write = write->earlier;
		if (write ? !surely_landed(model, write, read) &&
				    write->origin.time > read->origin.time - HORIZON
			  : range->since <= until + model->uncertainty)
			return true;
	}
	return false;
}

static void report(const struct joining *joining, struct operation *read,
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

static bool covers(const struct operation *outer, const struct operation *inner)
{
	return outer->local <= inner->local &&
	       outer->local + outer->len >= inner->local + inner->len;
}

/* The addresses are comparable only through the same region. */
static void compare_with_write(const struct joining *joining, struct operation *read)
{
	struct operation *write = read->earlier;

	if (!write || write->region != read->region || !is_comparable(write, read->len))
		return;

	const struct operation *older = write->earlier;
	struct comparison comparison = compare_ranges(
		&write->content, &read->brought->content,
		older && older->region == write->region ? &older->content : &nothing);
	bool is_stale = comparison.zeros ? joining->model->of_replay : comparison.as_earlier;

	if (comparison_agrees(comparison) && covers(write, read))
		operation_judge(read, VERDICT_VERIFIED);
	if (comparison_agrees(comparison) && covers(read, write))
		operation_judge(write, VERDICT_VERIFIED);
	if (comparison.bad && !read->brought->unsure && !read->settled_source &&
	    (is_stale || (joining->model->has_failure && !joining->model->of_replay)))
		remote_doubt(joining, (struct remote_doubt){
					      .operation = write,
					      .witness = WITNESS_READ,
					      .told_by = read,
					      .promise = surely_landed(joining->model, write, read)
								 ? PROMISE_DELIVERY
							 : in_order(write, read) ? PROMISE_ORDER
										 : PROMISE_NONE,
					      .seen = {read->origin.process, read->origin.call, 0,
						       joining->now},
					      .comparison = comparison});
}

static void compare_with_second_read(const struct joining *joining, struct operation *read)
{
	const struct later_sum *first = read->brought, *second = read->read_back;

	if (!first || !first->joined || !second || !second->joined ||
	    !sum_known(first->content.sum))
		return;
	if (first->content.sum == second->content.sum) {
		operation_judge(read, VERDICT_VERIFIED);
		return;
	}

	struct comparison comparison = compare_ranges(&second->content, &first->content, &nothing);
	int64_t until = MAX(first->time, second->time);

	read->why_unverified = UNVERIFIED_TOO_LATE;
	if (comparison.bad && !first->unsure && read->region && !read->scattered)
		remote_doubt(joining,
			     (struct remote_doubt){
				     .operation = read,
				     .witness = WITNESS_READBACK,
				     .promise = PROMISE_DELIVERY,
				     .seen = {read->origin.process, CALL_READBACK, 0, joining->now},
				     .seen_until = until,
				     .comparison = comparison});
}

void read_judge(const struct joining *joining, struct operation *read)
{
	const struct content *found = &read->brought->content;

	read->brought->joined = true;
	if (!sum_known(found->sum)) {
		read->why_unverified = unverified_by_sum(found->sum);
		return;
	}
	if (read->why_unverified == UNVERIFIED_SILENT)
		read->why_unverified = UNVERIFIED_UNKNOWN_CONTENT;
	compare_with_write(joining, read);
	compare_with_second_read(joining, read);

	struct comparison predicted = compare_ranges(&read->content, found, &nothing);

	if (comparison_agrees(predicted) || !read->len)
		operation_judge(read, VERDICT_VERIFIED);
	else if (predicted.bad && read->settled_source && !written_meanwhile(joining->model, read))
		report(joining, read, predicted);
	else if (predicted.bad)
		read->why_unverified = UNVERIFIED_RACE;
	else if (!read->verdict && read->region && !read->scattered && !joining->model->of_replay)
		snapshots_follow_read(joining, read);
}

void readback_judge(const struct joining *joining, struct operation *operation)
{
	struct later_sum *found = operation->read_back;
	const struct operation *older = operation->earlier;

	found->joined = true;
	if (operation->action == ACTION_READ) {
		compare_with_second_read(joining, operation);
		return;
	}
	if (sum_known(found->content.sum) && found->content.sum == operation->content.sum) {
		operation_judge(operation, VERDICT_VERIFIED);
		return;
	}

	struct comparison comparison = compare_ranges(
		&operation->content, &found->content,
		older && older->region == operation->region ? &older->content : &nothing);

	if (comparison.bad && operation->region && !operation->scattered)
		remote_doubt(
			joining,
			(struct remote_doubt){
				.operation = operation,
				.witness = WITNESS_READBACK,
				.promise = found->unsure ? PROMISE_NONE : PROMISE_DELIVERY,
				.seen = {operation->origin.process, CALL_READBACK, 0, joining->now},
				.seen_until = found->time,
				.comparison = comparison});
}
