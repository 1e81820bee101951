/* Polls, in both styles, and the checksums of the data that completions bring. */
#include "base/speed.h"
#include "interpose/verbs/misbehave.h"
#include "interpose/verbs/readback.h"
#include "interpose/verbs/requests.h"
#include "interpose/verbs/slots.h"
#include "runtime/look.h"
#include "runtime/payload.h"
#include "runtime/periodic.h"
#include "runtime/poll.h"
#include "runtime/readable.h"
#include "runtime/recheck.h"
#include "runtime/regions.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <sys/param.h>

/* How much of a receive is summed when its completion gives no length. */
enum { UNKNOWN_LENGTH_CAP = 256 * 1024 };

struct entry {
	struct verbs_shadow *cq, *qp;
	struct verbs_shadow *xrc_queue; /* that took the message, in place of a QP */
	const struct ibv_wc *wc;
	uint64_t fields;
	struct pending operation;
	struct payload payload;
	struct placement placement;
	uint32_t excuse; /* why the payload cannot be read, or SUM_FIRST */
};

static struct verbs_shadow *qp_of(const struct verbs_shadow *cq, const struct ibv_wc *wc,
				  uint64_t fields)
{
	if (!(fields & IBV_WC_EX_WITH_QP_NUM))
		return cq->cq.sole_qp;

	const struct verbs_shadow *by_number =
		verbs_shadow_by_key(key_of_qp(((struct ibv_cq *)cq->object)->context, wc->qp_num));

	return by_number ? by_number->object : NULL;
}

static enum ibv_qp_type type_of(const struct verbs_shadow *qp)
{
	return ((const struct ibv_qp *)qp->object)->qp_type;
}

static bool may_be_of_xrc(const struct entry *entry)
{
	return !entry->qp || type_of(entry->qp) == IBV_QPT_XRC_RECV;
}

static bool take_from_xrc(struct entry *entry)
{
	for (size_t i = 0; i < MAX_XRC_QUEUES; i++) {
		struct verbs_shadow *srq = entry->cq->cq.xrc_queues[i];

		if (srq && pending_table_take(&srq->pending, entry->wc->wr_id, SIDE_RECEIVE, true,
					      &entry->operation)) {
			entry->xrc_queue = srq;
			entry->qp = NULL;
			return true;
		}
	}
	return false;
}

static bool take(struct thread *thread, struct entry *entry, enum side side)
{
	if (side == SIDE_RECEIVE && may_be_of_xrc(entry) && take_from_xrc(entry))
		return true;
	return request_take(thread, entry->cq, entry->qp, side, entry->wc->wr_id,
			    &entry->operation);
}

static bool is_source(const struct entry *entry)
{
	return !(entry->wc->opcode & IBV_WC_RECV) && entry->wc->opcode != IBV_WC_RDMA_READ;
}

static uint32_t locate(struct entry *entry)
{
	const struct pending *operation = &entry->operation;
	const struct ibv_qp *qp = entry->qp ? entry->qp->object : NULL;
	uint64_t len = operation->len, skip = 0;

	if (operation->kind == PENDING_NOTHING || entry->wc->opcode == IBV_WC_RECV_RDMA_WITH_IMM)
		return SUM_OFF;
	if (operation->kind == PENDING_SCATTERED || operation->kind == PENDING_AMBIGUOUS)
		return operation->kind == PENDING_SCATTERED ? SUM_SCATTERED : SUM_AMBIGUOUS;
	if (operation->kind == PENDING_RECEIVE) {
		len = MIN(len, entry->fields & IBV_WC_EX_WITH_BYTE_LEN ? entry->wc->byte_len
								       : UNKNOWN_LENGTH_CAP);
		bool may_be_datagram = !qp && !entry->xrc_queue && entry->cq->cq.has_datagrams;

		if (may_be_datagram || (qp && qp->qp_type == IBV_QPT_UD))
			skip = MIN(len, GRH_SIZE);
		if (may_be_datagram && entry->cq->cq.has_connections)
			return SUM_AMBIGUOUS;
	}
	entry->payload = (struct payload){operation->segments, operation->segment_count, skip,
					  len - skip, NULL};
	if (operation->kind == PENDING_RECEIVE && !(entry->fields & IBV_WC_EX_WITH_BYTE_LEN))
		payload_cut_to_resident(&entry->payload);
	if (is_source(entry))
		return SUM_FIRST;
	entry->placement = (struct placement){operation->kind == PENDING_READ, operation->addr};
	return payload_readable(&entry->payload) ? SUM_FIRST : SUM_UNREADABLE;
}

static void find_delivery(struct thread *thread, struct entry *entry)
{
	const struct ibv_wc *wc = entry->wc;

	entry->excuse = SUM_OFF;
	if (recorder.options.payload == PAYLOAD_NONE) {
		if (may_be_of_xrc(entry) && (wc->status || wc->opcode & IBV_WC_RECV))
			take_from_xrc(entry);
		return;
	}
	if (wc->status) {
		/* Its side is not known, and all that follows it on the QP is flushed. */
		if (!take(thread, entry, SIDE_READ) && !take(thread, entry, SIDE_SOURCE))
			take(thread, entry, SIDE_RECEIVE);
	} else if (!is_source(entry) || wc->opcode <= IBV_WC_RDMA_WRITE) {
		enum side side = is_source(entry)	    ? SIDE_SOURCE
				 : wc->opcode & IBV_WC_RECV ? SIDE_RECEIVE
							    : SIDE_READ;

		entry->excuse = take(thread, entry, side) ? locate(entry) : SUM_AMBIGUOUS;
	}
}

static void add_sums(struct thread *thread, struct wc_record *record, const struct entry *entry)
{
	if (entry->excuse != SUM_FIRST) {
		record->sum = is_source(entry) ? SUM_OFF : entry->excuse;
	} else if (is_source(entry)) {
		recheck_source(thread, (struct completion_record *)record, &entry->operation,
			       &entry->payload);
	} else {
		record->sum = payload_attach_sums(thread, &record->head, &record->blocks,
						  &entry->payload, entry->placement);
		record->summed = sum_known(record->sum) ? entry->payload.len : 0;
	}
}

/* Providers leave the fields that do not apply as they were. */
static void describe(struct wc_record *record, const struct ibv_wc *wc)
{
	record->status = wc->status;
	record->prov_errno = wc->status ? wc->vendor_err : 0;
	record->opcode = wc->status ? 0 : wc->opcode;
	if (!(record->opcode & IBV_WC_RECV))
		return;
	record->len = wc->byte_len;
	record->wc_flags = wc->wc_flags;
	record->data = wc->wc_flags & IBV_WC_WITH_IMM ? ntohl(wc->imm_data) : 0;
}

static struct announcing data_of(const struct wc_record *record)
{
	return (struct announcing){record->head.time, record->data,
				   record->wc_flags & IBV_WC_WITH_IMM};
}

static void look_behind(struct thread *thread, const struct entry *entry,
			const struct wc_record *record)
{
	const struct ibv_wc *wc = entry->wc;

	if (wc->opcode == IBV_WC_RECV_RDMA_WITH_IMM && entry->qp)
		look_behind_write(thread, (struct written_entry){entry->qp->qp.pd, entry->qp->id, 0,
								 wc->byte_len, record->data});
	else if (wc->opcode == IBV_WC_RECV && entry->excuse == SUM_FIRST)
		look_behind_message(thread, &entry->payload, data_of(record));
}

/* One call, and the entries that it has brought. */
struct harvest {
	struct verbs_shadow *cq;
	enum call call;
	int result, asked;
	uint64_t fields;
};

static ALWAYS_INLINE struct wc_record *start_record(struct thread *thread, struct harvest harvest,
						    const struct ibv_wc *wc, int index, int64_t now)
{
	struct wc_record *record = thread_reserve(thread, sizeof(*record) + BLOCKS_ROOM);

	record_clear(record, sizeof(*record));
	record->head.size = sizeof(*record);
	record->head.call = harvest.call;
	record->head.time = now ? now : clock_ticks();
	record->head.result = harvest.result;
	record->object = harvest.cq->id;
	record->context = wc->wr_id;
	record->index = (uint64_t)index;
	record->count = (uint64_t)harvest.asked;
	describe(record, wc);
	return record;
}

/* Returns the time of its record. */
static SIDE_PATH int64_t record_any(struct thread *thread, struct harvest harvest,
				    const struct ibv_wc *wc, int index)
{
	struct entry entry;

	entry.cq = harvest.cq;
	entry.wc = wc;
	entry.fields = harvest.fields;
	entry.qp = qp_of(entry.cq, wc, entry.fields);
	entry.xrc_queue = NULL;
	find_delivery(thread, &entry);
	if (entry.excuse == SUM_FIRST && entry.payload.len <= recorder.options.kept_bytes &&
	    !is_source(&entry))
		payload_record_bytes(thread, &entry.payload);

	struct wc_record *record = start_record(thread, harvest, wc, index, 0);
	int64_t now = record->head.time;

	record->qp = entry.qp ? entry.qp->id : entry.xrc_queue ? entry.xrc_queue->id : 0;
	if (record->opcode & IBV_WC_RECV && entry.qp && type_of(entry.qp) == IBV_QPT_UD)
		record->src_qp = wc->src_qp;
	add_sums(thread, record, &entry);
	thread_commit(thread, &record->head);
	if (look_is_wanted() && !wc->status)
		look_behind(thread, &entry, record);
	return now;
}

/* Most entries end a short receive of a connection, or a source that has nothing more to show. */
static ALWAYS_INLINE struct verbs_shadow *take_plain(struct thread *thread, struct harvest harvest,
						     const struct ibv_wc *wc, struct iovec *bytes)
{
	bool receives = wc->opcode == IBV_WC_RECV;

	if (wc->status || !(harvest.fields & IBV_WC_EX_WITH_BYTE_LEN) ||
	    (!receives && wc->opcode > IBV_WC_RDMA_WRITE))
		return NULL;

	struct verbs_shadow *qp = qp_of(harvest.cq, wc, harvest.fields);

	return qp && (type_of(qp) == IBV_QPT_RC || type_of(qp) == IBV_QPT_UC) &&
			       request_take_plain(thread, qp, receives ? SIDE_RECEIVE : SIDE_SOURCE,
						  wc, bytes)
		       ? qp
		       : NULL;
}

/* The entries of one poll share a reading of the clock, for as long as they are plain. */
static ALWAYS_INLINE void record_entries(struct thread *thread, struct harvest harvest,
					 const struct ibv_wc *entries, int count)
{
	int64_t now = 0;

	for (int i = 0; i < count; i++) {
		struct iovec bytes = {0};
		const struct verbs_shadow *qp = take_plain(thread, harvest, &entries[i], &bytes);

		if (__builtin_expect(!qp, false)) {
			now = record_any(thread, harvest, &entries[i], i);
			now = i + 1 < count ? 0 : now;
			continue;
		}
		if (__builtin_expect(bytes.iov_len - 1 < recorder.options.kept_bytes, false))
			payload_record_short(thread, bytes.iov_base, bytes.iov_len);

		struct wc_record *record = start_record(thread, harvest, &entries[i], i, now);

		now = record->head.time;
		record->qp = qp->id;
		if (bytes.iov_len) {
			record->sum = payload_sum_short(thread, now, bytes.iov_base, bytes.iov_len);
			record->summed = sum_known(record->sum) ? bytes.iov_len : 0;
		}
		thread_commit(thread, &record->head);
		if (look_is_wanted() && record->summed)
			look_behind_short_message(thread, bytes, data_of(record));
	}
	periodic_after_progress(thread, now);
}

static SIDE_PATH int poll_altered(struct thread *thread, struct verbs_shadow *cq, int count,
				  struct ibv_wc *entries)
{
	int found, kept;

	/* A poll that finds only entries of ours must not pass for an empty queue. */
	do {
		found = misbehaving ? misbehave_poll(cq, count, entries)
				    : cq->cq.poll(cq->object, count, entries);
		kept = found > 0 && recorder.options.readback
			       ? readback_filter(thread, cq, found, entries)
			       : found;
	} while (found && !kept);
	return kept;
}

static bool is_altered(void)
{
	return __builtin_expect(misbehaving || recorder.options.readback, false);
}

static SIDE_PATH HOT_PATH void after_entries(struct thread *thread, struct verbs_shadow *cq,
					     const struct ibv_wc *entries, int asked, int result)
{
	record_entries(thread,
		       (struct harvest){cq, CALL_IBV_ENTRY, result, asked, VERBS_STANDARD_FIELDS},
		       entries, result);
}

static SIDE_PATH void after_no_entry(struct thread *thread, struct caller caller, enum call call,
				     const struct verbs_shadow *cq, int result, int asked)
{
	poll_fruitless(thread, caller, call, cq->id, result, (uint64_t)asked, 0);
}

static ALWAYS_INLINE void note_no_entry(struct thread *thread, struct caller caller, enum call call,
					const struct verbs_shadow *cq, int result, int asked)
{
	const struct fold *fold =
		fold_in_turn(thread, fold_key(call, cq->id, result), (uint64_t)asked);

	if (fold)
		fold_repeat_in_turn(thread, fold);
	else
		after_no_entry(thread, caller, call, cq, result, asked);
}

HOT_PATH int slot_poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *entries)
{
	struct verbs_shadow *shadow = verbs_shadow_of(cq);
	struct thread *thread = shadow ? thread_enter(CALLER) : NULL;

	if (!thread && shadow && recorder.options.readback)
		return poll_altered(NULL, shadow, count, entries);
	if (!thread)
		return device_of(cq->context)->ops.poll_cq(cq, count, entries);
	poll_enter(thread, CALL_IBV_POLL_CQ, shadow->id);

	int result = is_altered() ? poll_altered(thread, shadow, count, entries)
				  : shadow->cq.poll(cq, count, entries);

	if (result > 0)
		after_entries(thread, shadow, entries, count, result);
	else if (result)
		after_no_entry(thread, CALLER, CALL_IBV_POLL_CQ, shadow, -EIO, count);
	else
		note_no_entry(thread, CALLER, CALL_IBV_POLL_CQ, shadow, 0, count);
	poll_leave(thread);
	return result;
}

/* Under faults and --readback an extended CQ is polled in the old way, and these give its entry. */
#define CURRENT(name, type, member) \
	static type current_##name(struct ibv_cq_ex *cq) \
	{ \
		return verbs_shadow_of(cq)->cq.current.member; \
	}
/* clang-format off */
#define READERS(X) \
	X(opcode, enum ibv_wc_opcode, opcode) X(vendor_err, uint32_t, vendor_err) \
	X(byte_len, uint32_t, byte_len) X(imm_data, __be32, imm_data) X(qp_num, uint32_t, qp_num) \
	X(src_qp, uint32_t, src_qp) X(wc_flags, unsigned, wc_flags) X(slid, uint32_t, slid) \
	X(sl, uint8_t, sl) X(dlid_path_bits, uint8_t, dlid_path_bits)
READERS(CURRENT)
/* clang-format on */

static int advance(struct thread *thread, struct verbs_shadow *shadow,
		   struct ibv_poll_cq_attr *attr, bool first)
{
	struct ibv_cq_ex *cq = shadow->object;

	if (__builtin_expect(!shadow->cq.imitated, true))
		return first ? shadow->cq.start_poll(cq, attr) : shadow->cq.next_poll(cq);

	int count = poll_altered(thread, shadow, 1, &shadow->cq.current);

	cq->wr_id = shadow->cq.current.wr_id;
	cq->status = shadow->cq.current.status;
	return count > 0 ? 0 : count ? EIO : ENOENT;
}

static SIDE_PATH HOT_PATH void after_extended_entry(struct thread *thread, struct verbs_shadow *cq,
						    enum call call)
{
	struct ibv_wc wc = wc_read(cq->object, cq->cq.fields);

	record_entries(thread, (struct harvest){cq, call, 0, 1, cq->cq.fields}, &wc, 1);
}

static ALWAYS_INLINE int poll_extended(struct caller caller, struct ibv_cq_ex *cq,
				       struct ibv_poll_cq_attr *attr, bool first)
{
	struct verbs_shadow *shadow = verbs_shadow_of(cq);
	struct thread *thread = thread_enter(caller);

	if (!thread)
		return advance(thread, shadow, attr, first);
	poll_enter(thread, CALL_IBV_START_POLL, shadow->id);

	int result = advance(thread, shadow, attr, first);

	if (!result)
		after_extended_entry(thread, shadow,
				     first ? CALL_IBV_FIRST_ENTRY : CALL_IBV_NEXT_ENTRY);
	else if (first)
		note_no_entry(thread, caller, CALL_IBV_START_POLL, shadow, -abs(result), 0);
	poll_leave(thread);
	return result;
}

static int wrap_start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
	return poll_extended(CALLER, cq, attr, true);
}

static int wrap_next_poll(struct ibv_cq_ex *cq)
{
	return poll_extended(CALLER, cq, NULL, false);
}

static void end_nothing(struct ibv_cq_ex *cq)
{
	(void)cq;
}

void completions_patch(struct verbs_shadow *cq)
{
	struct ibv_cq_ex *extended = cq->object;

	cq->cq.start_poll = extended->start_poll;
	cq->cq.next_poll = extended->next_poll;
	extended->start_poll = wrap_start_poll;
	extended->next_poll = wrap_next_poll;
	/* Timestamps and the like exist only in the provider's own entry. */
	cq->cq.imitated = is_altered() && !(cq->cq.fields & ~(uint64_t)VERBS_STANDARD_FIELDS);
	if (!cq->cq.imitated)
		return;
	extended->end_poll = end_nothing;
#define X(name, type, member) extended->read_##name = current_##name;
	READERS(X)
#undef X
}
