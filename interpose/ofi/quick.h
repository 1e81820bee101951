/*
 * The short way for most posts: one buffer, one remote range, and no source of over one block to
 * sum. It records exactly what transfer() would, and leaves everything else to it.
 */
#pragma once

#include "base/speed.h"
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

/* A write of one block may touch so many leaves. */
enum { QUICK_BLOCKS_ROOM = (MESSAGE_FIRST_BLOCK / RANGE_LEAF + 2) * sizeof(uint32_t) };

struct short_post {
	enum call call;
	const void *buf;
	size_t len;
	fi_addr_t peer;
	void *context;
	uint64_t flags, tag, ignore, data, addr, key;
	enum action action; /* of the call */
};

struct quick {
	struct thread *thread;
	struct post_record *record;
	struct pending_table *table;
	enum side side;
	struct overlap_mark *overlap_mark;
	uint32_t mark;
};

static ALWAYS_INLINE bool is_summed(const struct short_post *post)
{
	return (post->action == ACTION_SEND || post->action == ACTION_WRITE) &&
	       recorder.options.payload != PAYLOAD_NONE;
}

static ALWAYS_INLINE bool is_quick(const struct shadow *endpoint, const struct short_post *post)
{
	return endpoint->is_quick[counted_as(post->action)] &&
	       !(post->flags & (FI_TRIGGER | FI_PEEK | FI_DISCARD | FI_MULTI_RECV)) &&
	       (!is_summed(post) || (post->len - 1 < MESSAGE_FIRST_BLOCK &&
				     bytes_known_readable(post->buf, post->len)));
}

static ALWAYS_INLINE void quick_expect(struct quick *quick, struct shadow *endpoint,
				       const struct short_post *post)
{
	bool receives = post->action == ACTION_RECEIVE, reads = post->action == ACTION_READ;
	struct shadow *cq = endpoint->inherited.cq[receives ? RECEIVE : TRANSMIT];

	quick->table = NULL;
	quick->side = receives || !cq_has_flags(cq) ? SIDE_RECEIVE : reads ? SIDE_READ : SIDE_OTHER;
	if (recorder.options.payload == PAYLOAD_NONE ||
	    !transfer_completes(endpoint, post->call, post->flags))
		return;
	if (reads || (!receives && !(post->flags & FI_INJECT) &&
		      recheck_is_wanted(quick->thread, quick->record->head.time, post->len)))
		transfer_expect_buffer(quick->table = &cq->pending, quick->side, endpoint,
				       quick->record);
	else if (quick->side == SIDE_RECEIVE)
		pending_table_add_plain(quick->table = &cq->pending, (uintptr_t)post->context,
					endpoint->id, receives ? PENDING_RECEIVE : PENDING_NOTHING,
					receives ? (struct iovec){(void *)post->buf, post->len}
						 : (struct iovec){0});
}

/* Gives a record that stops early all its fields, and a replay's label. */
static inline void quick_lengthen(struct thread *thread, struct post_record *record)
{
	record->head.size = sizeof(*record);
	record->label = thread_next_label(thread);
	record->addr = record->key = record->datatype = record->op = 0;
	record->segments = record->targets = record->blocks = record->ticket = 0;
}

static ALWAYS_INLINE struct post_record *quick_record(struct thread *thread,
						      const struct shadow *endpoint,
						      const struct short_post *post, uint64_t site)
{
	struct post_record *record = thread_reserve(thread, sizeof(*record) + QUICK_BLOCKS_ROOM);
	bool is_remote = post->action == ACTION_WRITE || post->action == ACTION_READ;
	bool has_envelope = call_table[post->call].used & (USE(post, tag) | USE(post, data));

	record->head = (struct record){.size = has_envelope ? offsetof(struct post_record, addr)
							    : offsetof(struct post_record, tag),
				       .call = post->call,
				       .time = clock_ticks(),
				       .result = RESULT_UNFINISHED,
				       .site = site};
	record->object = endpoint->id;
	record->buf = (uintptr_t)post->buf;
	record->len = post->len;
	record->context = (uintptr_t)post->context;
	record->sum = SUM_OFF;
	record->peer = post->peer;
	record->flags = post->flags;

	bool is_long = is_remote || (post->action == ACTION_SEND &&
				     __builtin_expect(thread->label_count != 0, false));

	if (has_envelope || is_long) {
		record->tag = post->tag;
		record->ignore = post->ignore;
		record->data = post->flags & FI_REMOTE_CQ_DATA ? post->data : 0;
	}
	if (is_long) {
		quick_lengthen(thread, record);
		record->addr = post->addr;
		record->key = post->key;
	}
	return record;
}

/* False if the call must go the long way. */
static ALWAYS_INLINE bool quick_begin(struct quick *quick, struct caller caller,
				      struct shadow *endpoint, struct short_post post)
{
	post.action = call_table[post.call].action;
	post.flags = flags_in_force(endpoint, post.call, post.flags);

	struct thread *thread = quick->thread =
		is_quick(endpoint, &post) ? thread_enter_quickly(caller.address) : NULL;

	if (!thread)
		return false;
	quick->overlap_mark = overlap_enter(thread, caller, endpoint, direction_of(post.call));

	uint64_t site = site_of(thread, caller);

	quick->mark = thread->used;
	if (is_summed(&post) && __builtin_expect(post.len <= recorder.options.kept_bytes, false))
		payload_record_short(thread, post.buf, post.len);

	struct post_record *record = quick->record = quick_record(thread, endpoint, &post, site);

	if (post.action == ACTION_WRITE) {
		struct payload source = {&(struct iovec){(void *)post.buf, post.len}, 1, 0,
					 post.len, NULL};

		look_note_write(thread, 0, post.len, is_summed(&post) ? &source : NULL);
		if (is_summed(&post))
			record->sum =
				payload_attach_sums(thread, &record->head, &record->blocks, &source,
						    (struct placement){true, post.addr});
	} else {
		look_note_data(thread, post.flags & FI_REMOTE_CQ_DATA ? post.data : 0);
		if (is_summed(&post))
			record->sum =
				payload_sum_short(thread, record->head.time, post.buf, post.len);
	}
	thread_publish(thread, &record->head);
	quick_expect(quick, endpoint, &post);
	return true;
}

static ALWAYS_INLINE ssize_t quick_end(const struct quick *quick, ssize_t result)
{
	struct post_record *record = quick->record;
	struct thread *thread = quick->thread;

	record->head.result = result;
	overlap_leave(quick->overlap_mark);
	if (__builtin_expect(result, false) && quick->table)
		pending_table_retract(quick->table, record->context, quick->side);
	if (__builtin_expect(result == -FI_EAGAIN, false)) {
		fold_published(thread, quick->mark, &record->head,
			       fold_key(record->head.call, record->object, result), record->peer);
	} else {
		thread->fold_count = 0;
		periodic_after_progress(thread, record->head.time);
	}
	thread_leave(thread);
	return result;
}

/* Returns from the wrapper, if the short way will do. The rest are members of a struct short_post.
 */
#define QUICKLY(ep, id, issue, ...) \
	do { \
		struct quick quick; \
		if (quick_begin(&quick, CALLER, shadow_of(ep), \
				(struct short_post){CALL_##id, __VA_ARGS__})) \
			return quick_end(&quick, shadow_of(ep)->real.issue); \
	} while (0)
