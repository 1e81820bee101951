/* Watching memory for a peer's write, which cannot land because one side does not poll. */
#include "check/rules/waits/search.h"

/* Its last long time without a call, if it went on to do no more than wind down. */
static struct period last_absence(const struct process *process, struct origin *call)
{
	struct period absence = {process->busy_until, cut_off_at(process)};

	*call = process->last_call;
	if (absence.end - absence.start >= WAITING || !gave_up(process))
		return absence;
	for (size_t i = process->episodes.count; i--;) {
		const struct episode *episode = &process->episodes.items[i];

		if (episode->during.end < process->busy_until - WAITING)
			break;
		if (episode->kind == EPISODE_AWAY &&
		    episode->during.end - episode->during.start >= WAITING &&
		    process->last_progress <= episode->during.start) {
			*call = (struct origin){call->process, episode->after.call,
						episode->after.site, episode->during.start};
			return episode->during;
		}
	}
	return absence;
}

static bool was_as_long_away_before(const struct process *process, int64_t length)
{
	vector_each(episode, &process->episodes)
		if (episode->kind == EPISODE_AWAY &&
		    episode->during.end - episode->during.start >= length / 2)
			return true;
	return false;
}

/* Then the writer's own wait tells of it. */
static bool is_awaited(const struct operation *write)
{
	return write->signalled && write->completions && write->completed == NEVER &&
	       queue_waited(write->completions->queue, write->origin.time) >= WAITING;
}

static bool find_absent_target(struct search *search, const struct operation *write)
{
	const struct process *process = search->process;
	struct origin call;
	struct period absence = last_absence(process, &call);
	int64_t waited = absence.end - MAX(absence.start, process->written_since);

	if (!write->target->grant.needs_polling || !call.process || waited < WAITING ||
	    blocked_call(search->model, process) || write->landed != NEVER ||
	    !model_surely_before(search->model, process, absence.start, write->origin.process,
				 write->origin.time) ||
	    write->origin.time > absence.end || is_awaited(write) ||
	    (!gave_up(process) && was_as_long_away_before(process, waited)))
		return false;
	call.time = absence.start;
	search->wait = (struct wait){
		call,
		"a write to land, after its last call, ",
		phrase("%s", call_table[call.call].name),
		phrase("it made no call after this was posted, and under manual progress nothing "
		       "lands without one:"),
		.advice =
			phrase("Let %s read a CQ or a counter while it watches its memory, or ask "
			       "for automatic progress.",
			       say_process(search->inquiry, process).text),
		.cause = CAUSE_NO_PROGRESS,
		.other = write,
		.waited = waited,
		.blame = BLAME_APPLICATION,
		.count = 1};
	return true;
}

static bool find_absent_writer(struct search *search, const struct operation *write)
{
	const struct process *process = search->process;
	const struct endpoint *target = write->target->endpoint;

	if (write->completed != NEVER || !lacked_progress(write->endpoint, write->origin.time))
		return false;
	for (unsigned i = 0; i < target->watcher_count; i++) {
		const struct object *polled = target->watchers[i];
		int64_t waited = waited_to_the_end(process, polled->queue, write->origin.time);

		if (waited < WAITING || !polled->queue->last_poll.process)
			continue;
		search->wait =
			(struct wait){polled->queue->last_poll,
				      "a write to land, in ",
				      phrase("%s", call_table[polled->queue->last_poll.call].name),
				      .other = write,
				      .waited = waited,
				      .count = 1};
		search->wait.origin.time = MAX(write->origin.time, process->last_progress);
		if (polled->kind == KIND_COUNTER)
			search->wait.detail = say_counter(polled);
		blame_progress(search, &search->wait, write->endpoint, write->origin.time);
		return true;
	}
	return false;
}

bool find_unseen_write(struct search *search)
{
	const struct process *process = search->process;
	const struct operation *write = process->last_written;

	if (!write || write->failed || write->origin.process == process ||
	    (!process->killed && !gave_up(process)) || is_accounted_for(search->inquiry, write))
		return false;
	return find_absent_target(search, write) || find_absent_writer(search, write);
}
