/* Counters. Reads fold for as long as they give the same value. */
#include "interpose/ofi/counted.h"
#include "interpose/ofi/misbehave.h"
#include "interpose/ofi/poll.h"

static uint64_t read_counter(struct caller caller, enum call call, struct fid_cntr *counter,
			     uint64_t (*real)(struct fid_cntr *))
{
	struct shadow *shadow = shadow_of(counter);
	struct thread *thread = thread_enter(caller);

	if (!thread)
		return real(counter);
	if (shadow->inherited.needs_polling)
		poll_after_absence(thread);
	poll_enter(thread, call, shadow->id);
	if (misbehaving)
		misbehave_progress(shadow);

	uint64_t value = real(counter);

	if (call == CALL_CNTR_READ)
		counter_note_value(thread, shadow, value);
	poll_fruitless(thread, caller, call, shadow->id, 0, 0, value);
	poll_leave(thread);
	return value;
}

static uint64_t wrap_read(struct fid_cntr *counter)
{
	return read_counter(CALLER, CALL_CNTR_READ, counter, shadow_of(counter)->real.cntr->read);
}

static uint64_t wrap_readerr(struct fid_cntr *counter)
{
	return read_counter(CALLER, CALL_CNTR_READERR, counter,
			    shadow_of(counter)->real.cntr->readerr);
}

static int wrap_wait(struct fid_cntr *counter, uint64_t threshold, int timeout)
{
	struct shadow *shadow = shadow_of(counter);
	struct blocking_call call =
		blocking_begin(CALLER, CALL_CNTR_WAIT, shadow->id, 0, timeout, threshold);
	int result = shadow->real.cntr->wait(counter, threshold, timeout);

	if (!call.thread)
		return result;
	blocking_returned(&call, result);
	if (!result)
		counter_note_value(call.thread, shadow, threshold);
	thread_leave(call.thread);
	return result;
}

static int change(struct caller caller, enum call id, struct fid_cntr *counter, uint64_t value,
		  int (*real)(struct fid_cntr *, uint64_t))
{
	struct call_in_progress call;

	/* Providers count every operation through here, so they take the short way. */
	if (is_library_code(caller.address) || (traced_libraries.embedded && !this_thread))
		return real(counter, value);
	call_control(&call, caller, id, shadow_of(counter), value);
	if (call.thread && (id == CALL_CNTR_ADD || id == CALL_CNTR_SET))
		shadow_of(counter)->counter.altered = true;
	return call_end(&call, real(counter, value));
}

#define CHANGE(slot, id) \
	static int wrap_##slot(struct fid_cntr *counter, uint64_t value) \
	{ \
		return change(CALLER, id, counter, value, shadow_of(counter)->real.cntr->slot); \
	}

CHANGE(add, CALL_CNTR_ADD)
CHANGE(set, CALL_CNTR_SET)
CHANGE(adderr, CALL_CNTR_ADDERR)
CHANGE(seterr, CALL_CNTR_SETERR)

const struct fi_ops_cntr cntr_wrappers = {
	.size = sizeof(struct fi_ops_cntr),
	.read = wrap_read,
	.readerr = wrap_readerr,
	.add = wrap_add,
	.set = wrap_set,
	.wait = wrap_wait,
	.adderr = wrap_adderr,
	.seterr = wrap_seterr,
};
