/* Waiting in a call that never returned. */
#include "check/rules/waits/search.h"

bool find_blocked(struct search *search)
{
	const struct origin *call = blocked_call(search->model, search->process);
	int64_t waited =
		call ? search->process->end - MAX(call->time, search->process->last_progress) : 0;

	if (!search->process->killed || waited < WAITING)
		return false;
	search->wait = (struct wait){*call,
				     "the return of ",
				     phrase("%s", call_table[call->call].name),
				     .cause = CAUSE_CALL_BLOCKED,
				     .waited = waited,
				     .count = 1};
	return true;
}
