/* Polls in general, and wait and poll sets. */
#include "interpose/ofi/poll.h"

#include "runtime/site.h"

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

void poll_start_fold(struct thread *thread, struct caller caller, enum call call, uint64_t object,
		     int64_t result, uint64_t count, uint64_t value)
{
	struct poll_record poll = {
		{.call = call, .result = result}, .object = object, .count = count, .value = value};
	uint32_t mark;

	fold_start(thread, &publish(thread, caller, &poll, &mark)->head,
		   fold_key(call, object, result), count + value);
}

struct blocking_call blocking_begin(struct caller caller, enum call call,
				    const struct shadow *object, uint64_t count, int timeout,
				    uint64_t value)
{
	struct poll_record poll = {{.call = call, .result = RESULT_UNFINISHED},
				   .object = object->id,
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

	record->head.span = clock_ticks() - record->head.time;
	record->head.result = result;
	if (result == -FI_EAGAIN || result == -FI_ETIMEDOUT)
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

void describe_waiting(struct open_record *record, uint64_t flags, enum fi_wait_obj wait,
		      const struct fid_wait *set)
{
	record->flags = flags;
	record->wait = wait;
	record->wait_set = wait == FI_WAIT_SET ? shadow_id(set) : 0;
}

static int wrap_wait(struct fid_wait *set, int timeout)
{
	struct blocking_call call =
		blocking_begin(CALLER, CALL_WAIT, shadow_of(set), 0, timeout, 0);

	return (int)blocking_end(&call, shadow_of(set)->real.wait->wait(set, timeout));
}

static int wrap_poll(struct fid_poll *set, void **contexts, int count)
{
	struct shadow *shadow = shadow_of(set);
	struct thread *thread = thread_enter(CALLER);

	if (!thread)
		return shadow->real.poll->poll(set, contexts, count);
	poll_enter(thread, CALL_POLL, shadow->id);

	int result = shadow->real.poll->poll(set, contexts, count);

	poll_fruitless(thread, CALLER, CALL_POLL, shadow->id, result, (uint64_t)count, 0);
	poll_leave(thread);
	return result;
}

static int wrap_poll_add(struct fid_poll *set, struct fid *member, uint64_t flags)
{
	struct call_in_progress call;

	call_control(&call, CALLER, CALL_POLL_ADD, shadow_of(set), 0)->other = shadow_id(member);
	return call_end(&call, shadow_of(set)->real.poll->poll_add(set, member, flags));
}

static int wrap_poll_del(struct fid_poll *set, struct fid *member, uint64_t flags)
{
	struct call_in_progress call;

	call_control(&call, CALLER, CALL_POLL_DEL, shadow_of(set), 0)->other = shadow_id(member);
	return call_end(&call, shadow_of(set)->real.poll->poll_del(set, member, flags));
}

const struct fi_ops_wait wait_wrappers = {
	.size = sizeof(struct fi_ops_wait),
	.wait = wrap_wait,
};

const struct fi_ops_poll poll_wrappers = {
	.size = sizeof(struct fi_ops_poll),
	.poll = wrap_poll,
	.poll_add = wrap_poll_add,
	.poll_del = wrap_poll_del,
};
