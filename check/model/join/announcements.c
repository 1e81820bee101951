/* Judges writes by what their target saw when it was told of them, and a little later. */
#include "check/model/join/join.h"
#include "check/model/races.h"
#include "check/model/written.h"

#include <sys/param.h>

/* A message that comes further behind a write than this may name its place by chance. */
enum { MAX_MESSAGES_BETWEEN = 64, MAX_LOOKS = 3 };

static struct doubted_write *doubt_of(const struct join *join, const struct operation *write)
{
	if (write->doubted)
		list_each_reverse(doubted, &join->doubted_writes, struct doubted_write, link)
			if (doubted->write == write)
				return doubted;
	return NULL;
}

static struct doubted_write *doubt(const struct joining *joining, struct operation *write,
				   struct arrival *arrival, const struct announcement *announcement,
				   int64_t seen)
{
	struct doubted_write *doubted = doubt_of(joining->join, write);
	int64_t last_scattered = joining->join->last_scattered;

	if (!doubted) {
		*(doubted = NEW(struct doubted_write)) = (struct doubted_write){
			.write = operation_hold(write),
			.announcement = *announcement,
			.seen = {joining->process, 0, 0, seen},
			.earlier = operation_hold(write->earlier),
			.came_later = NEVER,
			.raced = write->contested ||
				 (last_scattered && last_scattered > write->origin.time - HORIZON)};
		doubted->due = doubt_due(joining, doubted->seen);
		write->doubted = true;
		list_append(&joining->join->doubted_writes, &doubted->link);
		vector_push(&joining->worker->new_write_doubts, doubted);
	}
	if (arrival && !doubted->arrival) {
		doubted->announcement = *announcement;
		doubted->arrival = arrival_hold(arrival);
	}
	return doubted;
}

void remote_examine(const struct model *model, struct doubted_write *doubted)
{
	const struct operation *write = doubted->write;

	doubted->reposted =
		races_source_reposted(write, doubted->seen.time + model->uncertainty, SUM_OFF);
	doubted->raced |=
		races_source_overwritten(write, doubted->seen.time + model->uncertainty) ||
		races_overwritten(doubted->seen.process, write->local, write->local + write->len,
				  (struct period){write->origin.time - model->uncertainty,
						  doubted->seen.time},
				  NULL);
}

static uint64_t local_address(const struct look *look)
{
	const struct region *region = look->region->region;

	return look->content.addr - region->remote_start + region->start;
}

/* The latest write that starts there, by the same sender, before the message. */
static struct operation *write_behind(const struct arrival *arrival, const struct look *look)
{
	const struct operation *message = arrival->send;
	uint64_t start = local_address(look);
	const struct written *range = written_first(arrival->origin.process, start, start + 1);
	struct operation *write = range ? range->write : NULL;

	while (write && write->origin.time > message->origin.time)
		write = write->earlier;
	return write && write->action == ACTION_WRITE && write->local == start &&
			       !write->announced && write->origin.process == message->origin.process
		       ? write
		       : NULL;
}

static struct content seen_from(const struct operation *write, const struct look *look)
{
	struct content content = look->content;

	/* Sums are tied to remote addresses, which another region may count differently. */
	if (content.addr - local_address(look) != write->content.addr - write->local)
		content.block_count = 0;
	/* Anonymous sums do not add up. */
	if (range_block_size(content.len) != range_block_size(write->content.len) &&
	    tape_setting(write->origin.process->tape, SETTING_ANONYMOUS))
		content.block_count = 0;
	return content;
}

void remote_judge_look(const struct joining *joining, struct arrival *arrival,
		       const struct look *look)
{
	static const struct content nothing;
	struct operation *message = arrival->send;
	struct operation *write =
		message->action == ACTION_SEND ? write_behind(arrival, look) : message;

	if (!write || !write->region || write->scattered || write->failed)
		return;

	uint64_t between = message->messages_before - write->messages_before;
	struct content found = seen_from(write, look);
	struct comparison comparison = compare_ranges(
		&write->content, &found, write->earlier ? &write->earlier->content : &nothing);
	struct announcement announcement = {
		.write = write,
		.arrival = arrival,
		.position = look->position,
		.promise = remote_promise(joining->join, write, message),
		.gives_length = message != write && message->has_data &&
				message->data == write->len && between <= MAX_MESSAGES_BETWEEN,
		.first_after = !between};

	if (comparison_agrees(comparison) && found.len >= write->content.len)
		operation_judge(write, VERDICT_VERIFIED);
	else if (!comparison.bad && sum_known(write->content.sum))
		write->why_unverified = found.len ? UNVERIFIED_NO_LENGTH : UNVERIFIED_NOT_LOOKED_AT;
	if ((!announcement.gives_length && !announcement.first_after) || message->interchangeable)
		return;
	write->announced = true;

	struct notice *notice = notice_give(joining, NOTICE_ANNOUNCED, EVERYBODY, write, arrival);

	if (notice)
		notice->announcement = announcement;
	if (comparison.bad || write->doubted) {
		struct doubted_write *doubted =
			doubt(joining, write, arrival, &announcement, look->time);

		doubted->comparison = comparison;
	}
	write->promise = announcement.promise;
}

static void look_again(const struct join *join, const struct look *look)
{
	list_each_reverse(doubted, &join->doubted_writes, struct doubted_write, link) {
		const struct operation *write = doubted->write;
		struct content found = seen_from(write, look);

		if (doubted->came_later == NEVER && look->time > doubted->seen.time &&
		    comparison_agrees(compare_ranges(&write->content, &found, NULL)))
			doubted->came_later = look->time;
	}
}

/* Until its arrival is paired, a look waits with it. */
static bool keep_for_later(struct arrival *arrival, struct look *look)
{
	struct look **end = &arrival->looks;
	unsigned count = 0;

	for (; *end; end = &(*end)->next)
		count++;
	if (count < MAX_LOOKS)
		*end = look;
	return count < MAX_LOOKS;
}

void remote_look(const struct joining *joining, struct look *look)
{
	struct arrival *arrival = look->arrival;

	look->arrival = NULL;
	look_again(joining->join, look);
	if (arrival && arrival->settled)
		remote_judge_look(joining, arrival, look);
	if (!arrival || arrival->settled || !keep_for_later(arrival, look))
		look_free(look);
	arrival_release(joining->worker, arrival);
}

void remote_inspect(const struct joining *joining, const struct inspection_record *inspection)
{
	struct operation *write =
		label_find(joining->model->engine, inspection->label, joining->process);

	if (!write || write->action != ACTION_WRITE || !write->region || write->failed)
		return;

	struct doubted_write *doubted = doubt_of(joining->join, write);
	struct announcement announcement = {.write = write, .promise = write->promise};

	if (!inspection->wrong) {
		operation_judge(write, VERDICT_VERIFIED);
		if (doubted)
			doubted->came_later = MIN(doubted->came_later, joining->now);
		return;
	}
	if (inspection->purpose == PURPOSE_AUDIT) {
		/* Nobody was told of it, so only its own completion can have promised anything. */
		write->why_unverified = UNVERIFIED_RACE;
		announcement.promise = PROMISE_DELIVERY;
		if (write->overtakable || write->verdict ||
		    !model_surely_before(joining->model, write->origin.process, write->landed,
					 joining->process, joining->now))
			return;
	}

	/* The write had to land before the look began, and the next must wait until it has ended.
	 */
	doubted = doubt(joining, write, NULL, &announcement, joining->now + inspection->head.span);
	if (!doubted->inspection.len)
		doubted->inspection = *inspection;
}

static enum nature nature_of(const struct doubted_write *doubted)
{
	const struct comparison *comparison = &doubted->comparison;

	if (doubted->came_later != NEVER || comparison->as_earlier || comparison->zeros)
		return NATURE_STALE;
	return comparison->good_after_bad && comparison->unlike_earlier ? NATURE_CORRUPT
									: NATURE_UNKNOWN;
}

/* Unless the message gave the length too, the target may have used the data and then changed it. */
static bool is_convincing(const struct model *model, const struct doubted_write *doubted)
{
	return model->of_replay || doubted->announcement.gives_length ||
	       doubted->came_later != NEVER ||
	       (doubted->comparison.as_earlier && !doubted->comparison.zeros);
}

static bool source_did_harm(const struct joining *joining, const struct mismatch *mismatch)
{
	return tape_ended_badly(mismatch->seen.process->tape) &&
	       source_judge(joining, mismatch) == SOURCE_CHANGED;
}

static void conclude(const struct joining *joining, const struct doubted_write *doubted)
{
	const struct model *model = joining->model;
	struct operation *write = doubted->write;
	struct mismatch mismatch = {
		.operation = write,
		.arrival = doubted->arrival,
		.seen = doubted->seen,
		.promise = doubted->announcement.promise,
		.nature = nature_of(doubted),
		.offset = doubted->comparison.first_bad,
		.block_end = doubted->comparison.first_bad_end,
		.stands_there = doubted->comparison.as_earlier ? doubted->earlier : NULL,
		.zeros = doubted->comparison.zeros,
		.all_blocks_wrong = comparison_all_bad(doubted->comparison),
		.came_later = doubted->came_later,
		.reposted = doubted->reposted};

	if (doubted->raced || write->failed ||
	    (write->overwritten != NEVER &&
	     write->overwritten <= doubted->seen.time + model->uncertainty)) {
		write->why_unverified = UNVERIFIED_RACE;
	} else if (doubted->seen.time >= MIN(model->whole_until, model->known_until) ||
		   write->origin.time < model->edge || !write->endpoint->grant.reliable ||
		   !(is_convincing(model, doubted) || source_did_harm(joining, &mismatch))) {
		write->why_unverified = UNVERIFIED_UNSURE;
	} else {
		if (doubted->inspection.len)
			mismatch_refine(joining, &mismatch, &doubted->inspection);
		mismatch_report(joining, write, doubted->arrival, &mismatch);
	}
}

void remote_conclude(const struct joining *joining, struct doubted_write *doubted)
{
	conclude(joining, doubted);
	arrival_release(joining->worker, doubted->arrival);
	operation_release(joining->worker, doubted->write);
	operation_release(joining->worker, doubted->earlier);
	free(doubted);
}
