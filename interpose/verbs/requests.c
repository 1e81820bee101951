#include "interpose/verbs/requests.h"

#include "base/speed.h"
#include "interpose/verbs/slots.h"
#include "runtime/fold.h"
#include "runtime/follow_up.h"
#include "runtime/look.h"
#include "runtime/payload.h"
#include "runtime/periodic.h"
#include "runtime/readable.h"
#include "runtime/recheck.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
	REQUEST_ROOM =
		sizeof(struct request_record) + MAX_SEGMENTS * sizeof(struct segment) + BLOCKS_ROOM,
};

struct buffers {
	struct iovec *pieces; /* the thread's */
	struct payload payload;
	uint32_t excuse; /* why they cannot be read, or SUM_FIRST */
};

enum call call_of_opcode(enum ibv_wr_opcode opcode)
{
	switch (opcode) {
	case IBV_WR_SEND:
	case IBV_WR_SEND_WITH_IMM:
	case IBV_WR_SEND_WITH_INV:
		return CALL_IBV_SEND;
	case IBV_WR_RDMA_WRITE:
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		return CALL_IBV_WRITE;
	case IBV_WR_RDMA_READ:
		return CALL_IBV_READ;
	case IBV_WR_ATOMIC_CMP_AND_SWP:
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		return CALL_IBV_ATOMIC;
	default:
		return CALL_IBV_OTHER;
	}
}

static void gather(struct buffers *buffers, const struct batch *batch,
		   const struct ibv_sge *elements, int count, bool inlined)
{
	struct payload *payload = &buffers->payload;

	buffers->pieces = batch->thread->segments;
	*payload = (struct payload){buffers->pieces,
				    elements ? (size_t)MIN(MAX(count, 0), MAX_SEGMENTS) : 0, 0, 0,
				    NULL};
	buffers->excuse = count > MAX_SEGMENTS ? SUM_SCATTERED : SUM_FIRST;
	for (size_t i = 0; i < payload->count; i++) {
		void *start = inlined ? (void *)elements[i].addr
				      : memory_locate(batch->context, &elements[i]);

		if (!start && elements[i].length)
			buffers->excuse = SUM_UNREADABLE;
		buffers->pieces[i] = (struct iovec){start, elements[i].length};
		payload->len += elements[i].length;
	}
	if (recorder.options.payload == PAYLOAD_NONE)
		buffers->excuse = SUM_OFF;
}

/* An SRQ, or a CQ that does not name its QPs, keeps no order that we could use. */
static struct pending_table *table_for(struct verbs_shadow *qp, enum side side)
{
	struct verbs_shadow *cq = side == SIDE_RECEIVE ? qp->qp.recv_cq : qp->qp.send_cq;

	if (side == SIDE_RECEIVE && qp->qp.srq)
		return &qp->qp.srq->pending;
	return cq && !(cq->cq.fields & IBV_WC_EX_WITH_QP_NUM) ? &cq->pending : NULL;
}

static struct pending_queue *pending_queue_for(struct verbs_shadow *qp, enum side side)
{
	if (side == SIDE_RECEIVE)
		return &qp->qp.receives;
	return side == SIDE_READ ? &qp->qp.reads : &qp->qp.sources;
}

static enum side side_of(enum pending_kind kind)
{
	return kind == PENDING_RECEIVE ? SIDE_RECEIVE
	       : kind == PENDING_READ  ? SIDE_READ
				       : SIDE_SOURCE;
}

static struct pending_table *table_of(const struct batch *batch,
				      const struct request_record *record, enum side side)
{
	return record->head.call == CALL_IBV_SRQ_RECV ? &batch->owner->pending
						      : table_for(batch->owner, side);
}

/* What must be known of the request when it completes. */
static enum pending_kind pending_kind_of(const struct batch *batch,
					 const struct request_record *record)
{
	enum action action = call_table[record->head.call].action;

	/* Only its wr_id tells to which SRQ a completion of XRC belongs. */
	if (recorder.options.payload == PAYLOAD_NONE &&
	    !(record->head.call == CALL_IBV_SRQ_RECV && batch->owner->place_in_cq))
		return PENDING_NOTHING;
	if (action == ACTION_RECEIVE)
		return PENDING_RECEIVE;
	if (!is_signalled(batch->owner, (unsigned)record->send_flags))
		return PENDING_NOTHING;
	if (action == ACTION_READ)
		return PENDING_READ;
	if (action != ACTION_SEND && action != ACTION_WRITE)
		return PENDING_NOTHING;
	return action == ACTION_SEND ? PENDING_SEND : PENDING_WRITE;
}

static void expect_completion(const struct batch *batch, const struct request_record *record,
			      const struct buffers *buffers)
{
	enum pending_kind kind = pending_kind_of(batch, record);
	enum side side = side_of(kind);

	if (kind == PENDING_NOTHING)
		return;

	struct pending operation = {.context = record->context,
				    .owner = batch->owner->id,
				    .side = (uint8_t)side,
				    .kind = (uint8_t)kind,
				    .len = record->len,
				    .addr = record->addr};
	struct pending_table *table = table_of(batch, record, side);

	/* A source that is let go still takes its turn, or the next one would pass for it. */
	if (side == SIDE_SOURCE &&
	    (record->send_flags & IBV_SEND_INLINE || !sum_known(record->sum) ||
	     !recheck_is_wanted(batch->thread, record->head.time, record->len))) {
		operation.kind = PENDING_NOTHING;
	} else if (buffers->payload.count > PENDING_SEGMENTS) {
		operation.kind = PENDING_SCATTERED;
	} else {
		operation.sum = (uint32_t)record->sum;
		operation.head_sum =
			recheck_head_sum(as_post(&record->head), kind == PENDING_WRITE);
		operation.segment_count = (uint8_t)buffers->payload.count;
		memcpy(operation.segments, buffers->pieces,
		       operation.segment_count * sizeof(struct iovec));
	}
	if (table)
		pending_table_add(table, &operation);
	else
		pending_queue_add(pending_queue_for(batch->owner, side), &operation, batch->thread);
}

static void retract(const struct batch *batch, const struct request_record *record)
{
	enum pending_kind kind = pending_kind_of(batch, record);
	enum side side = side_of(kind);

	if (kind == PENDING_NOTHING)
		return;

	struct pending_table *table = table_of(batch, record, side);

	if (table)
		pending_table_retract(table, record->context, side);
	else
		pending_queue_retract(pending_queue_for(batch->owner, side), record->context);
}

bool request_take(struct thread *thread, struct verbs_shadow *cq, struct verbs_shadow *qp,
		  enum side side, uint64_t context, struct pending *operation)
{
	struct pending_table *table = qp ? table_for(qp, side) : &cq->pending;

	return table ? pending_table_take(table, context, side, true, operation)
		     : pending_queue_take(pending_queue_for(qp, side), context, thread, operation);
}

bool request_take_plain(struct thread *thread, struct verbs_shadow *qp, enum side side,
			const struct ibv_wc *wc, struct iovec *bytes)
{
	struct pending_table *table = table_for(qp, side);
	struct pending_queue *queue = pending_queue_for(qp, side);
	struct lock *held = biased_lock_take(table ? &table->lock : &queue->lock);

	if (!held)
		return false;

	struct pending *operation = table ? pending_table_find(table, wc->wr_id, side)
					  : pending_queue_find(queue, wc->wr_id, thread);
	bool is_plain = operation && (operation->kind == PENDING_NOTHING ||
				      payload_of_short_receive(operation, wc->byte_len, bytes));

	if (is_plain && table)
		pending_table_end(table, operation);
	else if (is_plain)
		pending_queue_end(queue, operation);
	lock_release(held);
	return is_plain;
}

static bool has_room(const struct batch *batch, size_t kept_bytes)
{
	size_t details =
		kept_bytes + (kept_bytes / PAYLOAD_PIECE + 1) * (sizeof(struct payload_record) + 8);

	return !batch->count ||
	       batch->thread->used + REQUEST_ROOM + details <= sizeof(batch->thread->ring->records);
}

static struct request_record *start_record(struct batch *batch, enum call call,
					   const struct buffers *buffers)
{
	const struct payload *payload = &buffers->payload;
	struct request_record *record = thread_reserve(batch->thread, REQUEST_ROOM);

	*record = (struct request_record){
		{.size = sizeof(*record),
		 .call = call,
		 .time = clock_ticks(),
		 .result = RESULT_UNFINISHED,
		 .site = batch->site},
		.object = batch->owner->id,
		.buf = payload->count ? (uintptr_t)buffers->pieces->iov_base : 0,
		.len = payload->len,
		.index = batch->count++};
	if (payload->count > 1)
		record->segments = record_attach(&record->head, buffers->pieces,
						 payload->count * sizeof(struct segment));
	return record;
}

static void describe_transmit(struct request_record *record, const struct ibv_qp *qp,
			      const struct ibv_send_wr *wr)
{
	enum action action = call_table[record->head.call].action;

	record->context = wr->wr_id;
	record->opcode = wr->opcode;
	record->send_flags = wr->send_flags;
	record->data = verbs_has_immediate(wr->opcode) ? ntohl(wr->imm_data) : 0;
	record->qpn = qp->qp_type == IBV_QPT_XRC_SEND ? wr->qp_type.xrc.remote_srqn : 0;
	if (action == ACTION_WRITE || action == ACTION_READ || wr->opcode == IBV_WR_ATOMIC_WRITE) {
		record->addr = wr->wr.rdma.remote_addr;
		record->key = wr->wr.rdma.rkey;
	} else if (action == ACTION_ATOMIC) {
		record->addr = wr->wr.atomic.remote_addr;
		record->key = wr->wr.atomic.rkey;
	} else if (action == ACTION_SEND && qp->qp_type == IBV_QPT_UD) {
		record->ah = verbs_shadow_id(wr->wr.ud.ah);
		record->qpn = wr->wr.ud.remote_qpn;
		record->qkey = wr->wr.ud.remote_qkey;
	} else if (wr->opcode == IBV_WR_BIND_MW) {
		record->addr = wr->bind_mw.bind_info.addr;
		record->len = wr->bind_mw.bind_info.length;
		record->key = wr->bind_mw.rkey;
	} else if (wr->opcode == IBV_WR_LOCAL_INV) {
		record->key = wr->invalidate_rkey;
	}
}

/* A source is summed before its post, because the answer may overwrite it at any moment after. */
bool batch_add_transmit(struct batch *batch, enum call call, const struct ibv_send_wr *wr)
{
	enum action action = call_table[call].action;
	bool carries = action == ACTION_SEND || action == ACTION_WRITE;
	bool inlined = carries && wr->send_flags & IBV_SEND_INLINE;
	struct buffers buffers;

	gather(&buffers, batch, wr->sg_list, action == ACTION_OTHER_WORK ? 0 : wr->num_sge,
	       inlined);
	if (carries && buffers.excuse == SUM_FIRST && !payload_readable(&buffers.payload))
		buffers.excuse = SUM_UNREADABLE;

	bool summed = carries && buffers.excuse == SUM_FIRST;
	bool kept = summed && buffers.payload.len <= recorder.options.kept_bytes;

	if (!has_room(batch, kept ? buffers.payload.len : 0))
		return false;
	if (kept)
		payload_record_bytes(batch->thread, &buffers.payload);

	struct request_record *record = start_record(batch, call, &buffers);

	/* The bytes may have filled the ring. */
	if (kept && !record->index && buffers.payload.len > BATCH_ROOM / 2)
		batch->mark = batch->thread->used;
	describe_transmit(record, batch->owner->object, wr);
	record->lkey = buffers.payload.count && !inlined ? wr->sg_list->lkey : 0;
	record->label = thread_next_label(batch->thread);
	if (batch->owner->qp.readback) {
		record->ticket = ticket_next(batch->thread);
		batch->thread->tickets++;
	}
	record->sum = carries ? buffers.excuse : SUM_OFF;
	if (summed)
		record->sum = payload_attach_sums(
			batch->thread, &record->head, &record->blocks, &buffers.payload,
			(struct placement){action == ACTION_WRITE, record->addr});
	if (action == ACTION_WRITE)
		look_note_write(batch->thread, batch->owner->id, record->len,
				summed ? &buffers.payload : NULL);
	else
		look_note_data(batch->thread, record->data);
	expect_completion(batch, record, &buffers);
	thread_publish(batch->thread, &record->head);
	return true;
}

bool batch_add_receive(struct batch *batch, enum call call, const struct ibv_recv_wr *wr)
{
	struct buffers buffers;

	if (!has_room(batch, 0))
		return false;
	gather(&buffers, batch, wr->sg_list, wr->num_sge, false);

	struct request_record *record = start_record(batch, call, &buffers);

	record->context = wr->wr_id;
	record->lkey = buffers.payload.count ? wr->sg_list->lkey : 0;
	expect_completion(batch, record, &buffers);
	thread_publish(batch->thread, &record->head);
	return true;
}

/* The batch has reserved its room. */
static ALWAYS_INLINE struct request_record *
start_sole(struct batch *batch, enum call call, uint64_t context, const struct ibv_sge *element)
{
	struct request_record *record =
		(void *)(batch->thread->ring->records + batch->thread->used);

	record_clear(record, sizeof(*record));
	record->head.size = sizeof(*record);
	record->head.call = call;
	record->head.time = clock_ticks();
	record->head.result = RESULT_UNFINISHED;
	record->head.site = batch->site;
	record->object = batch->owner->id;
	record->buf = element->addr;
	record->len = element->length;
	record->context = context;
	record->lkey = element->lkey;
	batch->count = 1;
	return record;
}

static inline bool is_sole_buffer(const struct batch *batch, const struct ibv_sge *elements,
				  int count)
{
	return count == 1 && elements && recorder.options.usual &&
	       recorder.options.payload != PAYLOAD_NONE &&
	       memory_locate(batch->context, elements) == (void *)elements->addr;
}

static SIDE_PATH HOT_PATH void expect_sole(struct batch batch, const struct request_record *record)
{
	struct iovec piece = {(void *)record->buf, record->len};

	expect_completion(&batch, record,
			  &(struct buffers){&piece, {&piece, 1, .len = record->len}, SUM_FIRST});
}

struct request_record *batch_add_sole_transmit(struct batch *batch, const struct ibv_send_wr *wr)
{
	struct thread *thread = batch->thread;
	enum call call = call_of_opcode(wr->opcode);

	if (!is_sole_buffer(batch, wr->sg_list, wr->num_sge) ||
	    (call != CALL_IBV_SEND && call != CALL_IBV_WRITE))
		return NULL;

	struct iovec source = {(void *)wr->sg_list->addr, wr->sg_list->length};

	if (source.iov_len - 1 >= MESSAGE_FIRST_BLOCK ||
	    !bytes_known_readable(source.iov_base, source.iov_len))
		return NULL;
	if (__builtin_expect(source.iov_len <= recorder.options.kept_bytes, false))
		payload_record_short(thread, source.iov_base, source.iov_len);

	struct request_record *record = start_sole(batch, call, wr->wr_id, wr->sg_list);

	describe_transmit(record, batch->owner->object, wr);
	record->lkey = wr->send_flags & IBV_SEND_INLINE ? 0 : record->lkey;
	record->label = thread_next_label(thread);
	if (call == CALL_IBV_SEND) {
		record->sum = payload_sum_short(thread, record->head.time, source.iov_base,
						source.iov_len);
		look_note_data(thread, record->data);
	} else {
		struct payload payload = {&source, 1, .len = source.iov_len};

		record->sum = payload_attach_sums(thread, &record->head, &record->blocks, &payload,
						  (struct placement){true, record->addr});
		look_note_write(thread, batch->owner->id, record->len, &payload);
	}
	if (is_signalled(batch->owner, wr->send_flags))
		expect_sole(*batch, record);
	thread_publish(thread, &record->head);
	return record;
}

struct request_record *batch_add_sole_receive(struct batch *batch, enum call call,
					      const struct ibv_recv_wr *wr)
{
	if (!is_sole_buffer(batch, wr->sg_list, wr->num_sge))
		return NULL;

	struct request_record *record = start_sole(batch, call, wr->wr_id, wr->sg_list);
	struct pending_table *table = table_of(batch, record, SIDE_RECEIVE);
	struct iovec buffer = {(void *)wr->sg_list->addr, wr->sg_list->length};

	if (table)
		pending_table_add_plain(table, wr->wr_id, batch->owner->id, PENDING_RECEIVE,
					buffer);
	else
		pending_queue_add_plain(&batch->owner->qp.receives, wr->wr_id, PENDING_RECEIVE,
					buffer, batch->thread);
	thread_publish(batch->thread, &record->head);
	return record;
}

static SIDE_PATH void finish_failed(struct batch batch, int error)
{
	batch_finish(&batch, 0, error == -1 ? errno : error);
}

void batch_finish_sole(struct batch *batch, struct request_record *record, int error)
{
	if (__builtin_expect(error, false)) {
		finish_failed(*batch, error);
		return;
	}
	record->count = 1;
	record->head.result = 0;
	batch->thread->fold_count = 0;
	periodic_after_progress(batch->thread, record->head.time);
}

void batch_finish(struct batch *batch, uint32_t accepted, int error)
{
	struct thread *thread = batch->thread;
	struct request_record *record = NULL;

	for (uint32_t at = batch->mark; at < thread->used; at += record->head.size) {
		record = (struct request_record *)(thread->ring->records + at);
		if (record->head.call == CALL_PAYLOAD)
			continue;
		record->count = batch->count;
		record->head.result = record->index < accepted	  ? 0
				      : record->index == accepted ? -abs(error)
								  : -ECANCELED;
		if (record->head.result)
			retract(batch, record);
	}
	if (!record)
		return;
	if (batch->count == 1 && record_refused(&record->head)) {
		fold_published(thread, batch->mark, &record->head,
			       fold_key(record->head.call, record->object, -ENOMEM), 0);
		return;
	}
	thread->fold_count = 0;
	periodic_after_progress(thread, record->head.time);
}
