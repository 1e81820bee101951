/* Wait and poll sets. */
#include "interpose/ofi/poll.h"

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
		blocking_begin(CALLER, CALL_WAIT, shadow_of(set)->id, 0, timeout, 0);

	return (int)blocking_end(&call, shadow_of(set)->real.wait->wait(set, timeout));
}

static int wrap_poll(struct fid_poll *set, void **contexts, int count)
{
	struct shadow *shadow = shadow_of(set);
	struct thread *thread = thread_enter(CALLER);

	if (!thread)
		return shadow->real.poll->poll(set, contexts, count);
	if (shadow->inherited.needs_polling)
		poll_after_absence(thread);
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
