#include "runtime/poll.h"

#include "base/speed.h"
#include "runtime/periodic.h"
#include "runtime/site.h"

#include <sys/param.h>

/* In a shorter gap, a peer can hardly post an operation and read its completion. */
enum { SHORT_GAPS_PER_MILLISECOND = 200 };
enum { LONGEST_STACK_MILLISECONDS = 128 };

static inline uint64_t site_of_poll(struct thread *thread, struct caller caller)
{
	return periodic_lacks_progress(thread) ? site_of_wait(thread, caller)
					       : site_of(thread, caller);
}

static struct poll_record *publish(struct thread *thread, uint64_t site,
				   const struct poll_record *poll, uint32_t *mark)
{
	struct poll_record *record = thread_reserve(thread, sizeof(*record));

	*mark = thread->used;
	*record = *poll;
	record->head.size = sizeof(*record);
	record->head.site = site;
	record->head.time = clock_ticks();
	thread_publish(thread, &record->head);
	return record;
}

SIDE_PATH void poll_note_absence(struct thread *thread)
{
	int64_t least = thread->fold_count ? tape_clock.millisecond
					   : tape_clock.millisecond / SHORT_GAPS_PER_MILLISECOND;

	if (clock_ticks() - thread->last_active > least)
		thread_commit(thread, thread_start_record(thread, CALL_ABSENCE, 0));
}

static inline void start_fold(struct thread *thread, uint64_t site, const struct poll_record *poll)
{
	uint32_t mark;

	fold_start(thread, &publish(thread, site, poll, &mark)->head,
		   fold_key(poll->head.call, poll->object, poll->head.result),
		   poll->count + poll->value);
}

/* Whether the latest poll record is of a queue that the thread has since stopped polling. */
static bool last_fold_is_stale(const struct thread *thread, int64_t now)
{
	const struct record *last = thread->folds[thread->fold_count - 1].record;

	return now - (last->time + last->span) > tape_clock.millisecond;
}

SIDE_PATH void poll_renew_stack(struct thread *thread, struct caller caller, struct fold *fold,
				int64_t now)
{
	struct poll_record poll = *as_poll(fold->record);
	int64_t interval = MIN(2 * thread->stack_interval,
			       LONGEST_STACK_MILLISECONDS * tape_clock.millisecond);
	uint64_t site = site_of_poll(thread, caller);

	if (!thread->fold_count || site != poll.head.site || last_fold_is_stale(thread, now) ||
	    !fold_repeat_timed(thread, fold, now, now)) {
		poll.head.repeats = 0;
		poll.head.span = 0;
		thread->fold_count = 0;
		start_fold(thread, site, &poll);
	}
	thread->stack_interval = interval;
	thread->next_stack = now + interval;
}

SIDE_PATH HOT_PATH void poll_start_fold(struct thread *thread, struct caller caller, enum call call,
					uint64_t object, int64_t result, uint64_t count,
					uint64_t value)
{
	struct poll_record poll = {
		{.call = call, .result = result}, .object = object, .count = count, .value = value};

	start_fold(thread, site_of_poll(thread, caller), &poll);
}

struct blocking_call blocking_begin(struct caller caller, enum call call, uint64_t object,
				    uint64_t count, int timeout, uint64_t value)
{
	struct poll_record poll = {{.call = call, .result = RESULT_UNFINISHED},
				   .object = object,
				   .count = count,
				   .timeout = (uint64_t)(int64_t)timeout,
				   .value = value};
	struct blocking_call blocking = {.thread = thread_enter(caller)};

	if (blocking.thread)
		blocking.record = publish(blocking.thread, site_of_poll(blocking.thread, caller),
					  &poll, &blocking.mark);
	return blocking;
}

void blocking_returned(struct blocking_call *call, int64_t result)
{
	struct poll_record *record = call->record;

	call->thread->last_active = clock_ticks();
	record->head.span = call->thread->last_active - record->head.time;
	record->head.result = result;
	if (result == -EAGAIN || result == -ETIMEDOUT)
		fold_published(call->thread, call->mark, &record->head,
			       fold_key(record->head.call, record->object, result), record->value);
	else
		call->thread->fold_count = 0;
}

int64_t blocking_end(struct blocking_call *call, int64_t result)
{
	if (call->thread) {
		blocking_returned(call, result);
		thread_leave(call->thread);
	}
	return result;
}
