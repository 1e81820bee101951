#include "check/rules/waits/search.h"

enum { BUSY_PERCENT = 20 };

/* The most telling comes first. Refusals behind a stuck transmit, say, are its consequence. */
static bool (*const finders[])(struct search *search) = {
	find_other_tag, find_transmits, find_refusals, find_wrong_queue, find_receive, find_blocked,
};

struct wait wait_of(struct inquiry *inquiry, const struct model *model,
		    const struct process *process)
{
	struct search search = {inquiry, model, process, {.count = 0}};

	for (size_t i = 0; i < countof(finders) && is_whole(process); i++)
		if (finders[i](&search))
			break;
	return search.wait;
}

enum state state_of(const struct model *model, const struct process *process)
{
	const struct origin *blocked = blocked_call(model, process);

	if (!is_whole(process))
		return STATE_UNKNOWN;
	if (!process->killed || tape_ended_badly(process->tape))
		return STATE_GONE;
	if (process->busy_until >= process->end - WAITING)
		return STATE_POLLING;
	if (blocked)
		return STATE_BLOCKED;
	return !process->tape->busy		    ? STATE_AWAY
	       : process->tape->busy > BUSY_PERCENT ? STATE_COMPUTING
						    : STATE_ASLEEP;
}

const char *state_name(enum state state)
{
	return (const char *[]){"polling", "blocked", "computing", "asleep",
				"away",	   "gone",    "unknown"}[state];
}
