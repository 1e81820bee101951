#include "runtime/poll.h"

#include "base/speed.h"
#include "runtime/site.h"

/* In a shorter gap, a peer can hardly post an operation and read its completion. */
enum { SHORT_GAPS_PER_MILLISECOND = 200 };

static struct poll_record *publish(struct thread *thread, struct caller caller,
				   const struct poll_record *poll, uint32_t *mark)
{
	uint64_t site = site_of(thread, caller);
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
	int64_t least =
		tape_clock.millisecond / (thread->fold_count ? 1 : SHORT_GAPS_PER_MILLISECOND);

	if (clock_ticks() - thread->last_active > least)
		thread_commit(thread, thread_start_record(thread, CALL_ABSENCE, 0));
}

SIDE_PATH HOT_PATH void poll_start_fold(struct thread *thread, struct caller caller, enum call call,
					uint64_t object, int64_t result, uint64_t count,
					uint64_t value)
{
	struct poll_record poll = {
		{.call = call, .result = result}, .object = object, .count = count, .value = value};
	uint32_t mark;

	fold_start(thread, &publish(thread, caller, &poll, &mark)->head,
		   fold_key(call, object, result), count + value);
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
		blocking.record = publish(blocking.thread, caller, &poll, &blocking.mark);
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
