/* Completion queues. */
#include "interpose/ofi/cq.h"

#include "base/speed.h"
#include "interpose/ofi/completion.h"
#include "interpose/ofi/misbehave.h"
#include "interpose/ofi/overlap.h"
#include "interpose/ofi/poll.h"
#include "runtime/module.h"
#include "runtime/recheck.h"

static inline ssize_t issue(struct shadow *cq, const struct reading *reading)
{
	if (__builtin_expect(misbehaving, false))
		return misbehave_read(cq, *reading);
	return reading_issue(cq, reading);
}

static SIDE_PATH HOT_PATH void record_harvest(struct thread *thread, enum call call,
					      struct shadow *cq, const struct reading *reading,
					      ssize_t count)
{
	record_completions(thread, call, cq,
			   &(struct cq_entries){reading->entries, reading->sources, (size_t)count,
						reading->count});
}

static ssize_t after_read(struct thread *thread, struct caller caller, struct shadow *cq,
			  const struct reading *reading, enum call entry_call, ssize_t result)
{
	if (result > 0 && reading->entries && reading->count)
		record_harvest(thread, entry_call, cq, reading, result);
	else
		poll_fruitless(thread, caller, reading->call, cq->id, result, reading->count, 0);
	if (result == -FI_EAGAIN && recheck_is_waiting(thread))
		record_open_sources(thread, cq);
	poll_leave(thread);
	return result;
}

static SIDE_PATH ssize_t read_now(struct caller caller, struct shadow *cq,
				  const struct reading *reading, enum call entry_call)
{
	struct thread *thread = thread_enter(caller);

	if (!thread)
		return reading_issue(cq, reading);
	if (cq->inherited.needs_polling)
		poll_after_absence(thread);

	struct overlap_mark *overlap_mark = overlap_enter(thread, caller, cq, TRANSMIT);

	poll_enter(thread, reading->call, cq->id);

	ssize_t result = issue(cq, reading);

	overlap_leave(overlap_mark);
	return after_read(thread, caller, cq, reading, entry_call, result);
}

/* Ahead of the call's record, which must stay the last until the call returns. */
static struct overlap_mark *mark_ahead(struct caller caller, struct shadow *cq)
{
	struct thread *thread = thread_enter(caller);
	struct overlap_mark *overlap_mark =
		thread ? overlap_enter(thread, caller, cq, TRANSMIT) : NULL;

	if (thread)
		thread_leave(thread);
	return overlap_mark;
}

static ssize_t read_blocking(struct caller caller, struct shadow *cq, const struct reading *reading)
{
	struct overlap_mark *overlap_mark = mark_ahead(caller, cq);
	struct blocking_call call =
		blocking_begin(caller, reading->call, cq->id, reading->count, reading->timeout, 0);
	ssize_t result = call.thread ? issue(cq, reading) : reading_issue(cq, reading);

	overlap_leave(overlap_mark);
	if (!call.thread)
		return result;

	blocking_returned(&call, result);
	if (result > 0 && reading->entries && reading->count)
		record_harvest(call.thread, CALL_CQ_ENTRY_AWAITED, cq, reading, result);
	else if (recheck_is_waiting(call.thread))
		record_open_sources(call.thread, cq);
	thread_leave(call.thread);
	return result;
}

static SIDE_PATH ssize_t read_carefully(struct caller caller, struct fid_cq *cq, void *entries,
					size_t count)
{
	return read_now(caller, shadow_of(cq),
			&(struct reading){CALL_CQ_READ, entries, .count = count}, CALL_CQ_ENTRY);
}

static SIDE_PATH HOT_PATH ssize_t after_any_read(struct caller caller, struct shadow *cq,
						 void *entries, size_t count, ssize_t result)
{
	return after_read(this_thread, caller, cq,
			  &(struct reading){CALL_CQ_READ, entries, .count = count}, CALL_CQ_ENTRY,
			  result);
}

/* Without a loop around it, a single entry takes a fifth less. */
static ALWAYS_INLINE ssize_t after_plain_read(struct thread *thread, struct caller caller,
					      struct shadow *cq, void *entries, size_t count,
					      ssize_t result)
{
	if (result != 1 || !entries || !count)
		return after_any_read(caller, cq, entries, count, result);
	record_completions(thread, CALL_CQ_ENTRY, cq,
			   &(struct cq_entries){entries, NULL, 1, count});
	poll_leave(thread);
	return result;
}

/* The first poll after anything else, and every so many in a loop. */
static SIDE_PATH HOT_PATH ssize_t read_usually(struct caller caller, struct fid_cq *cq,
					       void *entries, size_t count)
{
	struct shadow *shadow = shadow_of(cq);
	struct thread *thread = misbehaving ? NULL : thread_enter_quickly(caller.address);

	if (!thread)
		return read_carefully(caller, cq, entries, count);
	if (shadow->inherited.needs_polling)
		poll_after_absence(thread);

	struct overlap_mark *overlap_mark = overlap_enter(thread, caller, shadow, TRANSMIT);

	poll_enter(thread, CALL_CQ_READ, shadow->id);

	ssize_t result = shadow->real.cq->read(cq, entries, count);

	overlap_leave(overlap_mark);
	return after_plain_read(thread, caller, shadow, entries, count, result);
}

/* Only now does it matter whether the call was the program's. */
static SIDE_PATH HOT_PATH ssize_t end_loop(struct caller caller, struct shadow *cq, void *entries,
					   size_t count, ssize_t result)
{
	if (!is_library_code(caller.address))
		return after_plain_read(this_thread, caller, cq, entries, count, result);
	poll_leave(this_thread);
	return result;
}

/* An empty poll in a tight loop needs nothing but this function. */
static HOT_PATH ssize_t wrap_read(struct fid_cq *cq, void *entries, size_t count)
{
	struct shadow *shadow = shadow_of(cq);
	struct thread *thread = this_thread;
	struct overlap_mark *overlap_mark;
	const struct fold *fold =
		thread && !thread->inside && !misbehaving
			? fold_in_turn(thread, fold_key(CALL_CQ_READ, shadow->id, -FI_EAGAIN),
				       count)
			: NULL;

	if (!fold || overlap_try(thread, shadow, TRANSMIT, &overlap_mark))
		return read_usually(CALLER, cq, entries, count);
	thread->inside = true;
	poll_enter(thread, CALL_CQ_READ, shadow->id);

	ssize_t result = shadow->real.cq->read(cq, entries, count);

	overlap_leave(overlap_mark);
	if (__builtin_expect(result != -FI_EAGAIN, false))
		return end_loop(CALLER, shadow, entries, fold->detail, result);
	fold_repeat_in_turn(thread, fold);
	poll_leave(thread);
	return result;
}

static SIDE_PATH ssize_t read_from(struct caller caller, struct fid_cq *cq, void *entries,
				   size_t count, fi_addr_t *sources)
{
	return read_now(caller, shadow_of(cq),
			&(struct reading){CALL_CQ_READFROM, entries, count, .sources = sources},
			CALL_CQ_ENTRY_FROM);
}

static ssize_t wrap_readfrom(struct fid_cq *cq, void *entries, size_t count, fi_addr_t *sources)
{
	/* Most providers' read comes through here by a tail call, on every poll. */
	if (__builtin_expect(module_is_ours((uintptr_t)__builtin_return_address(0)), true))
		return shadow_of(cq)->real.cq->readfrom(cq, entries, count, sources);
	return read_from(CALLER, cq, entries, count, sources);
}

static ssize_t wrap_sread(struct fid_cq *cq, void *entries, size_t count, const void *condition,
			  int timeout)
{
	return read_blocking(
		CALLER, shadow_of(cq),
		&(struct reading){CALL_CQ_SREAD, entries, count, NULL, condition, timeout});
}

static ssize_t wrap_sreadfrom(struct fid_cq *cq, void *entries, size_t count, fi_addr_t *sources,
			      const void *condition, int timeout)
{
	return read_blocking(
		CALLER, shadow_of(cq),
		&(struct reading){CALL_CQ_SREADFROM, entries, count, sources, condition, timeout});
}

static ssize_t wrap_readerr(struct fid_cq *cq, struct fi_cq_err_entry *entry, uint64_t flags)
{
	struct shadow *shadow = shadow_of(cq);
	struct thread *thread = thread_enter(CALLER);
	ssize_t result = shadow->real.cq->readerr(cq, entry, flags);

	if (!thread)
		return result;
	if (result > 0 && misbehaving)
		misbehave_translate_error(entry);
	if (result > 0)
		record_error_completion(thread, shadow, entry);
	else
		poll_fruitless(thread, CALLER, CALL_CQ_READERR, shadow->id, result, 0, 0);
	thread_leave(thread);
	return result;
}

static int wrap_signal(struct fid_cq *cq)
{
	struct call_in_progress call;

	call_control(&call, CALLER, CALL_CQ_SIGNAL, shadow_of(cq), 0);
	return call_end(&call, shadow_of(cq)->real.cq->signal(cq));
}

const struct fi_ops_cq cq_wrappers = {
	.size = sizeof(struct fi_ops_cq),
	.read = wrap_read,
	.readfrom = wrap_readfrom,
	.readerr = wrap_readerr,
	.sread = wrap_sread,
	.sreadfrom = wrap_sreadfrom,
	.signal = wrap_signal,
	.strerror = PASSED_THROUGH,
};
