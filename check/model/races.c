#include "check/model/races.h"

#include "check/model/written.h"

#include <sys/param.h>

static bool writes_locally(const struct operation *operation)
{
	return (operation->action == ACTION_RECEIVE && !operation->peeks) ||
	       operation->action == ACTION_READ;
}

static void touch(const struct operation *operation, int64_t time)
{
	struct process *process = operation->origin.process;

	process->touches[process->touch_count++ % RECENT_TOUCHES] =
		(struct touch){operation->lowest,      operation->highest,
			       operation->serial,      {operation->origin.time, time},
			       operation->content.sum, writes_locally(operation)};
}

void races_note_post(const struct operation *operation)
{
	if (operation->action == ACTION_SEND || operation->action == ACTION_WRITE)
		touch(operation, operation->origin.time);
}

void races_note_end(const struct operation *operation)
{
	if (writes_locally(operation))
		touch(operation, operation->completed);
}

static bool overlap(uint64_t start, uint64_t end, uint64_t other_start, uint64_t other_end)
{
	return MAX(start, other_start) < MIN(end, other_end);
}

#define touches_each(item, process) \
	for (const struct touch *item = (process)->touches; \
	     item < (process)->touches + MIN((process)->touch_count, RECENT_TOUCHES); item++)

bool races_overwritten(const struct process *process, uint64_t start, uint64_t end,
		       struct spell period, const struct operation *own)
{
	touches_each(past, process) {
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

bool races_written_by_peer(const struct process *process, uint64_t start, uint64_t end)
{
	return start < end && written_first(process, start, end);
}

bool races_source_changed(const struct operation *operation)
{
	const struct process *process = operation->origin.process;

	if (operation->injects)
		return false;
	if (operation->source_changed)
		return true;
	/* The program posted the same memory again, with other bytes, before it had it back. */
	touches_each(past, process) {
		if (!past->writes && past->serial > operation->serial &&
		    past->during.start <= operation->completed &&
		    past->sum != operation->content.sum &&
		    overlap(operation->lowest, operation->highest, past->start, past->end))
			return true;
	}
	return races_overwritten(process, operation->lowest, operation->highest,
				 (struct spell){operation->origin.time, operation->completed},
				 NULL) ||
	       races_written_by_peer(process, operation->lowest, operation->highest);
}
