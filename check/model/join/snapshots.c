/* Holds the last writes to a region, and the reads of it, against its snapshots. */
#include "check/model/join/join.h"

#include <sys/param.h>

struct region_history {
	struct snapshot *registered; /* or NULL */
	struct list reads;	     /* that it does not verify */
};

static void drop_read(struct worker *worker, struct join *join, struct operation *read)
{
	list_unlink(&read->waiting);
	join->unexplained_reads--;
	operation_release(worker, read);
}

static void free_history(struct worker *worker, struct join *join, struct region_history *history)
{
	list_each_safe(read, &history->reads, struct operation, waiting)
		drop_read(worker, join, read);
	snapshot_free(history->registered);
	free(history);
}

void snapshots_forget(struct worker *worker, struct join *join, uint64_t region)
{
	struct region_history *history = map_remove(&join->region_histories, region);

	if (history)
		free_history(worker, join, history);
}

void snapshots_release(struct worker *worker, struct join *join)
{
	map_each(slot, &join->region_histories)
		free_history(worker, join, slot->value);
	map_free(&join->region_histories, NULL);
}

static struct region_history *history_of(struct join *join, const struct object *region)
{
	return map_obtain(&join->region_histories, region->id, sizeof(struct region_history));
}

/* Its first and last block may be shared with other data. */
static bool verifies(struct comparison comparison, const struct operation *operation)
{
	return comparison_agrees(comparison) && comparison.bytes >= operation->len / 2 + 1;
}

static struct comparison compare_read(const struct snapshot *snapshot, const struct operation *read,
				      const struct snapshot *before)
{
	return snapshot_compare(snapshot, (struct snapshot_query){&read->brought->content, 0,
								  UINT64_MAX, .before = before});
}

void snapshots_follow_read(const struct joining *joining, struct operation *read)
{
	struct join *join = joining->join;
	struct region_history *history = history_of(join, read->region);

	/* After a write, the first content would be the wrong one. */
	if (history->registered && !(read->earlier && read->earlier->region == read->region) &&
	    verifies(compare_read(history->registered, read, NULL), read)) {
		operation_judge(read, VERDICT_VERIFIED);
		return;
	}
	if (linked(&read->waiting))
		return;
	list_append(&history->reads, &operation_hold(read)->waiting);
	if (++join->unexplained_reads > joining->model->engine->most_written / 4)
		drop_read(joining->worker, join,
			  list_first(&history->reads, struct operation, waiting));
}

static void doubt(const struct joining *joining, struct operation *operation,
		  const struct snapshot *snapshot, struct comparison comparison)
{
	bool has_landed =
		model_surely_before(joining->model, operation->origin.process, operation->landed,
				    joining->process, snapshot->during.start);

	if (operation->why_unverified != UNVERIFIED_RACE)
		operation->why_unverified = UNVERIFIED_MAY_BE_STORED;
	if (joining->model->has_failure)
		remote_doubt(joining,
			     (struct remote_doubt){.operation = operation,
						   .witness = WITNESS_SNAPSHOT,
						   .occasion = snapshot->occasion,
						   .promise = has_landed ? PROMISE_DELIVERY
									 : PROMISE_NONE,
						   .seen = {joining->process, CALL_SNAPSHOT, 0,
							    snapshot->during.start},
						   .seen_until = snapshot->during.end,
						   .comparison = comparison});
}

static void judge_write(const struct joining *joining, const struct written *range,
			const struct snapshot *snapshot, const struct snapshot *before)
{
	struct operation *write = range->write;
	const struct operation *older = write->earlier;
	uint64_t offset = write->content.addr - write->local;
	struct comparison comparison = snapshot_compare(
		snapshot,
		(struct snapshot_query){
			&write->content, range->start + offset, range->end + offset,
			older && older->region == write->region ? &older->content : NULL, before});

	if (verifies(comparison, write) && range->end - range->start == write->len)
		operation_judge(write, VERDICT_VERIFIED);
	else if (comparison.bad && !write->verdict)
		doubt(joining, write, snapshot, comparison);
}

static void judge_read(const struct joining *joining, struct operation *read,
		       const struct snapshot *snapshot, const struct snapshot *before)
{
	struct comparison comparison = compare_read(snapshot, read, before);
	const struct written *range =
		written_first(joining->process, read->local, read->local + read->len);

	if (verifies(comparison, read))
		operation_judge(read, VERDICT_VERIFIED);
	else if (comparison.as_before && !read->verdict && !read->brought->unsure &&
		 !(range && range->write->origin.time >= read->region->opened.time))
		doubt(joining, read, snapshot, comparison);
}

void snapshots_take(const struct joining *joining, struct snapshot *snapshot)
{
	const struct region *region = snapshot->region->region;
	struct region_history *history = history_of(joining->join, snapshot->region);
	uint64_t end = region->start + MIN(region->len, UINT64_MAX - region->start);

	if (snapshot->occasion == OCCASION_REGISTRATION) {
		snapshot_free(history->registered);
		history->registered = snapshot;
		return;
	}
	for (const struct written *range = written_first(joining->process, region->start, end);
	     range; range = written_first(joining->process, range->end, end))
		if (range->write->region == snapshot->region && !range->write->failed)
			judge_write(joining, range, snapshot, history->registered);
	list_each(read, &history->reads, struct operation, waiting)
		judge_read(joining, read, snapshot, history->registered);
	snapshots_forget(joining->worker, joining->join, snapshot->region->id);
	snapshot_free(snapshot);
}
