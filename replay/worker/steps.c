/* Takes the steps of one thread. */
#include "replay/worker/backend.h"

#include <sys/param.h>

#define LONGEST_SEND (30 * MICROSECOND)

static void keep_trying(struct worker_thread *thread, struct object *queue, uint64_t count)
{
	const struct step *step = thread->step;

	pacing_add_polling(thread,
			   (struct polling){queue, step->record->call, count, step->record->site,
					    step->until, step->interval});
}

static void take_failed_post(struct worker_thread *thread)
{
	const struct step *step = thread->step;

	backend_flush(thread);
	if (step->post.never_accepted && !thread->refused)
		thread->refused = backend_compose(thread);
	if (step->post.accepted_later && !thread->early)
		thread->early = backend_compose(thread);
	if (!record_refused(step->record) && !step->post.never_accepted)
		return;
	pacing_try_refused(thread);
	/* A program that tried once never learnt that the queue had room a moment later. */
	if ((thread->refused || thread->early) && step->record->repeats)
		keep_trying(thread, NULL, 0);
}

/* As the program did. The process is killed in the call, unless this time it returns. */
static void block(struct worker_thread *thread, struct object *queue)
{
	const struct step *step = thread->step;

	worker.blocked_until = time_now() + MAX(step->until - step->time, OPTIONAL);
	neighbours_tell_reached(thread, INT64_MAX);
	pthread_mutex_unlock(&worker.lock);

	bool came = backend_block(queue, as_poll(step->record));

	pthread_mutex_lock(&worker.lock);
	worker.got_more |= came;
}

/* How many entries it asks for, or the value that it waited for in vain. */
static uint64_t amount_of(const struct poll_record *record)
{
	if (call_has(record->head.call, TRAIT_BLOCKS) && record->value)
		return record->head.result ? record->value : 0;
	/* The count of a poll is recorded when it returns. */
	return record_unfinished(&record->head) ? MAX(record->count, 1) : record->count;
}

static void take_poll(struct worker_thread *thread)
{
	const struct record *record = thread->step->record;
	struct object *queue = backend_queue(thread);

	if (!queue)
		return;
	if (record_unfinished(record) && call_has(record->call, TRAIT_BLOCKS) &&
	    (worker.script->hung || worker.script->crashed) && backend_prepare_block(queue)) {
		block(thread, queue);
		return;
	}

	uint64_t amount = amount_of(as_poll(record));

	backend_poll(queue, record->call, amount);
	keep_trying(thread, queue, amount);
	/* What the program's poll crashed on may come a little later here. */
	if (record_unfinished(record) && worker.script->crashed)
		pacing_keep_polling(thread, OPTIONAL);
}

void step_poll(const struct worker_thread *thread, struct object *queue)
{
	const struct record *record = thread->step->record;

	backend_poll(queue, record->call, MAX(as_completion(record)->count, 1));
}

bool step_await_entry(struct worker_thread *thread, struct object *queue, struct entry_count *count,
		      int64_t longest, const bool *too_late)
{
	bool ended = AWAIT(thread, longest, step_poll(thread, queue),
			   count->seen > count->awaited || (too_late && *too_late));

	count->awaited += count->seen > count->awaited;
	return ended;
}

static const char *say_awaited(enum awaited what)
{
	switch (what) {
	case AWAIT_MESSAGE:
		return "message";
	case AWAIT_COUNT:
		return "counter's value";
	case AWAIT_EVENT:
		return "event";
	case AWAIT_OPERATION:
	case AWAIT_STRAY:
	case AWAIT_RELEASE:
		break;
	}
	return "completion";
}

void step_wait_failed(const struct step *step)
{
	if (step->wait.required)
		worker_stop(OUTCOME_GAVE_UP,
			    phrase("the %s of %.6f s never came", say_awaited(step->wait.what),
				   (double)step->time / SECOND));
}

void step_never_accepted(const struct step *step)
{
	worker_stop(OUTCOME_GAVE_UP,
		    phrase("%s was never accepted", call_table[step->record->call].name));
}

/*
 * On some providers a message arrives, and is answered, before the call that sends it returns. The
 * program's call took about as long as ours do, and what others did meanwhile need not wait for it.
 */
static void take_post(struct worker_thread *thread)
{
	const struct step *step = thread->step;
	bool sends = call_table[step->record->call].action == ACTION_SEND && !worker.threaded;
	int64_t gap = sends ? lookahead_next_time(&thread->ahead) - step->time : 0;

	if (gap <= LOCAL_SLACK || step->time >= worker.script->cutoff) {
		backend_post(thread);
		return;
	}

	int64_t start = time_now();

	neighbours_tell_reached(thread, step->time + MIN(gap, thread->time_to_send));
	backend_post(thread);
	/* One slow call proves little. */
	thread->time_to_send =
		MIN(MIN(time_now() - start, thread->time_to_send + MICROSECOND), LONGEST_SEND);
}

static void take(struct worker_thread *thread, const struct step *step)
{
	switch (step->kind) {
	case STEP_CALL:
		backend_call(thread);
		break;
	case STEP_FATAL_CALL:
		backend_fatal_call(thread);
		break;
	case STEP_UNREPLAYABLE:
		worker_diverge("%s cannot be replayed: collectives, multicast, deferred work and "
			       "memory windows are only recorded",
			       call_table[step->record->call].name);
	case STEP_POST:
		take_post(thread);
		break;
	case STEP_FAILED_POST:
		take_failed_post(thread);
		break;
	case STEP_POLL:
		take_poll(thread);
		break;
	case STEP_WAIT:
		backend_wait(thread);
		break;
	case STEP_CHECK:
		inspect_write(step->check);
		break;
	}
}

/* Fast polls are timed only now and then, so the last of them came later than the tape says. */
static int64_t end_of_waiting(const struct worker_thread *thread)
{
	/* It may have waited without any call, as for a write. */
	int64_t end =
		MAX(thread->time, script_ends_waiting(worker.script) ? worker.script->end : 0);

	for (unsigned i = 0; i < thread->polling_count; i++) {
		int64_t until = thread->pollings[i].until;

		end = MAX(end, MAX(until, MIN(until + LONGEST_GAP, worker.script->end)));
	}
	return end;
}

/* Then the writer need not stop for it before it writes there again. */
static bool checks_early(struct worker_thread *thread, const struct write_check *check)
{
	if (!check->lead)
		return false;
	pacing_take_turn(thread, MAX(check->time - check->lead, thread->time), check->time);
	return inspect_write_if_right(check);
}

void steps_take(struct worker_thread *thread)
{
	for (const struct step *step; (step = thread->step = lookahead_take(&thread->ahead));) {
		if (step->kind == STEP_POLL && worker.relieved)
			continue;
		thread->upcoming = step->queue ? map_get(&worker.objects, step->queue) : NULL;
		if (step->kind == STEP_CHECK && checks_early(thread, step->check))
			continue;
		pacing_take_turn(thread, step->time, step->time);
		if (step->kind != STEP_CHECK) {
			recorder_label(step->record->site, 0);
			if (record_unfinished(step->record))
				threads_note_last_call(thread);
		}
		take(thread, step);
	}
	thread->upcoming = NULL;

	int64_t end = end_of_waiting(thread);

	pacing_take_turn(thread, end, end);
	worker.got_more |= thread->at_last_call && worker.script->stuck;
}
