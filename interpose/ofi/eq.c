/* Event queues. */
#include "interpose/ofi/poll.h"

struct subject {
	struct thread *thread;
	uint32_t id;
	bool connected;
};

static void identify(struct shadow *endpoint, void *argument)
{
	struct subject *subject = argument;

	subject->id = endpoint->id;
	if (subject->connected)
		record_names(subject->thread, endpoint, true);
}

static struct event_record *start_event(struct thread *thread, enum call call,
					const struct shadow *eq, const struct fid *about,
					bool connected)
{
	struct subject subject = {thread, 0, connected};

	shadow_visit(about, identify, &subject);

	struct event_record *record = thread_start_record(thread, call, 0);

	record->object = eq->id;
	record->other = subject.id;
	return record;
}

static void record_event(struct thread *thread, enum call call, const struct shadow *eq,
			 uint32_t event, const void *buf, ssize_t size, uint64_t flags)
{
	struct fi_eq_cm_entry entry = {0};

	/* The program's own events can be anything, so no pointer is followed unless it is live. */
	if ((size_t)size >= sizeof(entry))
		memcpy(&entry, buf, sizeof(entry));

	struct event_record *record =
		start_event(thread, call, eq, entry.fid, event == FI_CONNECTED);

	record->head.result = size;
	record->event = event;
	record->flags = flags;
	if (event == FI_CONNREQ && record->other && entry.info)
		record->handle = (uintptr_t)entry.info->handle;
	thread_commit(thread, &record->head);
}

static ssize_t wrap_read(struct fid_eq *eq, uint32_t *event, void *buf, size_t len, uint64_t flags)
{
	struct shadow *shadow = shadow_of(eq);
	struct thread *thread = thread_enter(CALLER);

	if (!thread)
		return shadow->real.eq->read(eq, event, buf, len, flags);
	poll_enter(thread, CALL_EQ_READ, shadow->id);

	ssize_t result = shadow->real.eq->read(eq, event, buf, len, flags);

	if (result > 0 && event && buf)
		record_event(thread, CALL_EQ_EVENT, shadow, *event, buf, result, flags);
	else
		poll_fruitless(thread, CALLER, CALL_EQ_READ, shadow->id, result, 0, 0);
	poll_leave(thread);
	return result;
}

static ssize_t wrap_sread(struct fid_eq *eq, uint32_t *event, void *buf, size_t len, int timeout,
			  uint64_t flags)
{
	struct shadow *shadow = shadow_of(eq);
	struct blocking_call call =
		blocking_begin(CALLER, CALL_EQ_SREAD, shadow->id, 0, timeout, 0);
	ssize_t result = shadow->real.eq->sread(eq, event, buf, len, timeout, flags);

	if (!call.thread)
		return result;
	blocking_returned(&call, result);
	if (result > 0 && event && buf)
		record_event(call.thread, CALL_EQ_EVENT_AWAITED, shadow, *event, buf, result,
			     flags);
	thread_leave(call.thread);
	return result;
}

static ssize_t wrap_readerr(struct fid_eq *eq, struct fi_eq_err_entry *entry, uint64_t flags)
{
	struct shadow *shadow = shadow_of(eq);
	struct thread *thread = thread_enter(CALLER);
	ssize_t result = shadow->real.eq->readerr(eq, entry, flags);

	if (!thread)
		return result;
	if (result > 0) {
		struct event_record *record =
			start_event(thread, CALL_EQ_ERROR, shadow, entry->fid, false);

		record->head.result = result;
		record->flags = flags;
		record->err = (uint64_t)(int64_t)entry->err;
		record->prov_errno = (uint64_t)(int64_t)entry->prov_errno;
		thread_commit(thread, &record->head);
	} else {
		poll_fruitless(thread, CALLER, CALL_EQ_READERR, shadow->id, result, 0, 0);
	}
	thread_leave(thread);
	return result;
}

static ssize_t wrap_write(struct fid_eq *eq, uint32_t event, const void *buf, size_t len,
			  uint64_t flags)
{
	struct call_in_progress call;

	call_control(&call, CALLER, CALL_EQ_WRITE, shadow_of(eq), event);
	return call_end(&call, shadow_of(eq)->real.eq->write(eq, event, buf, len, flags));
}

const struct fi_ops_eq eq_wrappers = {
	.size = sizeof(struct fi_ops_eq),
	.read = wrap_read,
	.readerr = wrap_readerr,
	.write = wrap_write,
	.sread = wrap_sread,
	.strerror = PASSED_THROUGH,
};
