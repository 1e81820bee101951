#include "check/rules/waits/search.h"

/* The most telling comes first. Refusals behind a stuck transmit, say, are its consequence. */
static bool (*const finders[])(struct search *search) = {
	find_unacknowledged,
	find_missed_wakeup,
	find_near_miss,
	find_miscount,
	find_transmits,
	find_unconnected,
	find_refusals,
	find_wrong_queue,
	find_receive,
	find_unreceived,
	find_unseen_write,
	find_counter,
	find_unacknowledged_cm_event,
	find_untold_shutdown,
	find_event,
	find_unread_completion,
	find_runtime_call,
	find_blocked,
	find_idle,
};

static void allow_for_work(struct wait *wait, const struct whereabouts *where)
{
	if (!where->works || !wait->origin.process || wait->blame == BLAME_PROVIDER)
		return;
	wait->excuse = "it only tests, and does other work in between";
	if (wait->other && wait->blame)
		return;
	wait->idle = true;
	wait->on = NULL;
	wait->detail = phrase("it was %s", say_whereabouts(where).text);
}

struct wait wait_of(struct inquiry *inquiry, const struct model *model,
		    const struct process *process, const struct whereabouts *where)
{
	struct search search = {inquiry, model, process, .where = where};

	/* A process that crashed was cut short, and one that aborted may have given up. */
	if (!is_whole(process) || (tape_crashed(process->tape) && !gave_up(process) &&
				   process->tape->crash.sender != SENDER_OTHER))
		return search.wait;
	for (size_t i = 0; i < countof(finders) && !finders[i](&search); i++)
		;
	explain_by_shutdown(&search);
	allow_for_work(&search.wait, where);
	map_free(&search.pools, free);
	return search.wait;
}
