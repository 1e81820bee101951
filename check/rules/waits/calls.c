/* Waiting in a call that never returned, or for nothing in particular. */
#include "check/rules/waits/search.h"

/* Set-up calls take seconds on a busy node, or for a large region. */
#define LONG_CALL (20 * WAITING)
#define SLOW_SETUP (4 * WAITING)

static bool sets_up(enum call call)
{
	enum action action = call_table[call].action;

	return action >= ACTION_GETINFO && action < ACTION_CONNECTION && action != ACTION_CLOSE;
}

static struct wait wait_in(const struct origin *call, int64_t waited)
{
	return (struct wait){*call,
			     "the return of ",
			     phrase("%s", call_table[call->call].name),
			     .cause = CAUSE_CALL_BLOCKED,
			     .waited = waited,
			     .count = 1};
}

bool find_blocked(struct search *search)
{
	const struct process *process = search->process;
	const struct origin *call = blocked_call(search->model, process);
	int64_t waited = call ? cut_off_at(process) - MAX(call->time, process->last_progress) : 0;

	if (!process->killed || waited < WAITING)
		return false;

	bool is_meant_to_block = call_has(call->call, TRAIT_BLOCKS);

	if (is_meant_to_block && search->wait.idle)
		return true;
	if (!is_meant_to_block && process->tape->running && waited < LONG_CALL)
		return false;
	search->wait = wait_in(call, waited);
	search->wait.for_anyone = is_meant_to_block;
	if (waited < SLOW_SETUP && sets_up(call->call))
		search->wait.excuse = "a set-up can take that long on a busy node";
	return true;
}

bool find_idle(struct search *search)
{
	const struct process *process = search->process;
	int64_t waited;

	if (search->wait.idle || (!process->killed && !gave_up(process)))
		return search->wait.idle;

	const struct object *polled = queue_polled_to_the_end(process, &waited);

	if (!polled || !polled->queue->last_poll.process)
		return false;
	search->wait = (struct wait){
		polled->queue->last_poll,
		"a completion in ",
		phrase("%s", call_table[polled->queue->last_poll.call].name),
		.detail = phrase("it had no operation open that could complete there"),
		.cause = CAUSE_IDLE,
		.queue = polled->queue,
		.waited = waited,
		.count = 1,
		.idle = polled->queue->error_waits_since == NEVER};
	search->wait.origin.time =
		MAX(process->last_progress, polled_last(&polled->queue->polls) - waited);
	return true;
}
