/*
 * Other bytes were seen in the range of a write or a read. That waits for evidence that explains
 * it, and then is as certain as it is that the target did not store them.
 */
#include "check/model/join/join.h"
#include "check/model/races.h"

#include <sys/param.h>

/* A target may well store again a word or two that it had been sent before. */
enum { FEW_BYTES = 16 };

struct remote_doubt *remote_doubt_of(const struct join *join, const struct operation *operation)
{
	if (operation->doubted)
		list_each_reverse(doubt, &join->doubted_writes, struct remote_doubt, link)
			if (doubt->operation == operation)
				return doubt;
	return NULL;
}

struct remote_doubt *remote_doubt(const struct joining *joining, struct remote_doubt given)
{
	struct operation *operation = given.operation;
	struct remote_doubt *doubt = remote_doubt_of(joining->join, operation);
	int64_t last_scattered = joining->join->last_scattered;

	if (doubt)
		return doubt;
	doubt = duplicate(&given, sizeof(given));
	operation_hold(operation)->doubted = true;
	operation_hold(doubt->told_by);
	doubt->earlier = operation_hold(operation->earlier);
	doubt->seen_until = MAX(doubt->seen_until, doubt->seen.time);
	doubt->came_later = NEVER;
	doubt->raced = operation->contested ||
		       (last_scattered && last_scattered > operation->origin.time - HORIZON);
	doubt->due =
		doubt_due(joining, (struct origin){.time = MAX(doubt->seen.time, joining->now)});
	list_append(&joining->join->doubted_writes, &doubt->link);
	vector_push(&joining->worker->new_write_doubts, doubt);
	return doubt;
}

static bool buffer_raced(const struct operation *read)
{
	const struct process *reader = read->origin.process;

	return races_overwritten(reader, read->lowest, read->highest,
				 (struct period){read->origin.time, read->brought->time}, read) ||
	       races_written_by_peer(reader, read->lowest, read->highest, read->brought->time);
}

void remote_examine(const struct model *model, struct remote_doubt *doubt)
{
	const struct operation *operation = doubt->operation;
	int64_t until = doubt->seen_until + model->uncertainty;

	doubt->raced |= races_overwritten(
		operation->target->opened.process, operation->local,
		operation->local + operation->len,
		(struct period){operation->origin.time - model->uncertainty, until}, NULL);
	if (operation->action == ACTION_READ) {
		doubt->raced |= buffer_raced(operation) ||
				read_may_race(model, operation, doubt->seen_until);
		return;
	}
	doubt->reposted = races_source_reposted(operation, until, SUM_OFF);
	doubt->raced |= races_source_overwritten(operation, until) ||
			(doubt->witness == WITNESS_READ && buffer_raced(doubt->told_by));
}

static enum nature nature_of(const struct remote_doubt *doubt)
{
	const struct comparison *comparison = &doubt->comparison;
	bool as_before = comparison->as_before && doubt->operation->action == ACTION_WRITE;

	/* A target that has used the data may well clear it. */
	bool is_unwritten = comparison->zeros && doubt->witness != WITNESS_READBACK;

	if (doubt->came_later != NEVER || comparison->as_earlier || is_unwritten || as_before)
		return NATURE_STALE;
	return comparison->good_after_bad && comparison->unlike_earlier ? NATURE_CORRUPT
									: NATURE_UNKNOWN;
}

static bool shows_older_write(const struct remote_doubt *doubt)
{
	return doubt->comparison.as_earlier && !doubt->comparison.zeros;
}

static bool source_did_harm(const struct joining *joining, const struct mismatch *mismatch)
{
	return tape_ended_badly(mismatch->seen.process->tape) &&
	       source_judge(joining, mismatch) == SOURCE_CHANGED;
}

bool shows_scratch(const struct inspection_record *inspection)
{
	return inspection->wrong && inspection->wrong < sizeof(uint64_t) &&
	       inspection->offset + inspection->wrong < inspection->len;
}

/* Unless the message gave the length too, the target may have used the data and then changed it. */
static bool weigh_announced(const struct joining *joining, const struct remote_doubt *doubt,
			    struct mismatch *mismatch)
{
	if (doubt->inspection.len)
		mismatch_refine(joining, mismatch, &doubt->inspection);
	if (!doubt->promise && shows_scratch(&doubt->inspection)) {
		if (doubt->came_later != NEVER)
			return doubt->arrival || doubt->told_by;
		mismatch->promise = PROMISE_ARRIVAL;
		mismatch->nature = NATURE_CORRUPT;
		mismatch->told_by = NULL;
	}
	if (joining->model->of_replay || doubt->gives_length || doubt->came_later != NEVER ||
	    shows_older_write(doubt) || source_did_harm(joining, mismatch))
		return true;
	/* So the look tells no more than a snapshot would. */
	mismatch->witness = WITNESS_SNAPSHOT;
	mismatch->certainty = CERTAINTY_SUSPECT;
	mismatch->seen.call = CALL_LOOK;
	return joining->model->has_failure && doubt->promise && !doubt->operation->verdict;
}

/* Its only thread was inside one call all along. */
static bool target_stood_still(const struct model *model, const struct remote_doubt *doubt)
{
	const struct process *target = doubt->operation->target->opened.process;
	int64_t since = doubt->operation->origin.time - model->uncertainty;

	for (size_t i = target->tape->stores_alone ? target->episodes.count : 0; i--;) {
		const struct episode *episode = &target->episodes.items[i];

		if (episode->kind == EPISODE_BLOCKED && episode->during.start <= since)
			return episode->is_one_call &&
			       episode->during.end > doubt->seen_until + model->uncertainty;
	}
	return false;
}

static bool went_wrong(const struct remote_doubt *doubt)
{
	const struct operation *operation = doubt->operation;

	return tape_ended_badly(operation->origin.process->tape) ||
	       tape_ended_badly(operation->target->opened.process->tape) ||
	       tape_ended_badly(doubt->seen.process->tape);
}

/* One process wrote twice. Nothing ordered the two, or its own read behind the second. */
static bool is_unordered(const struct model *model, const struct remote_doubt *doubt)
{
	const struct operation *write = doubt->operation;
	/* A replay's memory starts as zeros, and its target stores nothing. */
	bool is_unwritten = model->of_replay && doubt->comparison.zeros && !doubt->earlier;

	if (!is_unwritten &&
	    (!shows_older_write(doubt) || doubt->earlier->origin.process != write->origin.process))
		return false;
	if (doubt->witness == WITNESS_READ &&
	    doubt->told_by->origin.process == write->origin.process)
		return write->overtakable || !doubt->promise;
	return doubt->earlier && write->overtakable && write->completed <= doubt->seen.time;
}

/* No other write can have shown in its read-back: those had the same bytes, or were fenced. */
static bool was_read_back_alone(const struct model *model, const struct remote_doubt *doubt)
{
	const struct operation *write = doubt->operation;
	const struct join *join = write->target->opened.process->join;
	bool is_fenced = doubt->promise && work_queue_of(write->endpoint);
	int64_t last_rival = is_fenced ? join->last_contest : join->last_change;

	return doubt->witness == WITNESS_READBACK && write->action == ACTION_WRITE &&
	       (!last_rival ||
		last_rival <
			write->origin.time - (write->overtakable ? HORIZON : model->uncertainty));
}

/* False if it is not worth telling. */
static bool weigh_stored(const struct joining *joining, const struct remote_doubt *doubt,
			 struct mismatch *mismatch)
{
	const struct model *model = joining->model;
	const struct operation *operation = doubt->operation;
	bool is_over = operation->completed <= doubt->seen.time || doubt->promise;

	/* Before its end, a replay's target looks without waiting for anything to land. */
	if (doubt->inspection.len && operation->overwritten != NEVER)
		return false;
	if (is_unordered(model, doubt)) {
		mismatch->is_older_write = true;
		mismatch->certainty = went_wrong(doubt) ? CERTAINTY_FULL : CERTAINTY_LIKELY;
		return went_wrong(doubt) || model->of_replay || (operation->overtakable && is_over);
	}
	if (doubt->inspection.len && !operation->overtakable) {
		mismatch->certainty = CERTAINTY_LIKELY;
		return true;
	}
	if (model->of_replay || (operation->overtakable && !was_read_back_alone(model, doubt)))
		return false;
	if (doubt->witness == WITNESS_READBACK) {
		mismatch->certainty = doubt->promise && target_stood_still(model, doubt)
					      ? CERTAINTY_FULL
					      : CERTAINTY_LIKELY;
		return doubt->promise || !operation->verdict;
	}
	if (operation->verdict && !shows_older_write(doubt))
		return false;
	mismatch->certainty = doubt->witness == WITNESS_READ && doubt->promise &&
					      shows_older_write(doubt) && !operation->verdict &&
					      operation->len > FEW_BYTES && went_wrong(doubt)
				      ? CERTAINTY_FULL
				      : CERTAINTY_SUSPECT;
	/* Until it has landed, its place holds the old bytes, and one block may hold some of each.
	 */
	if (doubt->witness == WITNESS_READ && !doubt->promise)
		return is_over && mismatch->nature != NATURE_STALE &&
		       doubt->told_by->origin.process == operation->origin.process;
	return is_over || (mismatch->nature != NATURE_STALE && doubt->comparison.good_after_bad);
}

static bool is_raced(const struct model *model, const struct remote_doubt *doubt)
{
	const struct operation *operation = doubt->operation;

	if (doubt->raced || operation->failed)
		return true;
	/* Between hosts, a write may be joined after a read that it came before. */
	if (operation->action == ACTION_READ)
		return model->uncertainty && read_may_race(model, operation, doubt->seen_until);
	return operation->overwritten != NEVER && !was_read_back_alone(model, doubt) &&
	       operation->overwritten <= doubt->seen_until + model->uncertainty;
}

static void conclude(const struct joining *joining, const struct remote_doubt *doubt)
{
	const struct model *model = joining->model;
	const struct comparison *comparison = &doubt->comparison;
	struct operation *operation = doubt->operation;
	bool may_be_stored = doubt->witness >= WITNESS_SNAPSHOT;
	struct mismatch mismatch = {.operation = operation,
				    .arrival = doubt->arrival,
				    .seen = doubt->seen,
				    .promise = doubt->promise,
				    .nature = nature_of(doubt),
				    .offset = comparison->first_bad,
				    .block_end = comparison->first_bad_end,
				    .stands_there = comparison->as_earlier ? doubt->earlier : NULL,
				    .zeros = comparison->zeros,
				    .previous_content = comparison->as_before &&
							operation->action == ACTION_WRITE,
				    .all_blocks_wrong = comparison_all_bad(*comparison),
				    .came_later = doubt->came_later,
				    .reposted = doubt->reposted,
				    .witness = doubt->witness,
				    .told_by = doubt->told_by,
				    .occasion = doubt->occasion,
				    .some_blocks_right = comparison->bad < comparison->compared};

	if (is_raced(model, doubt))
		operation->why_unverified = UNVERIFIED_RACE;
	else if (doubt->seen.time >= MIN(model->whole_until, model->known_until) ||
		 operation->origin.time < model->edge || !operation->endpoint->grant.reliable)
		operation->why_unverified = UNVERIFIED_UNSURE;
	else if (!(may_be_stored ? weigh_stored : weigh_announced)(joining, doubt, &mismatch))
		operation->why_unverified = operation->overtakable && may_be_stored
						    ? UNVERIFIED_RACE
						    : UNVERIFIED_UNSURE;
	else
		mismatch_report(joining, operation, doubt->arrival, &mismatch);
}

void remote_conclude(const struct joining *joining, struct remote_doubt *doubt)
{
	conclude(joining, doubt);
	arrival_release(joining->worker, doubt->arrival);
	operation_release(joining->worker, doubt->operation);
	operation_release(joining->worker, doubt->told_by);
	operation_release(joining->worker, doubt->earlier);
	free(doubt);
}
