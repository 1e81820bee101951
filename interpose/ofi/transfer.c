#include "interpose/ofi/transfer.h"

#include "base/speed.h"
#include "interpose/ofi/completion.h"
#include "interpose/ofi/counted.h"
#include "interpose/ofi/misbehave.h"
#include "interpose/ofi/overlap.h"
#include "interpose/ofi/readback.h"
#include "runtime/fold.h"
#include "runtime/look.h"
#include "runtime/payload.h"
#include "runtime/periodic.h"
#include "runtime/readable.h"
#include "runtime/recheck.h"
#include "runtime/site.h"

#include <sys/param.h>

enum {
	/* From this size on, a source is summed while it travels, if no other thread can free it.
	 */
	LATE_SUM_SIZE = 1024,
	VECTORS_ROOM = MAX_SEGMENTS * (sizeof(struct segment) + sizeof(struct target)),
};

struct transfer {
	struct shadow *endpoint;
	const struct post *post;
	enum action action;
	uint64_t flags;
	uint64_t unit, len;
	struct payload payload;
	struct placement placement;
	uint32_t excuse; /* why the source gets no sum, or SUM_FIRST */
	bool rechecks;
	uint64_t ticket; /* or zero, if nothing will follow it up */
	uint32_t sum;	 /* as recorded */
	/* Where it waits for its completion, or NULL if nothing need be known of it then. */
	struct pending_table *table;
	enum side side;
};

static uint32_t source_excuse(const struct transfer *transfer)
{
	if (recorder.options.payload == PAYLOAD_NONE ||
	    (transfer->action != ACTION_SEND && transfer->action != ACTION_WRITE))
		return SUM_OFF;
	if (transfer->flags & FI_TRIGGER)
		return SUM_DEFERRED;
	if (transfer->post->count > MAX_SEGMENTS || transfer->post->target_count > 1)
		return SUM_SCATTERED;
	return payload_readable(&transfer->payload) ? SUM_FIRST : SUM_UNREADABLE;
}

static void describe(struct transfer *transfer, struct shadow *endpoint, const struct post *post)
{
	enum action action = call_table[post->call].action;
	size_t count = post->iov ? MIN(post->count, MAX_SEGMENTS) : 0;
	bool message = action == ACTION_SEND || action == ACTION_RECEIVE;
	uint64_t len = 0;

	for (size_t i = 0; i < count; i++)
		len += post->iov[i].iov_len;

	uint64_t skip = message ? MIN(len, endpoint->inherited.prefix) : 0;

	transfer->endpoint = endpoint;
	transfer->post = post;
	transfer->action = action;
	transfer->flags = flags_in_force(endpoint, post->call, post->flags);
	transfer->unit = post->atomic ? ofi_datatype_size(post->atomic->datatype) : 1;
	transfer->len = len * transfer->unit;
	transfer->payload = (struct payload){post->iov, count, skip, len - skip, NULL};
	transfer->placement = (struct placement){
		!message, post->targets && post->target_count ? post->targets->addr : 0};
	transfer->excuse = source_excuse(transfer);
	transfer->ticket = 0;
}

static enum pending_kind pending_kind_of(const struct transfer *transfer)
{
	switch (transfer->action) {
	case ACTION_RECEIVE:
		if (transfer->flags & (FI_PEEK | FI_DISCARD))
			return PENDING_NOTHING;
		return transfer->flags & FI_MULTI_RECV && transfer->payload.count
			       ? PENDING_MULTI_RECEIVE
			       : PENDING_RECEIVE;
	case ACTION_READ:
		return transfer->post->target_count > 1 ? PENDING_SCATTERED : PENDING_READ;
	case ACTION_SEND:
		return transfer->rechecks ? PENDING_SEND : PENDING_NOTHING;
	case ACTION_WRITE:
		return transfer->rechecks ? PENDING_WRITE : PENDING_NOTHING;
	default:
		return PENDING_NOTHING;
	}
}

static struct pending_table *table_for(const struct transfer *transfer, enum side *side)
{
	struct shadow *endpoint = transfer->endpoint;
	struct shadow *cq = endpoint->inherited.cq[direction_of(transfer->post->call)];

	*side = SIDE_RECEIVE;
	if (recorder.options.payload == PAYLOAD_NONE ||
	    !transfer_completes(endpoint, transfer->post->call, transfer->flags))
		return NULL;
	if (endpoint->shared_receives)
		return &endpoint->inherited.domain->pending;
	if (!cq)
		return NULL;
	if (cq_has_flags(cq) && transfer->action != ACTION_RECEIVE)
		*side = transfer->action == ACTION_READ ? SIDE_READ : SIDE_OTHER;
	return *side == SIDE_OTHER && !transfer->rechecks && !recorder.options.recheck
		       ? NULL
		       : &cq->pending;
}

static void expect_completion(const struct transfer *transfer)
{
	struct pending operation = {.context = (uintptr_t)transfer->post->context,
				    .owner = transfer->endpoint->id,
				    .side = (uint8_t)transfer->side,
				    .kind = (uint8_t)pending_kind_of(transfer)};

	if (operation.kind != PENDING_NOTHING && transfer->post->count > PENDING_SEGMENTS) {
		operation.kind = PENDING_SCATTERED;
	} else if (operation.kind != PENDING_NOTHING) {
		operation.counter = counter_of(transfer->endpoint, transfer->action);
		operation.moves = operation.counter ? operation.counter->moves : 0;
		operation.segment_count = (uint8_t)transfer->payload.count;
		operation.skip = (uint32_t)transfer->payload.skip;
		operation.len = transfer->len;
		operation.addr = transfer->placement.addr;
		for (size_t i = 0; i < transfer->payload.count; i++)
			operation.segments[i] = transfer->payload.segments[i];
	}
	pending_table_add(transfer->table, &operation);
}

SIDE_PATH HOT_PATH void transfer_expect_buffer(struct pending_table *table, enum side side,
					       const struct shadow *endpoint,
					       const struct post_record *post)
{
	enum action action = call_table[post->head.call].action;
	struct counter *counter = endpoint->inherited.counters[counted_as(action)];

	pending_table_add(table, &(struct pending){.context = post->context,
						   .owner = endpoint->id,
						   .side = (uint8_t)side,
						   .kind = action == ACTION_SEND    ? PENDING_SEND
							   : action == ACTION_WRITE ? PENDING_WRITE
										    : PENDING_READ,
						   .segment_count = 1,
						   .sum = (uint32_t)post->sum,
						   .len = post->len,
						   .addr = action == ACTION_SEND ? 0 : post->addr,
						   .counter = counter,
						   .moves = counter ? counter->moves : 0,
						   .segments = {{(void *)post->buf, post->len}}});
}

void transfer_choose_ways(struct shadow *endpoint)
{
	const struct inherited *inherited = &endpoint->inherited;

	for (enum counted kind = 0; kind < COUNTED_KINDS; kind++)
		endpoint->is_quick[kind] =
			recorder.options.usual && !misbehaving && !inherited->prefix &&
			!endpoint->shared_receives &&
			inherited->cq[kind == COUNTS_RECEIVES ? RECEIVE : TRANSMIT] &&
			(kind == COUNTS_SENDS || !inherited->counters[kind]);
}

static SIDE_PATH void attach_vectors(struct post_record *record, const struct transfer *transfer)
{
	const struct post *post = transfer->post;
	size_t segment_count = transfer->payload.count > 1 ? transfer->payload.count : 0;
	size_t target_count =
		post->targets && post->target_count > 1 ? MIN(post->target_count, MAX_SEGMENTS) : 0;

	record->segments = record_extend(&record->head, segment_count * sizeof(struct segment));
	record->targets = record_extend(&record->head, target_count * sizeof(struct target));

	struct segment *segments = record_space(record, record->segments);
	struct target *targets = record_space(record, record->targets);

	for (size_t i = 0; i < segment_count; i++)
		segments[i] = (struct segment){(uintptr_t)post->iov[i].iov_base,
					       post->iov[i].iov_len * transfer->unit};
	for (size_t i = 0; i < target_count; i++)
		targets[i] = (struct target){post->targets[i].addr,
					     post->targets[i].len * transfer->unit,
					     post->targets[i].key};
}

/* Most posts need only the first fields, and a short record is cheaper to write and to pack. */
static bool is_plain(const struct thread *thread, const struct transfer *transfer)
{
	return !transfer->placement.remote && transfer->post->count <= 1 && !thread->label_count &&
	       (transfer->excuse != SUM_FIRST || transfer->payload.len <= MESSAGE_FIRST_BLOCK);
}

static struct post_record *start_record(struct thread *thread, const struct transfer *transfer,
					uint64_t site)
{
	const struct post *post = transfer->post;
	struct post_record *record =
		thread_reserve(thread, sizeof(*record) + VECTORS_ROOM + BLOCKS_ROOM);

	record->head = (struct record){.size = sizeof(*record),
				       .call = post->call,
				       .time = clock_ticks(),
				       .result = RESULT_UNFINISHED,
				       .site = site};
	record->object = transfer->endpoint->id;
	record->buf = transfer->payload.count ? (uintptr_t)post->iov->iov_base : 0;
	record->len = transfer->len;
	record->context = (uintptr_t)post->context;
	record->sum = transfer->excuse == SUM_FIRST ? SUM_OFF : transfer->excuse;
	record->peer = post->peer;
	record->flags = transfer->flags;
	record->tag = post->tag;
	record->ignore = post->ignore;
	record->data = transfer->flags & FI_REMOTE_CQ_DATA ? post->data : 0;
	if (is_plain(thread, transfer)) {
		bool has_envelope = call_has(post->call, TRAIT_TAGGED) ||
				    call_table[post->call].used & USE(post, data);

		record->head.size = has_envelope ? offsetof(struct post_record, addr)
						 : offsetof(struct post_record, tag);
		return record;
	}
	record->addr = transfer->placement.addr;
	record->key = post->targets && post->target_count ? post->targets->key : 0;
	record->datatype = post->atomic ? post->atomic->datatype : 0;
	record->op = post->atomic ? post->atomic->op : 0;
	record->label = thread_next_label(thread);
	record->segments = record->targets = record->blocks = 0;
	record->ticket = transfer->ticket;
	if (post->count > 1 || post->target_count > 1)
		attach_vectors(record, transfer);
	return record;
}

static uint64_t reserve_blocks(struct post_record *record, const struct transfer *transfer)
{
	size_t count = payload_block_count(&transfer->payload, transfer->placement);

	return record_extend(&record->head, count * sizeof(uint32_t));
}

static void add_sum(struct thread *thread, struct post_record *record,
		    const struct transfer *transfer, uint64_t blocks, int64_t now)
{
	record->sum = payload_sum(thread, now, &transfer->payload, transfer->placement,
				  record_space(record, blocks));
	if (blocks && sum_known(record->sum))
		record->blocks = blocks;
}

static void add_late_sum(struct thread *thread, struct post_record *record,
			 const struct transfer *transfer, uint64_t blocks)
{
	add_sum(thread, record, transfer, blocks, clock_ticks());
	/* A second thread has made its first call, and may have read the completion. */
	if (thread_count > 1) {
		record->sum = SUM_TOO_LATE;
		if (blocks)
			record->blocks = 0;
	}
}

static void keep_sums(const struct transfer *transfer, const struct post_record *record)
{
	bool has_blocks = record->head.size > offsetof(struct post_record, blocks);

	if (transfer->table && transfer->rechecks)
		pending_table_note_sums(
			transfer->table, record->context, transfer->side, (void *)record->buf,
			(uint32_t)record->sum,
			has_blocks ? recheck_head_sum(record, transfer->placement.remote) : 0);
}

static bool sums_late(const struct transfer *transfer)
{
	return transfer->len >= LATE_SUM_SIZE && !(transfer->flags & FI_INJECT) &&
	       thread_count == 1 && recorder.options.payload == PAYLOAD_SUM;
}

static ssize_t issue(struct shadow *endpoint, const struct post *post)
{
	struct transfer_tables tables = shadow_tables(endpoint);

	return post_issue(&tables, (struct fid_ep *)endpoint->fid, post);
}

static ssize_t record_transfer(struct thread *thread, struct transfer *transfer, uint64_t site)
{
	const struct post *post = transfer->post;
	bool summed = transfer->excuse == SUM_FIRST, late = summed && sums_late(transfer);
	uint32_t mark = thread->used;

	if (summed && transfer->payload.len <= recorder.options.kept_bytes)
		payload_record_bytes(thread, &transfer->payload);

	struct post_record *record = start_record(thread, transfer, site);
	uint64_t blocks = summed ? reserve_blocks(record, transfer) : 0;

	if (summed && !late) {
		add_sum(thread, record, transfer, blocks, record->head.time);
		keep_sums(transfer, record);
	}
	thread_publish(thread, &record->head);

	ssize_t result = __builtin_expect(misbehaving, false)
				 ? misbehave_post(transfer->endpoint, post)
				 : issue(transfer->endpoint, post);

	record->head.result = result;
	if (result == -FI_EAGAIN) {
		fold_published(thread, mark, &record->head,
			       fold_key(post->call, record->object, result), post->peer);
		return result;
	}
	if (late && !result) {
		add_late_sum(thread, record, transfer, blocks);
		keep_sums(transfer, record);
	}
	transfer->sum = (uint32_t)record->sum;
	thread->fold_count = 0;
	periodic_after_progress(thread, record->head.time);
	return result;
}

static bool is_counted_read(const struct transfer *transfer, const struct counter *counter)
{
	return transfer->action == ACTION_READ && transfer->post->count == 1 &&
	       counter_is_followed(counter) && counter->reads &&
	       !transfer->endpoint->inherited.domain->has_triggers &&
	       !transfer_completes(transfer->endpoint, transfer->post->call, transfer->flags);
}

static ssize_t record_one_sided(struct thread *thread, struct transfer *transfer, uint64_t site)
{
	const struct post *post = transfer->post;
	struct counter *counter = counter_of_one_sided(transfer->endpoint, post->call);
	bool has_range = post->targets && post->target_count == 1 && transfer->len &&
			 transfer->action != ACTION_ATOMIC && !(transfer->flags & FI_TRIGGER);
	bool counted = has_range && is_counted_read(transfer, counter),
	     reads_back = has_range && recorder.options.readback;
	uint64_t moves = counted ? counter->moves : 0;

	transfer->ticket = counted || reads_back ? ticket_next(thread) : 0;
	/* First, so that no value of the counter shows all to be over while this one is not. */
	if (counter)
		counter->posted++;

	ssize_t result = record_transfer(thread, transfer, site);
	struct remote_range range = {transfer->ticket, transfer->placement.addr, transfer->len};

	if (result && counter)
		counter->posted--;
	if (result || !transfer->ticket)
		return result;
	thread->tickets++;
	if (counted)
		counter_expect_read(counter,
				    &(struct counted_read){range, post->iov->iov_base, moves});
	if (reads_back)
		readback_after_post(thread, transfer->endpoint, post, range, transfer->sum);
	return result;
}

SIDE_PATH HOT_PATH ssize_t transfer(struct caller caller, struct fid_ep *ep,
				    const struct post *post)
{
	struct shadow *endpoint = shadow_of(ep);
	struct thread *thread = thread_enter(caller);
	struct transfer transfer;

	if (!thread)
		return issue(endpoint, post);
	describe(&transfer, endpoint, post);
	if (transfer.action == ACTION_WRITE)
		look_note_write(thread, 0, transfer.len,
				transfer.excuse == SUM_FIRST ? &transfer.payload : NULL);
	else if (transfer.flags & FI_REMOTE_CQ_DATA)
		look_note_data(thread, post->data);
	if (transfer.flags & FI_TRIGGER)
		counters_note_trigger(endpoint);
	if (recorder.options.readback)
		readback_before_post(endpoint, post, transfer.flags);

	transfer.rechecks = transfer.excuse == SUM_FIRST && !(transfer.flags & FI_INJECT) &&
			    recheck_is_wanted(thread, clock_ticks(), transfer.payload.len);
	/* First, because another thread can reap the operation before the call returns. */
	transfer.table = table_for(&transfer, &transfer.side);
	if (transfer.table)
		expect_completion(&transfer);

	struct overlap_mark *overlap_mark =
		overlap_enter(thread, caller, endpoint, direction_of(post->call));
	uint64_t site = site_of(thread, caller);
	ssize_t result = transfer.placement.remote ? record_one_sided(thread, &transfer, site)
						   : record_transfer(thread, &transfer, site);

	overlap_leave(overlap_mark);

	if (transfer.table && result)
		pending_table_retract(transfer.table, (uintptr_t)post->context, transfer.side);
	thread_leave(thread);
	return result;
}
