#include "interpose/verbs/readback.h"

#include "base/speed.h"
#include "interpose/verbs/misbehave.h"
#include "interpose/verbs/requests.h"
#include "interpose/verbs/slots.h"
#include "interpose/verbs/spare_memory.h"
#include "runtime/follow_up.h"
#include "runtime/system.h"

#include <sys/param.h>

/* A request in the send queue that is ours, or signalled, or both. */
struct slot {
	uint64_t position; /* among all requests of its QP, from one */
	bool signalled;
	/* The rest are for a read of ours, whose wr_id is the address of this. */
	struct ibv_mr *buffer;
	struct remote_range range;
	int64_t began;
	uint64_t program_id;
	enum ibv_wc_opcode opcode;
	bool has_failed;      /* the program's request has had an entry with an error */
	void *program_buffer; /* of a read that gets no entry, or NULL */
};

struct readback {
	struct lock lock;
	uint32_t capacity;
	/*
	 * Soft-RoCE serves a read before it takes the next request, and hangs if it has to send a
	 * fenced one again. A read that it repeats may bring what a later write left.
	 */
	bool goes_unfenced;
	uint64_t posted, freed; /* positions */
	uint64_t last_read;	/* of ours, unless a fence has followed it */
	bool has_failed;	/* an entry with an error has come */
	uint64_t first, end;
	struct slot slots[];
};

static _Atomic bool has_windows;

void readback_note_window(void)
{
	has_windows = true;
}

void readback_before_deregistering(int rights, size_t len)
{
	enum { NANOSECONDS_PER_BYTE = 10 };
	PRESERVE_CALLER_STATE;

	if (recorder.options.readback &&
	    rights & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ))
		time_sleep(10 * MILLISECOND +
			   (int64_t)MIN(len, 90 * MILLISECOND / NANOSECONDS_PER_BYTE) *
				   NANOSECONDS_PER_BYTE);
}

/* iWARP settles read depths past us. An entry with extras cannot be rewritten. */
bool readback_suits(const struct ibv_context *context, const struct ibv_qp_init_attr *attr)
{
	const struct verbs_shadow *cq = verbs_shadow_of(attr->send_cq);

	return recorder.options.readback && attr->qp_type == IBV_QPT_RC && cq &&
	       (!cq->cq.start_poll || cq->cq.imitated) && attr->cap.max_send_wr &&
	       attr->cap.max_send_wr < INT32_MAX &&
	       context->device->transport_type == IBV_TRANSPORT_IB;
}

static size_t size_for(uint32_t capacity)
{
	return sizeof(struct readback) + capacity * sizeof(struct slot);
}

void readback_start(struct verbs_shadow *qp, uint32_t slots)
{
	PRESERVE_CALLER_STATE;

	qp->qp.readback = system_allocate(size_for(slots));
	if (!qp->qp.readback)
		return;
	qp->qp.readback->capacity = slots;
	qp->qp.readback->goes_unfenced =
		device_of(((struct ibv_qp *)qp->object)->context)->is_soft_roce;
}

static struct slot *slot_at(struct readback *readback, uint64_t index)
{
	return &readback->slots[index % readback->capacity];
}

void readback_reset(struct verbs_shadow *qp)
{
	struct readback *readback = qp->qp.readback;

	if (!readback)
		return;
	lock_take(&readback->lock);
	for (; readback->first < readback->end; readback->first++)
		if (slot_at(readback, readback->first)->buffer)
			spare_buffer_give_back(slot_at(readback, readback->first)->buffer);
	readback->freed = readback->posted;
	readback->has_failed = false;
	lock_release(&readback->lock);
}

void readback_end(struct verbs_shadow *qp)
{
	PRESERVE_CALLER_STATE;

	if (qp->qp.readback)
		system_free(qp->qp.readback, size_for(qp->qp.readback->capacity));
	qp->qp.readback = NULL;
}

/* The two go in one call, so that a target never sees the data long before our read comes. */
static int issue(struct verbs_shadow *qp, struct ibv_send_wr *wr, struct ibv_send_wr *ours)
{
	struct ibv_qp *real = qp->object;
	struct ibv_send_wr *bad = wr;
	int result;

	wr->next = misbehaving ? NULL : ours;
	if (!misbehaving) {
		result = device_of(real->context)->ops.post_send(real, wr, &bad);
	} else if (!(result = misbehave_transmit(qp, wr, &bad)) && ours) {
		result = misbehave_pass(qp, ours);
		bad = ours;
	}
	qp->qp.readback->posted += !result ? 1 + (ours != NULL) : ours && bad == ours;
	return result;
}

static void add_slot(struct readback *readback, struct slot slot)
{
	slot.position = readback->posted;
	if (readback->end - readback->first < readback->capacity)
		*slot_at(readback, readback->end++) = slot;
}

/* A write with immediate data tells its target, which may then close the region. */
static struct ibv_mr *buffer_for(const struct verbs_shadow *qp, const struct ibv_send_wr *wr,
				 uint64_t len)
{
	const struct readback *readback = qp->qp.readback;

	if ((wr->opcode != IBV_WR_RDMA_WRITE && wr->opcode != IBV_WR_RDMA_READ) || !len ||
	    has_windows || readback->has_failed ||
	    readback->posted - readback->freed + 2 > readback->capacity)
		return NULL;
	return spare_buffer_take(((struct ibv_qp *)qp->object)->pd, len);
}

static int issue_with_read(struct verbs_shadow *qp, struct ibv_send_wr *wr, const struct slot *slot)
{
	struct readback *readback = qp->qp.readback;
	struct ibv_sge element = {(uintptr_t)slot->buffer->addr, (uint32_t)slot->range.len,
				  slot->buffer->lkey};

	return issue(qp, wr,
		     &(struct ibv_send_wr){.wr_id = (uintptr_t)slot_at(readback, readback->end),
					   .sg_list = &element,
					   .num_sge = 1,
					   .opcode = IBV_WR_RDMA_READ,
					   .send_flags = slot->signalled ? IBV_SEND_SIGNALED : 0,
					   .wr.rdma = wr->wr.rdma});
}

static int transmit(struct verbs_shadow *qp, struct ibv_send_wr wr, uint64_t ticket)
{
	struct readback *readback = qp->qp.readback;
	bool reads = wr.opcode == IBV_WR_RDMA_READ;
	struct slot slot = {.signalled = is_signalled(qp, wr.send_flags),
			    .range = {ticket, wr.wr.rdma.remote_addr, wr_length(&wr)},
			    .began = clock_ticks(),
			    .program_id = wr.wr_id,
			    .opcode = reads ? IBV_WC_RDMA_READ : IBV_WC_RDMA_WRITE};
	bool fences = !reads && readback->last_read > readback->freed && !readback->goes_unfenced;

	slot.buffer = ticket ? buffer_for(qp, &wr, slot.range.len) : NULL;
	if (slot.buffer && reads && !slot.signalled && wr.num_sge == 1)
		slot.program_buffer =
			memory_locate(((struct ibv_qp *)qp->object)->context, wr.sg_list);
	wr.send_flags = (wr.send_flags & ~(unsigned)IBV_SEND_SIGNALED) |
			(slot.signalled && !slot.buffer ? IBV_SEND_SIGNALED : 0) |
			(fences ? IBV_SEND_FENCE : 0);

	int result = slot.buffer ? issue_with_read(qp, &wr, &slot) : issue(qp, &wr, NULL);

	if (!result && (fences || slot.buffer))
		readback->last_read = slot.buffer ? readback->posted : 0;
	if (!result && (slot.buffer || (slot.signalled && wr.opcode != IBV_WR_BIND_MW)))
		add_slot(readback, slot);
	if (result && slot.buffer)
		spare_buffer_give_back(slot.buffer);
	return result;
}

SIDE_PATH int readback_transmit(struct verbs_shadow *qp, struct ibv_send_wr *chain,
				struct ibv_send_wr **bad, uint64_t ticket)
{
	int result = 0;

	lock_take(&qp->qp.readback->lock);
	for (; chain && !(result = transmit(qp, *chain, ticket)); chain = chain->next)
		ticket += ticket != 0;
	lock_release(&qp->qp.readback->lock);
	if (result)
		*bad = chain;
	return result;
}

static void record_read(struct thread *thread, const struct slot *slot, bool unsure)
{
	struct iovec found = {slot->buffer->addr, slot->range.len};
	uint32_t blocks[MAX_BLOCKS];
	uint32_t sum = range_sum(
		slot->range.addr,
		&(struct payload){.segments = &found, .count = 1, .len = found.iov_len}, blocks);

	if (slot->program_buffer)
		follow_up_brought(thread, slot->range, slot->program_buffer, false);
	follow_up_readback(thread, slot->range, slot->began, sum, blocks, unsure);
}

/* An entry frees all up to the oldest signalled request. */
static void free_slots(struct thread *thread, struct readback *readback)
{
	while (readback->first < readback->end) {
		const struct slot *slot = slot_at(readback, readback->first++);

		if (slot->buffer && thread)
			record_read(thread, slot, readback->goes_unfenced);
		if (slot->buffer)
			spare_buffer_give_back(slot->buffer);
		readback->freed = slot->position;
		if (slot->signalled)
			break;
	}
}

static void note_failure(struct readback *readback, uint64_t id)
{
	readback->has_failed = true;
	for (uint64_t i = readback->first; i < readback->end; i++)
		slot_at(readback, i)->has_failed |= slot_at(readback, i)->program_id == id;
}

/* False if the program is not to see it. */
static bool rewrite(struct thread *thread, struct readback *readback, struct ibv_wc *entry)
{
	const struct slot *ours =
		entry->wr_id - (uintptr_t)readback->slots < readback->capacity * sizeof(*ours)
			? (const struct slot *)entry->wr_id
			: NULL;

	if (entry->status)
		note_failure(readback, entry->wr_id);
	else if (!(entry->opcode & IBV_WC_RECV) && entry->opcode != IBV_WC_BIND_MW)
		free_slots(thread, readback);
	if (!ours)
		return true;
	/* If only ours has failed, the request before it has succeeded. */
	if (!ours->signalled || (entry->status && ours->has_failed))
		return false;
	*entry = (struct ibv_wc){ours->program_id, .opcode = ours->opcode,
				 .byte_len = (uint32_t)ours->range.len, .qp_num = entry->qp_num};
	return true;
}

SIDE_PATH int readback_filter(struct thread *thread, const struct verbs_shadow *cq, int count,
			      struct ibv_wc *entries)
{
	int kept = 0;

	for (int i = 0; i < count; i++) {
		const struct verbs_shadow *by_number = verbs_shadow_by_key(
			key_of_qp(((struct ibv_cq *)cq->object)->context, entries[i].qp_num));
		const struct verbs_shadow *qp = by_number ? by_number->object : NULL;
		struct readback *readback = qp && qp->qp.send_cq == cq ? qp->qp.readback : NULL;

		entries[kept] = entries[i];
		if (readback)
			lock_take(&readback->lock);
		kept += !readback || rewrite(thread, readback, &entries[kept]);
		if (readback)
			lock_release(&readback->lock);
	}
	return kept;
}
