/*
 * The short way for most messages: one buffer, default options, and no source of over one block to
 * sum. It records exactly what transfer() would, and leaves everything else to it.
 */
#pragma once

#include "base/speed.h"
#include "interpose/faults.h"
#include "interpose/ofi/completion.h"
#include "interpose/ofi/overlap.h"
#include "interpose/ofi/transfer.h"
#include "runtime/fold.h"
#include "runtime/look.h"
#include "runtime/payload.h"
#include "runtime/periodic.h"
#include "runtime/readable.h"
#include "runtime/recheck.h"
#include "runtime/site.h"

struct message {
	enum call call;
	const void *buf;
	size_t len;
	fi_addr_t peer;
	void *context;
	uint64_t flags, tag, ignore, data;
};

struct quick {
	struct thread *thread;
	struct post_record *record;
	struct pending_table *table;
	enum side side;
	struct overlap_mark *overlap_mark;
	uint32_t mark;
};

static ALWAYS_INLINE bool is_quick(const struct shadow *endpoint, const struct message *message,
				   enum direction direction)
{
	const struct inherited *inherited = &endpoint->inherited;
	const struct shadow *cq = inherited->cq[direction];
	uintptr_t start = (uintptr_t)message->buf;

	if (!recorder.options.usual || misbehaving || inherited->prefix ||
	    endpoint->shared_receives || !cq ||
	    message->flags & (FI_TRIGGER | FI_PEEK | FI_DISCARD | FI_MULTI_RECV))
		return false;
	if (direction == RECEIVE)
		return !inherited->counters[COUNTS_RECEIVES];
	return recorder.options.payload == PAYLOAD_NONE ||
	       (message->len - 1 < MESSAGE_FIRST_BLOCK &&
		page_known_readable(start >> PAGE_SHIFT_4K) &&
		page_known_readable((start + message->len - 1) >> PAGE_SHIFT_4K));
}

static ALWAYS_INLINE void quick_expect(struct quick *quick, struct shadow *endpoint,
				       const struct message *message, enum direction direction)
{
	struct shadow *cq = endpoint->inherited.cq[direction];
	bool receives = direction == RECEIVE;

	quick->table = NULL;
	quick->side = !receives && cq_has_flags(cq) ? SIDE_OTHER : SIDE_RECEIVE;
	if (recorder.options.payload == PAYLOAD_NONE ||
	    !transfer_completes(endpoint, message->call, message->flags))
		return;
	if (!receives && !(message->flags & FI_INJECT) &&
	    recheck_is_wanted(quick->thread, quick->record->head.time, message->len))
		transfer_expect_source(quick->table = &cq->pending, quick->side, endpoint,
				       quick->record);
	else if (quick->side == SIDE_RECEIVE)
		pending_table_add_plain(
			quick->table = &cq->pending, (uintptr_t)message->context, endpoint->id,
			receives ? &(struct iovec){(void *)message->buf, message->len} : NULL);
}

/* False if the call must go the long way. */
static ALWAYS_INLINE bool quick_begin(struct quick *quick, struct caller caller,
				      struct shadow *endpoint, struct message message)
{
	enum direction direction = direction_of(message.call);

	message.flags = flags_in_force(endpoint, message.call, message.flags);
	if (!this_thread || !is_quick(endpoint, &message, direction) ||
	    !(quick->thread = thread_enter(caller)))
		return false;
	quick->overlap_mark = overlap_enter(quick->thread, caller, endpoint, direction);

	uint64_t site = site_of(quick->thread, caller);
	struct post_record *record = quick->record = thread_reserve(quick->thread, sizeof(*record));
	bool has_envelope = call_table[message.call].used & (USE(post, tag) | USE(post, data));
	bool summed = direction == TRANSMIT && recorder.options.payload != PAYLOAD_NONE;

	quick->mark = quick->thread->used;
	record->head = (struct record){has_envelope ? offsetof(struct post_record, addr)
						    : offsetof(struct post_record, tag),
				       message.call,
				       clock_ticks(),
				       RESULT_UNFINISHED,
				       site,
				       0,
				       0};
	record->object = endpoint->id;
	record->buf = (uintptr_t)message.buf;
	record->len = message.len;
	record->context = (uintptr_t)message.context;
	record->sum = summed ? payload_sum_short(quick->thread, record->head.time, message.buf,
						 message.len)
			     : SUM_OFF;
	record->peer = message.peer;
	record->flags = message.flags;
	if (has_envelope) {
		record->tag = message.tag;
		record->ignore = message.ignore;
		record->data = message.flags & FI_REMOTE_CQ_DATA ? message.data : 0;
		look_note_data(quick->thread, record->data);
	}
	thread_publish(quick->thread, &record->head);
	quick_expect(quick, endpoint, &message, direction);
	return true;
}

static ALWAYS_INLINE ssize_t quick_end(const struct quick *quick, ssize_t result)
{
	struct post_record *record = quick->record;
	struct thread *thread = quick->thread;

	record->head.result = result;
	overlap_leave(quick->overlap_mark);
	if (result && quick->table)
		pending_table_retract(quick->table, record->context, quick->side);
	if (result == -FI_EAGAIN) {
		fold_published(thread, quick->mark, &record->head,
			       fold_key(record->head.call, record->object, result), record->peer);
	} else {
		thread->fold_count = 0;
		periodic_after_progress(thread, record->head.time);
	}
	thread_leave(thread);
	return result;
}

/* Returns from the wrapper, if the short way will do. The rest are members of a struct message. */
#define QUICKLY(ep, id, issue, ...) \
	do { \
		struct quick quick; \
		if (quick_begin(&quick, CALLER, shadow_of(ep), \
				(struct message){CALL_##id, __VA_ARGS__})) \
			return quick_end(&quick, shadow_of(ep)->real.issue); \
	} while (0)
