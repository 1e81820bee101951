/* Judges writes by what their target saw when it was told of them, and a little later. */
#include "check/model/blocks.h"
#include "check/model/races.h"
#include "check/model/remote.h"
#include "check/model/verdicts.h"
#include "check/model/written.h"

#include <sys/param.h>

enum {
	MAX_DOUBTS = 4096,
	/* A message that comes further behind a write than this may name its place by chance. */
	MAX_MESSAGES_BETWEEN = 64,
};

struct doubted_write {
	struct link link;
	struct announcement announcement;
	struct origin seen;
	struct operation *earlier; /* held here, because a write forgets what it replaced */
	struct comparison comparison;
	struct inspection_record inspection;
	int64_t came_later;
	bool raced;
};

static struct doubted_write *doubt_of(const struct model *model, const struct operation *write)
{
	if (write->doubted)
		list_each_reverse(doubted, &model->doubted_writes, struct doubted_write, link)
			if (doubted->announcement.write == write)
				return doubted;
	return NULL;
}

static struct doubted_write *doubt(struct model *model, const struct announcement *announcement,
				   struct origin seen)
{
	struct operation *write = announcement->write;
	struct doubted_write *doubted = doubt_of(model, write);

	if (!doubted) {
		doubted = NEW(struct doubted_write);
		doubted->announcement = *announcement;
		doubted->announcement.arrival = NULL;
		doubted->seen = seen;
		doubted->earlier = operation_hold(write->earlier);
		doubted->came_later = NEVER;
		doubted->raced =
			write->contested ||
			(seen.process->last_scattered &&
			 seen.process->last_scattered > write->origin.time - HORIZON) ||
			races_source_changed(write) ||
			races_overwritten(
				seen.process, write->local, write->local + write->len,
				(struct spell){write->origin.time - model->uncertainty, seen.time},
				NULL);
		operation_hold(write)->doubted = true;
		list_append(&model->doubted_writes, &doubted->link);
	}
	if (announcement->arrival && !doubted->announcement.arrival) {
		doubted->announcement = *announcement;
		announcement->arrival->references++;
	}
	return doubted;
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

void remote_judge_look(struct model *model, struct arrival *arrival, const struct look *look)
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
	struct announcement announcement = {.write = write,
					    .arrival = arrival,
					    .position = look->position,
					    .promise = remote_promise(model, write, message),
					    .gives_length = message != write && message->has_data &&
							    message->data == write->len &&
							    between <= MAX_MESSAGES_BETWEEN,
					    .first_after = !between};

	if (comparison_agrees(comparison))
		operation_judge(write, VERDICT_VERIFIED);
	else if (!comparison.compared && sum_known(write->content.sum))
		write->excuse = found.len ? EXCUSE_NO_LENGTH : EXCUSE_NOT_LOOKED_AT;
	if ((!announcement.gives_length && !announcement.first_after) || message->interchangeable)
		return;
	write->announced = true;
	NOTIFY(model, announced, &announcement);
	if (comparison.bad || write->doubted) {
		struct doubted_write *doubted =
			doubt(model, &announcement,
			      (struct origin){arrival->origin.process, 0, 0, look->time});

		doubted->comparison = comparison;
	}
	write->promise = announcement.promise;
}

static void look_again(struct model *model, const struct look *look)
{
	list_each_reverse(doubted, &model->doubted_writes, struct doubted_write, link) {
		struct operation *write = doubted->announcement.write;
		struct content found = seen_from(write, look);

		if (doubted->seen.process == model->process && doubted->came_later == NEVER &&
		    look->time > doubted->seen.time &&
		    comparison_agrees(compare_ranges(&write->content, &found, NULL)))
			doubted->came_later = look->time;
	}
}

void remote_look(struct model *model, const struct look_record *record)
{
	struct arrival *arrival = model->strand->last_arrival;
	struct look look = {.region = object_find(model->process, record->object, KIND_REGION),

			    .position = record->position,
			    .time = record->head.time,
			    .content = {.addr = record->addr, .len = record->len}};

	if (!look.region)
		return;
	content_set(&look.content, SUM_FIRST, record_bytes(record, record->blocks));
	look_again(model, &look);
	if (!record->round && arrival && !arrival->settled && arrival->look_count < MAX_LOOKS) {
		arrival->looks[arrival->look_count++] = look;
		return;
	}
	if (!record->round && arrival && arrival->settled)
		remote_judge_look(model, arrival, &look);
	content_free(&look.content);
}

void remote_inspect(struct model *model, const struct inspection_record *inspection)
{
	struct operation *write = map_get(&model->by_label, inspection->label);

	if (!write || write->action != ACTION_WRITE || !write->region || write->failed)
		return;

	struct doubted_write *doubted = doubt_of(model, write);
	struct announcement announcement = {.write = write, .promise = write->promise};

	if (!inspection->wrong) {
		operation_judge(write, VERDICT_VERIFIED);
		if (doubted)
			doubted->came_later = MIN(doubted->came_later, model->now);
		return;
	}
	if (inspection->purpose == PURPOSE_AUDIT) {
		/* Nobody was told of it, so only its own completion can have promised anything. */
		write->excuse = EXCUSE_RACE;
		announcement.promise = PROMISE_DELIVERY;
		if (write->overtakable || write->verdict ||
		    !model_surely_before(model, write->origin.process, write->landed,
					 model->process, model->now))
			return;
	}

	doubted = doubt(model, &announcement, (struct origin){model->process, 0, 0, model->now});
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

static void conclude(struct model *model, const struct doubted_write *doubted)
{
	struct operation *write = doubted->announcement.write;
	struct mismatch mismatch = {
		.operation = write,
		.arrival = doubted->announcement.arrival,
		.seen = doubted->seen,
		.promise = doubted->announcement.promise,
		.nature = nature_of(doubted),
		.offset = doubted->comparison.first_bad,
		.block_end = doubted->comparison.first_bad_end,
		.stands_there = doubted->comparison.as_earlier ? doubted->earlier : NULL,
		.zeros = doubted->comparison.zeros,
		.came_later = doubted->came_later};

	if (doubted->raced || write->failed ||
	    (write->overwritten != NEVER &&
	     write->overwritten <= doubted->seen.time + model->uncertainty)) {
		write->excuse = EXCUSE_RACE;
	} else if (doubted->seen.time >= MIN(model->whole_until, model->known_until) ||
		   write->origin.time < model->edge || !write->endpoint->grant.reliable ||
		   !is_convincing(model, doubted)) {
		write->excuse = EXCUSE_UNSURE;
	} else {
		if (doubted->inspection.len)
			mismatch_refine(model, &mismatch, &doubted->inspection);
		operation_judge(write, VERDICT_MISMATCHED);
		NOTIFY(model, mismatched, &mismatch);
	}
}

void remote_advance(struct model *model, int64_t now)
{
	list_each_safe(doubted, &model->doubted_writes, struct doubted_write, link) {
		if (now != NEVER && now - doubted->seen.time <= HORIZON + model->uncertainty &&
		    model->doubted_writes.count <= MAX_DOUBTS)
			return;
		conclude(model, doubted);
		list_unlink(&doubted->link);
		doubted->announcement.write->doubted = false;
		arrival_release(model, doubted->announcement.arrival);
		operation_release(model, doubted->announcement.write);
		operation_release(model, doubted->earlier);
		free(doubted);
	}
}
