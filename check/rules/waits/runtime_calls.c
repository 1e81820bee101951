/* Waiting in a call of a runtime, with nothing open on the fabric that shows for what. */
#include "check/rules/waits/search.h"
#include "format/runtimes.h"

/* While a job runs, its launcher or a file server may be what takes the time. */
#define LONG_RUNTIME_CALL (4 * WAITING)

/* Its stack shows the need that standing receives do not. */
bool find_runtime_call(struct search *search)
{
	const struct process *process = search->process;
	const struct whereabouts *where = search->where;
	int64_t waited = cut_off_at(process) - where->since;

	if (!process->killed || gave_up(process) || !is_in_runtime(where) || where->moves ||
	    waited < WAITING)
		return false;
	/* It may well be busy, and nobody has asked where it is. */
	if (process->tape->running && !process->tape->backtraces.count &&
	    may_talk_unseen(search->inquiry, process, NULL))
		return false;
	if (process->tape->running && (waited < LONG_RUNTIME_CALL ||
				       runtime_call_role(where->place->entry) >= RUNTIME_STARTS))
		return false;
	search->wait = (struct wait){where->origin,
				     "the return of ",
				     phrase("%s", where->place->text),
				     .cause = CAUSE_RUNTIME_WAITS,
				     .waited = waited,
				     .count = 1,
				     .for_anyone = true};
	return true;
}
