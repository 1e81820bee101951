/* Judges writes by what their target saw when it was told of them, and a little later. */
#include "check/model/join/join.h"
#include "check/model/written.h"

#include <sys/param.h>

/* A message that comes further behind a write than this may name its place by chance. */
enum { MAX_MESSAGES_BETWEEN = 64, MAX_LOOKS = 3 };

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
	if (!is_comparable(write, content.len))
		content.block_count = 0;
	return content;
}

/* A write with data tells of itself, or of one that went before it through its endpoint. */
static struct operation *write_told_of(const struct arrival *arrival, const struct look *look)
{
	struct operation *message = arrival->send, *write = write_behind(arrival, look);

	if (message->action == ACTION_SEND)
		return write;
	return write && write->endpoint == message->endpoint && !write->has_data &&
			       !ranges_overlap(write, message)
		       ? write
		       : message;
}

static void doubt_announced(const struct joining *joining, struct operation *write,
			    struct arrival *arrival, const struct announcement *announcement,
			    int64_t seen, struct comparison comparison)
{
	struct remote_doubt *doubt = remote_doubt(
		joining, (struct remote_doubt){.operation = write,
					       .seen = {joining->process, .time = seen}});

	if (doubt->witness)
		return;
	if (!doubt->arrival) {
		doubt->arrival = arrival_hold(arrival);
		doubt->promise = announcement->promise;
		doubt->gives_length = announcement->gives_length;
	}
	doubt->comparison = comparison;
}

void remote_judge_look(const struct joining *joining, struct arrival *arrival,
		       const struct look *look)
{
	static const struct content nothing;
	struct operation *message = arrival->send, *write = write_told_of(arrival, look);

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
		.promise = order_promise(joining->join, write, message),
		.gives_length = message != write && message->has_data &&
				message->data == write->len && between <= MAX_MESSAGES_BETWEEN,
		.first_after = message->action == ACTION_SEND
				       ? !between
				       : message->serial - write->serial <= 1};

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
	if (comparison.bad || write->doubted)
		doubt_announced(joining, write, arrival, &announcement, look->time, comparison);
	write->promise = announcement.promise;
}

static void look_again(const struct join *join, const struct look *look)
{
	list_each_reverse(doubt, &join->doubted_writes, struct remote_doubt, link) {
		if (doubt->came_later != NEVER || look->time <= doubt->seen.time ||
		    doubt->operation->action != ACTION_WRITE)
			continue;

		struct content found = seen_from(doubt->operation, look);

		if (comparison_agrees(compare_ranges(&doubt->operation->content, &found, NULL)))
			doubt->came_later = look->time;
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

/* The flag that the worker saw, if it can have been no other's value. */
static struct operation *flag_seen(const struct joining *joining, const struct operation *write,
				   const struct inspection_record *inspection)
{
	struct operation *flag =
		inspection->flag && inspection->flag == write->flag_label
			? label_find(joining->model->engine, inspection->flag, joining->process)
			: NULL;

	return flag && !flag->contested && (flag->action == ACTION_WRITE || flag->knows_values)
		       ? flag
		       : NULL;
}

/* False if the wrong bytes may only be late. */
static bool find_promise(const struct joining *joining, struct remote_doubt *doubt,
			 const struct inspection_record *inspection)
{
	const struct operation *write = doubt->operation;

	if (inspection->purpose == PURPOSE_FLAGGED) {
		doubt->witness = WITNESS_FLAG;
		doubt->promise = write->flag_promise;
		doubt->told_by = flag_seen(joining, write, inspection);
		return doubt->told_by && !write->overtakable;
	}
	if (inspection->purpose != PURPOSE_AUDIT) {
		doubt->promise = write->promise;
		return true;
	}
	if (write->verdict)
		return false;

	bool is_over = model_surely_before(joining->model, write->origin.process, write->completed,
					   joining->process, joining->now);

	/* Nobody was told of it, so only its own completion can have promised anything. */
	if (!write->overtakable &&
	    model_surely_before(joining->model, write->origin.process, write->landed,
				joining->process, joining->now))
		doubt->promise = PROMISE_DELIVERY;
	if (doubt->promise || !is_over)
		return doubt->promise;
	if (!write->earlier || inspection->found != write->earlier->label)
		return !write->overtakable && shows_scratch(inspection);
	doubt->witness = WITNESS_SNAPSHOT;
	doubt->occasion = OCCASION_ENDING;
	doubt->comparison = (struct comparison){.first_bad = inspection->offset,
						.first_bad_end = inspection->offset,
						.as_earlier = true};
	return true;
}

void remote_inspect(const struct joining *joining, const struct inspection_record *inspection)
{
	struct operation *write =
		label_find(joining->model->engine, inspection->label, joining->process);

	if (!write || !write->region || write->failed)
		return;
	if (write->action == ACTION_ATOMIC && inspection->purpose == PURPOSE_ATOMIC)
		atomic_judge_audit(joining, write, inspection->found);
	if (write->action != ACTION_WRITE)
		return;

	struct remote_doubt *doubt = remote_doubt_of(joining->join, write);
	/* The write had to land before the look began, and the next must wait until it has ended.
	 */
	struct remote_doubt fresh = {
		.operation = write,
		.seen = {joining->process, .time = joining->now + inspection->head.span}};

	if (!inspection->wrong) {
		operation_judge(write, VERDICT_VERIFIED);
		if (doubt)
			doubt->came_later = MIN(doubt->came_later, joining->now);
	} else if (!find_promise(joining, &fresh, inspection)) {
		write->why_unverified = UNVERIFIED_RACE;
	} else if (!(doubt = remote_doubt(joining, fresh))->inspection.len) {
		doubt->inspection = *inspection;
	}
}
