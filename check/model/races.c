#include "check/model/races.h"

#include "check/model/halves.h"
#include "check/model/written.h"

#include <sys/param.h>

static bool overlap(uint64_t start, uint64_t end, uint64_t other_start, uint64_t other_end)
{
	return MAX(start, other_start) < MIN(end, other_end);
}

#define touches_each(item, local) \
	for (const struct touch *item = (local)->touches; \
	     item && item < (local)->touches + MIN((local)->touch_count, (local)->touch_capacity); \
	     item++)

bool races_overwritten(const struct process *process, uint64_t start, uint64_t end,
		       struct period period, const struct operation *own)
{
	touches_each(past, process->local) {
		if (past->writes && past->during.end >= period.start &&
		    past->during.start <= period.end && (!own || past->serial != own->serial) &&
		    overlap(start, end, past->start, past->end))
			return true;
	}
	list_each(other, &process->open, struct operation, open)
		if (other != own && writes_locally(other) &&
		    other->endpoint->closed >= period.start && other->origin.time <= period.end &&
		    overlap(start, end, other->lowest, other->highest))
			return true;
	return false;
}

bool races_written_by_peer(const struct process *process, uint64_t start, uint64_t end,
			   int64_t time)
{
	for (const struct written *range; (range = written_first(process, start, end));
	     start = range->end)
		if (range->since <= time)
			return true;
	return false;
}

static struct period flight_of(const struct operation *operation, int64_t time)
{
	return (struct period){operation->origin.time, MIN(operation->completed, time)};
}

bool races_source_reposted(const struct operation *operation, int64_t time, uint32_t sum)
{
	if (operation->injects)
		return false;
	touches_each(past, operation->origin.process->local) {
		if (!past->writes && past->serial > operation->serial &&
		    past->during.start <= flight_of(operation, time).end &&
		    past->sum != operation->content.sum && (sum == SUM_OFF || past->sum == sum) &&
		    overlap(operation->lowest, operation->highest, past->start, past->end))
			return true;
	}
	return false;
}

int64_t races_source_posted_before(const struct model *model, const struct operation *operation,
				   uint32_t sum)
{
	int64_t latest = 0;

	/* What the ring holds beyond its history depends on the size of a batch. */
	touches_each(past, operation->origin.process->local) {
		if (!past->writes && past->sum == sum && past->serial < operation->serial &&
		    operation->serial - past->serial <= model->engine->history / 2 &&
		    past->start == operation->lowest && past->end == operation->highest)
			latest = MAX(latest, past->during.start);
	}
	return latest;
}

bool races_source_overwritten(const struct operation *operation, int64_t time)
{
	const struct process *process = operation->origin.process;

	return !operation->injects &&
	       (races_overwritten(process, operation->lowest, operation->highest,
				  flight_of(operation, time), NULL) ||
		races_written_by_peer(process, operation->lowest, operation->highest, time));
}
