/* Whether wrong bytes at a destination can have come from their source. */
#include "check/model/join/join.h"
#include "check/model/races.h"

#include <sys/param.h>

/* A doubt waits this long for the completion that says whether the source changed. */
#define LONGEST_WAIT (60 * HORIZON)

bool source_is_awaited(const struct operation *operation, struct origin seen, int64_t now)
{
	return operation->signalled && operation->completed > now &&
	       now < MIN(operation->origin.process->end, seen.time + LONGEST_WAIT);
}

static bool was_not_read_again(const struct model *model, const struct mismatch *mismatch)
{
	const struct operation *operation = mismatch->operation;
	const struct process *sender = operation->origin.process;
	int64_t seen = mismatch->seen.time + model->uncertainty;

	return seen < MIN(operation->unread_until, MIN(model->whole_until, sender->known_until)) &&
	       operation->origin.time > sender->edge;
}

/* A program can clear its source too, so zeros alone do not show that nothing came. */
static bool shows_old_content(const struct mismatch *mismatch, uint64_t kept)
{
	const struct operation *operation = mismatch->operation;

	if (!mismatch->zeros)
		return mismatch->previous_content ||
		       (mismatch->stands_there && mismatch->nature == NATURE_STALE);
	return kept || (operation->action == ACTION_WRITE && mismatch->offset &&
			operation->completed <= mismatch->seen.time);
}

enum source source_judge(const struct joining *joining, const struct mismatch *mismatch)
{
	const struct operation *operation = mismatch->operation;
	bool completed = operation->completed <= joining->now;
	uint64_t kept = completed ? operation->source_kept : 0;

	if (operation->injects)
		return SOURCE_INJECTED;
	if (mismatch->came_later != NEVER)
		return SOURCE_CAME_LATER;
	if (kept >= MAX(mismatch->block_end, mismatch->offset + 1))
		return SOURCE_KEPT;
	if (was_not_read_again(joining->model, mismatch))
		return SOURCE_NOT_READ_AGAIN;
	if (completed && operation->source_changed)
		return SOURCE_CHANGED;
	if (joining->model->of_replay)
		return SOURCE_REPLAYED;
	return shows_old_content(mismatch, kept) ? SOURCE_NEVER_CAME : SOURCE_UNKNOWN;
}
