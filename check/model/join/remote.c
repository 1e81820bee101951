/* Where one-sided operations go, and which writes they replace. */
#include "check/model/join/join.h"
#include "check/model/written.h"

#include <sys/param.h>

/* How many writes to one place are remembered, for messages that are still on their way. */
enum { HISTORY_DEPTH = 4 };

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

static void note_rival(struct operation *write, const struct operation *earlier)
{
	write->contested |= earlier->endpoint != write->endpoint;
	write->overtakable |= !in_order(earlier, write);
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

static void note_replacement(struct join *join, const struct operation *write,
			     const struct operation *earlier)
{
	if (earlier->endpoint != write->endpoint)
		join->last_contest = write->origin.time;
	if (!sum_known(write->content.sum) || earlier->content.sum != write->content.sum ||
	    earlier->local != write->local)
		join->last_change = write->origin.time;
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
		note_replacement(joining->join, write, earlier);
		if (!surely_landed(joining->model, earlier, write) && !in_order(earlier, write)) {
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

static void note_served(const struct joining *joining, struct operation *operation)
{
	struct process *process = joining->process;
	struct operation *last = process->last_written;
	bool reads = counted_as(operation) == COUNTED_READS;

	/* A post that has not returned may yet be refused. */
	if (!operation->is_unreturned)
		operation->target->endpoint
			->counts[reads ? COUNTED_PEERS_READS : COUNTED_PEERS_WRITES]++;
	if (reads)
		return;
	if (!last || operation->origin.time - last->origin.time >= WAITING)
		process->written_since = operation->origin.time;
	process->last_written = operation_hold(operation);
	operation_release(joining->worker, last);
}

static enum unverified first_excuse(const struct operation *operation)
{
	bool reads = operation->action == ACTION_READ;

	if (!reads && !sum_known(operation->content.sum))
		return unverified_by_sum(operation->content.sum);
	if (operation->origin.process->reads_back)
		return UNVERIFIED_NOT_READ_BACK;
	if (!reads)
		return UNVERIFIED_UNANNOUNCED;
	return operation->signalled ? UNVERIFIED_UNKNOWN_CONTENT : UNVERIFIED_SILENT;
}

void remote_post(const struct joining *joining, struct operation *operation)
{
	operation->why_unverified = first_excuse(operation);
	note_served(joining, operation);
	operation->named = object_hold(region_by_key(operation->target, operation->key));
	operation->region = remote_locate(
		operation->target,
		(struct target){operation->content.addr, operation->len, operation->key},
		&operation->local);
	if (!operation->len && operation->action == ACTION_WRITE)
		operation_judge(operation, VERDICT_VERIFIED);
	if (operation->content.sum == SUM_SCATTERED ||
	    (operation->region && operation->region->region->scattered)) {
		operation->why_unverified = UNVERIFIED_SCATTERED;
		operation->scattered = true;
		if (operation->action != ACTION_READ)
			joining->join->last_scattered = operation->origin.time + 1;
		return;
	}
	if (!operation->region)
		return;
	hazards_follow(joining, operation);
	if (operation->action == ACTION_ATOMIC && operation->label)
		atomic_post(joining, operation);
	if (operation->action == ACTION_READ)
		read_post(joining, operation);
	else if (modifies_target(operation))
		post_write(joining, operation);
}
