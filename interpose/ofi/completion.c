#include "interpose/ofi/completion.h"

#include "base/speed.h"
#include "interpose/ofi/counted.h"
#include "interpose/ofi/readback.h"
#include "runtime/look.h"
#include "runtime/payload.h"
#include "runtime/periodic.h"
#include "runtime/readable.h"
#include "runtime/recheck.h"
#include "runtime/regions.h"

#include <sys/param.h>

/* How much of a receive is summed when its completion gives no length. */
enum { UNKNOWN_LENGTH_CAP = 256 * 1024 };
/* So many sources are summed in one poll. */
enum { MAX_OPEN_SOURCES = 2048 };

struct delivery {
	struct pending operation;
	struct payload payload;
	struct placement placement;
	uint32_t excuse; /* why the payload cannot be read, or SUM_FIRST */
};

static bool is_source(const struct delivery *delivery)
{
	return delivery->operation.kind == PENDING_SEND ||
	       delivery->operation.kind == PENDING_WRITE;
}

static enum side side_of(const struct shadow *cq, uint64_t flags)
{
	if (!cq_has_flags(cq) || flags & (FI_RECV | FI_MULTI_RECV | FI_REMOTE_WRITE))
		return SIDE_RECEIVE;
	return flags & FI_READ && !(flags & FI_ATOMIC) ? SIDE_READ : SIDE_OTHER;
}

static bool take(struct shadow *cq, const void *context, enum side side, bool released,
		 struct pending *operation)
{
	struct shadow *domain = cq->inherited.domain;

	if (pending_table_take(&cq->pending, (uintptr_t)context, side, released, operation))
		return true;
	return side == SIDE_RECEIVE && domain && domain->shared_receives &&
	       pending_table_take(&domain->pending, (uintptr_t)context, side, released, operation);
}

static uint32_t place_in_multi_receive(const struct fi_cq_tagged_entry *entry,
				       struct pending *operation)
{
	struct iovec *buffer = operation->segments;
	uintptr_t offset = (uintptr_t)entry->buf - (uintptr_t)buffer->iov_base;

	if (!(entry->flags & FI_RECV))
		return SUM_OFF;
	if (offset > buffer->iov_len || entry->len > buffer->iov_len - offset)
		return SUM_AMBIGUOUS;
	*buffer = (struct iovec){entry->buf, entry->len};
	operation->len = entry->len;
	return SUM_FIRST;
}

static uint32_t locate(const struct shadow *cq, const struct fi_cq_tagged_entry *entry,
		       struct delivery *delivery)
{
	struct pending *operation = &delivery->operation;
	uint64_t len = operation->len;

	switch (operation->kind) {
	case PENDING_NOTHING:
		return SUM_OFF;
	case PENDING_SCATTERED:
		return SUM_SCATTERED;
	case PENDING_AMBIGUOUS:
		return SUM_AMBIGUOUS;
	case PENDING_MULTI_RECEIVE: {
		uint32_t excuse = place_in_multi_receive(entry, operation);

		if (excuse != SUM_FIRST)
			return excuse;
		len = entry->len;
		break;
	}
	case PENDING_RECEIVE:
		len = MIN(len, cq_has_flags(cq) ? entry->len : UNKNOWN_LENGTH_CAP);
		break;
	default:
		break;
	}
	delivery->payload =
		(struct payload){operation->segments, operation->segment_count, operation->skip,
				 len - MIN(len, operation->skip), NULL};
	if (counter_has_told(cq, operation))
		return SUM_TOO_LATE;
	if (is_source(delivery))
		return SUM_FIRST;
	if (operation->kind == PENDING_RECEIVE && !cq_has_flags(cq))
		payload_cut_to_resident(&delivery->payload);
	delivery->placement = (struct placement){operation->kind == PENDING_READ, operation->addr};
	return payload_readable(&delivery->payload) ? SUM_FIRST : SUM_UNREADABLE;
}

static void find_delivery(struct shadow *cq, const struct fi_cq_tagged_entry *entry,
			  struct delivery *delivery)
{
	bool remote = entry->flags & (FI_REMOTE_WRITE | FI_REMOTE_READ);
	enum side side = side_of(cq, entry->flags);

	delivery->excuse = SUM_OFF;
	delivery->operation.kind = PENDING_NOTHING;
	delivery->operation.counter = NULL;
	if (recorder.options.payload == PAYLOAD_NONE || (remote && !entry->op_context))
		return;
	/* A write with data consumes a receive under FI_RX_CQ_DATA, and puts nothing in it. */
	if (take(cq, entry->op_context, side, entry->flags & FI_MULTI_RECV, &delivery->operation))
		delivery->excuse = remote ? SUM_OFF : locate(cq, entry, delivery);
	else if (side != SIDE_OTHER && !remote)
		delivery->excuse = SUM_AMBIGUOUS;
}

static void add_source_sum(struct thread *thread, const struct shadow *cq,
			   struct completion_record *record, const struct delivery *delivery)
{
	if (delivery->excuse == SUM_FIRST)
		recheck_source(thread, record, &delivery->operation, &delivery->payload);
	/* Another thread may have read the counter meanwhile. */
	if (counter_has_told(cq, &delivery->operation))
		record->sum = record->summed = record->source_sum = 0;
}

static void add_sums(struct thread *thread, const struct shadow *cq,
		     struct completion_record *record, struct delivery *delivery)
{
	uint32_t sum = delivery->excuse;

	if (sum == SUM_FIRST) {
		sum = payload_attach_sums(thread, &record->head, &record->blocks,
					  &delivery->payload, delivery->placement);
		/* Another thread may have read the counter meanwhile. */
		if (counter_has_told(cq, &delivery->operation))
			sum = SUM_TOO_LATE;
	}
	record->sum = sum;
	if (sum_known(sum)) {
		record->summed = delivery->payload.len;
	} else {
		delivery->excuse = sum;
		record->blocks = 0;
	}
}

/* The record ends before its blocks. */
static ALWAYS_INLINE void describe(struct completion_record *record, enum call call, int64_t now,
				   const struct shadow *cq, const struct fi_cq_tagged_entry *entry)
{
	record->head =
		(struct record){offsetof(struct completion_record, blocks), call, now, 1, 0, 0, 0};
	record->object = cq->id;
	record->context = (uintptr_t)entry->op_context;
	record->sum = record->summed = record->index = record->count = 0;
	record->flags = entry->flags;
	record->len = entry->len;
	/* Providers leave these unset where they do not apply. */
	record->buf = entry->flags & (FI_RECV | FI_MULTI_RECV | FI_REMOTE_WRITE)
			      ? (uintptr_t)entry->buf
			      : 0;
	record->data = entry->flags & (FI_RECV | FI_REMOTE_CQ_DATA) ? entry->data : 0;
	record->tag = entry->flags & FI_RECV ? entry->tag : 0;
	record->peer = PEER_ANY;
}

static ALWAYS_INLINE void place_in_batch(struct completion_record *record,
					 const struct cq_entries *polled, size_t index)
{
	record->head.result = (int64_t)polled->count;
	record->peer = polled->sources ? polled->sources[index] : PEER_ANY;
	record->index = index;
	record->count = polled->asked;
}

static inline struct completion_record *start_record(struct thread *thread, enum call call,
						     const struct shadow *cq,
						     const struct fi_cq_tagged_entry *entry)
{
	struct completion_record *record = thread_reserve(thread, sizeof(*record) + BLOCKS_ROOM);

	describe(record, call, clock_ticks(), cq, entry);
	record->head.size = sizeof(*record);
	record->blocks = record->source_sum = record->err = record->olen = record->prov_errno = 0;
	return record;
}

static inline struct announcing data_of(const struct fi_cq_tagged_entry *entry, int64_t now)
{
	bool has_data = entry->flags & FI_REMOTE_CQ_DATA;

	return (struct announcing){now, has_data ? entry->data : 0, has_data};
}

static void look_behind(struct thread *thread, const struct shadow *cq,
			const struct fi_cq_tagged_entry *entry, const struct delivery *delivery,
			int64_t now)
{
	if (entry->flags & FI_REMOTE_WRITE && cq->inherited.domain)
		look_behind_write(thread, (struct written_entry){cq->inherited.domain->id, 0,
								 (uintptr_t)entry->buf, entry->len,
								 data_of(entry, now).data});
	else if (delivery->excuse == SUM_FIRST && !is_source(delivery) &&
		 !delivery->placement.remote)
		look_behind_message(thread, &delivery->payload, data_of(entry, now));
}

/* Returns the time of its record. */
static SIDE_PATH HOT_PATH int64_t record_any(struct thread *thread, enum call call,
					     struct shadow *cq, struct cq_entries polled,
					     size_t index)
{
	struct fi_cq_tagged_entry entry = ofi_entry_at(polled.entries, cq->entry_size, index);
	struct delivery delivery;

	find_delivery(cq, &entry, &delivery);
	if (delivery.excuse == SUM_FIRST && delivery.payload.len <= recorder.options.kept_bytes &&
	    !is_source(&delivery))
		payload_record_bytes(thread, &delivery.payload);

	struct completion_record *record = start_record(thread, call, cq, &entry);
	int64_t now = record->head.time;

	place_in_batch(record, &polled, index);
	if (is_source(&delivery))
		add_source_sum(thread, cq, record, &delivery);
	else
		add_sums(thread, cq, record, &delivery);
	counter_note_reaped(&delivery.operation);
	if (!record->blocks && !record->source_sum)
		record->head.size = offsetof(struct completion_record, blocks);
	thread_commit(thread, &record->head);
	if (look_is_wanted())
		look_behind(thread, cq, &entry, &delivery, now);
	return now;
}

/*
 * Most entries end a short receive, or a transmit that has nothing more to show. This takes those
 * from the table, and gives the bytes that came. False leaves the entry to record_any.
 */
static ALWAYS_INLINE bool take_plain(struct shadow *cq, const struct fi_cq_tagged_entry *entry,
				     struct iovec *bytes)
{
	if (entry->flags & (FI_MULTI_RECV | FI_REMOTE_WRITE | FI_REMOTE_READ))
		return false;

	enum side side = side_of(cq, entry->flags);
	struct lock *held = biased_lock_take(&cq->pending.lock);

	if (!held)
		return false;

	struct pending *operation =
		pending_table_find(&cq->pending, (uintptr_t)entry->op_context, side);
	bool is_plain = operation ? operation->kind == PENDING_NOTHING : side == SIDE_OTHER;

	/* Without a length all of the buffer is read, which a pager could make wait. */
	if (operation && !is_plain &&
	    (cq_has_flags(cq) || !atomic_load_explicit(&has_pager, memory_order_relaxed)))
		is_plain = payload_of_short_receive(
			operation, cq_has_flags(cq) ? entry->len : SIZE_MAX, bytes);
	if (is_plain && operation)
		pending_table_end(&cq->pending, operation);
	lock_release(held);
	return is_plain;
}

/* The entries of one poll share a reading of the clock, for as long as they are plain. */
void record_completions(struct thread *thread, enum call call, struct shadow *cq,
			const struct cq_entries *polled)
{
	int64_t now = 0;

	for (size_t i = 0; i < polled->count; i++) {
		struct fi_cq_tagged_entry entry = ofi_entry_at(polled->entries, cq->entry_size, i);
		struct iovec bytes = {0};

		if (__builtin_expect(!take_plain(cq, &entry, &bytes), false)) {
			now = record_any(thread, call, cq, *polled, i);
			now = i + 1 < polled->count ? 0 : now;
			continue;
		}
		if (__builtin_expect(bytes.iov_len - 1 < recorder.options.kept_bytes, false))
			payload_record_short(thread, bytes.iov_base, bytes.iov_len);

		struct completion_record *record = thread_reserve(thread, sizeof(*record));

		now = now ? now : clock_ticks();
		describe(record, call, now, cq, &entry);
		place_in_batch(record, polled, i);
		if (bytes.iov_len) {
			record->sum = payload_sum_short(thread, now, bytes.iov_base, bytes.iov_len);
			record->summed = sum_known(record->sum) ? bytes.iov_len : 0;
		}
		thread_commit(thread, &record->head);
		if (look_is_wanted() && record->summed)
			look_behind_short_message(thread, bytes, data_of(&entry, now));
	}
	if (__builtin_expect(recorder.options.readback, false))
		readback_after_entries(thread, cq,
				       &(struct cq_entries){polled->entries, polled->sources,
							    polled->count, polled->asked});
	periodic_after_progress(thread, now);
}

SIDE_PATH void record_open_sources(struct thread *thread, struct shadow *cq)
{
	struct pending source;
	size_t position = 0;

	if (!recheck_takes_turn(thread, &cq->pending))
		return;
	for (unsigned left = MAX_OPEN_SOURCES;
	     left-- && pending_table_next_source(&cq->pending, &position, &source);) {
		if (!source.segment_count || counter_has_told(cq, &source))
			continue;

		struct source_record *record = recheck_open_source(thread, &source);

		record->object = cq->id;
		/* Another thread may have read the counter meanwhile. */
		if (record->state && !counter_has_told(cq, &source))
			thread_commit(thread, &record->head);
	}
}

static void finish_delivery(struct thread *thread, struct shadow *cq,
			    struct completion_record *record,
			    const struct fi_cq_tagged_entry *entry)
{
	struct delivery delivery;

	find_delivery(cq, entry, &delivery);
	add_sums(thread, cq, record, &delivery);
	counter_note_reaped(&delivery.operation);
	thread_commit(thread, &record->head);
}

void record_error_completion(struct thread *thread, struct shadow *cq,
			     const struct fi_cq_err_entry *entry)
{
	struct fi_cq_tagged_entry common = ofi_entry_at(entry, sizeof(common), 0);
	struct completion_record *record = start_record(thread, CALL_CQ_ERROR, cq, &common);
	bool released = entry->flags & FI_MULTI_RECV || entry->err == FI_ECANCELED;
	struct pending operation;

	record->err = (uint64_t)(int64_t)entry->err;
	record->olen = entry->olen;
	record->prov_errno = (uint64_t)(int64_t)entry->prov_errno;
	if (ofi_only_lacks_source(entry->err, entry->flags)) {
		finish_delivery(thread, cq, record, &common);
		return;
	}
	thread_commit(thread, &record->head);
	if (recorder.options.readback)
		readback_after_error(cq, entry->op_context);

	/* Some error entries come without flags. */
	if (take(cq, entry->op_context, side_of(cq, entry->flags), released, &operation) ||
	    entry->flags & (FI_SEND | FI_WRITE | FI_READ | FI_RECV))
		return;
	if (!take(cq, entry->op_context, SIDE_RECEIVE, released, &operation) &&
	    !take(cq, entry->op_context, SIDE_READ, released, &operation))
		take(cq, entry->op_context, SIDE_OTHER, released, &operation);
}
