/* Keeps the tree of written.h. */
#include "check/model/join/join.h"
#include "check/model/written.h"

#include <search.h>
#include <sys/param.h>

enum { MAX_BURIED = 64 };

static void add(struct join *join, struct written range)
{
	struct written *kept = duplicate(&range, sizeof(range));

	operation_hold(kept->write);
	tsearch(kept, &join->written, written_by_place);
	list_append(&join->written_by_age, &kept->link);
}

static void drop(struct worker *worker, struct join *join, struct written *range)
{
	tdelete(range, &join->written, written_by_place);
	list_unlink(&range->link);
	operation_release(worker, range->write);
	free(range);
}

static void cut_out(const struct joining *joining, struct written *range, uint64_t start,
		    uint64_t end)
{
	uint64_t old_end = range->end;

	if (range->start < start) {
		range->end = start;
		if (old_end > end)
			add(joining->join,
			    (struct written){end, old_end, range->write, .since = range->since});
	} else if (old_end > end) {
		range->start = end;
	} else {
		drop(joining->worker, joining->join, range);
	}
}

void written_bury(const struct joining *joining, struct written range)
{
	struct join *join = joining->join;

	if (join->buried.count == MAX_BURIED) {
		for (size_t i = 0; i < MAX_BURIED / 2; i++) {
			struct operation *oldest = join->buried.items[i].write;

			if (oldest->landed > joining->now)
				join->lost_buried = joining->now + 1;
			operation_release(joining->worker, oldest);
			join->buried.items[i] = join->buried.items[i + MAX_BURIED / 2];
		}
		join->buried.count = MAX_BURIED / 2;
	}
	operation_hold(range.write);
	vector_push(&join->buried, range);
}

void written_put(const struct joining *joining, struct operation *write)
{
	struct written fresh = {write->local, write->local + write->len, write,
				.since = write->origin.time};
	struct join *join = joining->join;

	if (fresh.start >= fresh.end)
		return;
	for (struct written *range;
	     (range = written_first(joining->process, fresh.start, fresh.end));) {
		fresh.since = MIN(fresh.since, range->since);
		cut_out(joining, range, fresh.start, fresh.end);
	}
	add(join, fresh);
	while (join->written_by_age.count > joining->model->engine->most_written) {
		struct written *oldest = list_first(&join->written_by_age, struct written, link);

		/* Whatever replaces it from now on goes unnoticed. */
		oldest->write->overwritten = MIN(oldest->write->overwritten, write->origin.time);
		join->forgot_writes = true;
		drop(joining->worker, join, oldest);
	}
}

void written_forget_all(struct worker *worker, struct join *join)
{
	list_each_safe(range, &join->written_by_age, struct written, link)
		drop(worker, join, range);
	vector_each(range, &join->buried)
		operation_release(worker, range->write);
	vector_free(&join->buried);
}
