/*
 * The ibv_wr_* calls. Each goes to the provider at once, and is also noted as a work request. Those
 * go on the tape when ibv_wr_complete posts them.
 */
#include "base/memory.h"
#include "interpose/verbs/misbehave.h"
#include "interpose/verbs/readback.h"
#include "interpose/verbs/requests.h"
#include "interpose/verbs/slots.h"
#include "runtime/follow_up.h"
#include "runtime/payload.h"
#include "runtime/readable.h"
#include "runtime/site.h"
#include "runtime/system.h"

#include <stdlib.h>
#include <sys/param.h>

/* clang-format off */
#define BUILDERS(X) \
	X(wr_atomic_cmp_swp) X(wr_atomic_fetch_add) X(wr_bind_mw) X(wr_local_inv) X(wr_rdma_read) \
	X(wr_rdma_write) X(wr_rdma_write_imm) X(wr_send) X(wr_send_imm) X(wr_send_inv) X(wr_send_tso) \
	X(wr_set_ud_addr) X(wr_set_xrc_srqn) X(wr_set_inline_data) X(wr_set_inline_data_list) X(wr_set_sge) \
	X(wr_set_sge_list) X(wr_start) X(wr_complete) X(wr_abort)
/* clang-format on */

/* In a builder's notes, it is followed by its elements, and by its inline bytes. */
struct draft {
	size_t size;
	enum call call;
	struct ibv_send_wr wr;
};

/* The provider lets one thread at a time work between ibv_wr_start and ibv_wr_complete. */
struct builder {
	struct ibv_qp_ex real;
	unsigned char *notes;
	size_t used, capacity, last;
	struct draft lost; /* is filled in when there is no memory */
};

static struct builder *builder_of(const struct ibv_qp_ex *qp)
{
	return verbs_shadow_of(qp)->qp.builder;
}

/* Under faults and --readback, the requests are posted as a chain, and the builders are not used.
 */
static bool posts_chain(const struct verbs_shadow *qp)
{
	return misbehaving || qp->qp.readback;
}

#define FORWARD(slot, qp, ...) \
	(posts_chain(verbs_shadow_of(qp)) ? (void)0 : builder_of(qp)->real.slot(qp, ##__VA_ARGS__))

static void *extend(struct builder *builder, size_t size)
{
	size = record_padded(size);
	if (builder->used + size > builder->capacity) {
		size_t capacity = MAX(2 * (builder->used + size), 4096);
		unsigned char *notes = system_allocate(capacity);

		if (!notes) {
			recorder_give_up("no memory for the requests of a QP");
			return NULL;
		}
		if (builder->used)
			memcpy(notes, builder->notes, builder->used);
		system_free(builder->notes, builder->capacity);
		builder->notes = notes;
		builder->capacity = capacity;
	}
	builder->used += size;
	return builder->notes + builder->used - size;
}

static struct draft *last_draft(struct builder *builder)
{
	return builder->used ? (struct draft *)(builder->notes + builder->last) : &builder->lost;
}

static struct ibv_send_wr *add(struct ibv_qp_ex *qp, enum call call, enum ibv_wr_opcode opcode)
{
	struct builder *builder = builder_of(qp);
	size_t at = builder->used;
	struct draft *draft = extend(builder, sizeof(*draft));

	if (!draft)
		return &builder->lost.wr;
	builder->last = at;
	*draft = (struct draft){sizeof(*draft),
				call,
				{.wr_id = qp->wr_id,
				 .opcode = opcode,
				 .send_flags = qp->wr_flags & ~(unsigned)IBV_SEND_INLINE}};
	return &draft->wr;
}

/* Returns room for the elements of the last request, and for this many bytes behind them. */
static struct ibv_sge *add_elements(struct ibv_qp_ex *qp, size_t count, size_t bytes)
{
	struct builder *builder = builder_of(qp);
	struct ibv_sge *elements =
		builder->used ? extend(builder, count * sizeof(*elements) + bytes) : NULL;

	if (elements) {
		last_draft(builder)->size = builder->used - builder->last;
		last_draft(builder)->wr.num_sge = (int)count;
	}
	return elements;
}

static struct ibv_send_wr *add_remote(struct ibv_qp_ex *qp, enum call call,
				      enum ibv_wr_opcode opcode, uint32_t rkey, uint64_t addr)
{
	struct ibv_send_wr *wr = add(qp, call, opcode);

	wr->wr.rdma.remote_addr = addr;
	*(wr_is_atomic(wr) ? &wr->wr.atomic.rkey : &wr->wr.rdma.rkey) = rkey;
	return wr;
}

static void wrap_wr_atomic_cmp_swp(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr,
				   uint64_t compare, uint64_t swap)
{
	struct ibv_send_wr *wr =
		add_remote(qp, CALL_WR_CMP_SWP, IBV_WR_ATOMIC_CMP_AND_SWP, rkey, addr);

	wr->wr.atomic.compare_add = compare;
	wr->wr.atomic.swap = swap;
	FORWARD(wr_atomic_cmp_swp, qp, rkey, addr, compare, swap);
}

static void wrap_wr_atomic_fetch_add(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr,
				     uint64_t addend)
{
	add_remote(qp, CALL_WR_FETCH_ADD, IBV_WR_ATOMIC_FETCH_AND_ADD, rkey, addr)
		->wr.atomic.compare_add = addend;
	FORWARD(wr_atomic_fetch_add, qp, rkey, addr, addend);
}

static void wrap_wr_bind_mw(struct ibv_qp_ex *qp, struct ibv_mw *window, uint32_t rkey,
			    const struct ibv_mw_bind_info *info)
{
	struct ibv_send_wr *wr = add(qp, CALL_WR_BIND_MW, IBV_WR_BIND_MW);

	wr->bind_mw.mw = window;
	wr->bind_mw.rkey = rkey;
	wr->bind_mw.bind_info = *info;
	FORWARD(wr_bind_mw, qp, window, rkey, info);
}

static void wrap_wr_local_inv(struct ibv_qp_ex *qp, uint32_t rkey)
{
	add(qp, CALL_WR_LOCAL_INV, IBV_WR_LOCAL_INV)->invalidate_rkey = rkey;
	FORWARD(wr_local_inv, qp, rkey);
}

static void wrap_wr_rdma_read(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr)
{
	add_remote(qp, CALL_WR_READ, IBV_WR_RDMA_READ, rkey, addr);
	FORWARD(wr_rdma_read, qp, rkey, addr);
}

static void wrap_wr_rdma_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr)
{
	add_remote(qp, CALL_WR_WRITE, IBV_WR_RDMA_WRITE, rkey, addr);
	FORWARD(wr_rdma_write, qp, rkey, addr);
}

static void wrap_wr_rdma_write_imm(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr, __be32 data)
{
	add_remote(qp, CALL_WR_WRITE_IMM, IBV_WR_RDMA_WRITE_WITH_IMM, rkey, addr)->imm_data = data;
	FORWARD(wr_rdma_write_imm, qp, rkey, addr, data);
}

static void wrap_wr_send(struct ibv_qp_ex *qp)
{
	add(qp, CALL_WR_SEND, IBV_WR_SEND);
	FORWARD(wr_send, qp);
}

static void wrap_wr_send_imm(struct ibv_qp_ex *qp, __be32 data)
{
	add(qp, CALL_WR_SEND_IMM, IBV_WR_SEND_WITH_IMM)->imm_data = data;
	FORWARD(wr_send_imm, qp, data);
}

static void wrap_wr_send_inv(struct ibv_qp_ex *qp, uint32_t rkey)
{
	add(qp, CALL_WR_SEND_INV, IBV_WR_SEND_WITH_INV)->invalidate_rkey = rkey;
	FORWARD(wr_send_inv, qp, rkey);
}

static void wrap_wr_send_tso(struct ibv_qp_ex *qp, void *header, uint16_t size, uint16_t mss)
{
	struct ibv_send_wr *wr = add(qp, CALL_WR_SEND_TSO, IBV_WR_TSO);

	wr->tso.hdr = header;
	wr->tso.hdr_sz = size;
	wr->tso.mss = mss;
	FORWARD(wr_send_tso, qp, header, size, mss);
}

static void wrap_wr_set_ud_addr(struct ibv_qp_ex *qp, struct ibv_ah *ah, uint32_t qpn,
				uint32_t qkey)
{
	struct ibv_send_wr *wr = &last_draft(builder_of(qp))->wr;

	wr->wr.ud.ah = ah;
	wr->wr.ud.remote_qpn = qpn;
	wr->wr.ud.remote_qkey = qkey;
	FORWARD(wr_set_ud_addr, qp, ah, qpn, qkey);
}

static void wrap_wr_set_xrc_srqn(struct ibv_qp_ex *qp, uint32_t number)
{
	last_draft(builder_of(qp))->wr.qp_type.xrc.remote_srqn = number;
	FORWARD(wr_set_xrc_srqn, qp, number);
}

/* The program has its buffers back on return, so the bytes are kept. No device inlines more. */
static void note_inline(struct ibv_qp_ex *qp, size_t count, const struct ibv_data_buf *buffers)
{
	enum { MAX_INLINE = 64 * 1024 };
	size_t len = 0;

	for (size_t i = 0; i < count; i++)
		len += buffers[i].length;

	struct ibv_sge *element = add_elements(qp, 1, len <= MAX_INLINE ? len : 0);

	if (!element)
		return;
	last_draft(builder_of(qp))->wr.send_flags |= IBV_SEND_INLINE;
	*element = (struct ibv_sge){len <= MAX_INLINE, (uint32_t)len, 0};
	for (size_t i = 0, at = 0; element->addr && i < count; at += buffers[i++].length) {
		struct iovec piece = {buffers[i].addr, buffers[i].length};
		struct payload payload = {.segments = &piece, .count = 1, .len = piece.iov_len};

		element->addr = payload_readable(&payload) &&
				payload_copy(&payload, clock_ticks(), 0, payload.len,
					     (char *)(element + 1) + at);
	}
}

static void wrap_wr_set_inline_data(struct ibv_qp_ex *qp, void *addr, size_t length)
{
	note_inline(qp, 1, &(struct ibv_data_buf){addr, length});
	FORWARD(wr_set_inline_data, qp, addr, length);
}

static void wrap_wr_set_inline_data_list(struct ibv_qp_ex *qp, size_t count,
					 const struct ibv_data_buf *buffers)
{
	note_inline(qp, count, buffers);
	FORWARD(wr_set_inline_data_list, qp, count, buffers);
}

static void note_elements(struct ibv_qp_ex *qp, size_t count, const struct ibv_sge *elements)
{
	struct ibv_sge *copy = add_elements(qp, count = MIN(count, MAX_SEGMENTS + 1), 0);

	if (copy && count)
		memcpy(copy, elements, count * sizeof(*copy));
}

static void wrap_wr_set_sge(struct ibv_qp_ex *qp, uint32_t lkey, uint64_t addr, uint32_t length)
{
	note_elements(qp, 1, &(struct ibv_sge){addr, length, lkey});
	FORWARD(wr_set_sge, qp, lkey, addr, length);
}

static void wrap_wr_set_sge_list(struct ibv_qp_ex *qp, size_t count, const struct ibv_sge *elements)
{
	note_elements(qp, count, elements);
	FORWARD(wr_set_sge_list, qp, count, elements);
}

static void wrap_wr_atomic_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr,
				 const void *value)
{
	add_remote(qp, CALL_WR_ATOMIC_WRITE, IBV_WR_ATOMIC_WRITE, rkey, addr);
	note_inline(qp, 1, &(struct ibv_data_buf){(void *)value, sizeof(uint64_t)});
	FORWARD(wr_atomic_write, qp, rkey, addr, value);
}

static void wrap_wr_start(struct ibv_qp_ex *qp)
{
	builder_of(qp)->real.wr_start(qp);
	builder_of(qp)->used = 0;
}

static void wrap_wr_abort(struct ibv_qp_ex *qp)
{
	builder_of(qp)->used = 0;
	builder_of(qp)->real.wr_abort(qp);
}

/* The notes no longer move, so the requests can point into them. */
static struct ibv_send_wr *link_drafts(struct builder *builder)
{
	for (size_t at = 0; at < builder->used;) {
		struct draft *draft = (struct draft *)(builder->notes + at);
		struct ibv_sge *elements = draft->wr.sg_list = (struct ibv_sge *)(draft + 1);

		if (draft->wr.send_flags & IBV_SEND_INLINE && elements->addr)
			elements->addr = (uintptr_t)(elements + 1);
		at += draft->size;
		draft->wr.next =
			at < builder->used ? &((struct draft *)(builder->notes + at))->wr : NULL;
	}
	return builder->used ? &((struct draft *)builder->notes)->wr : NULL;
}

static int complete(struct verbs_shadow *shadow, struct ibv_send_wr *chain, uint64_t ticket)
{
	struct builder *builder = shadow->qp.builder;
	struct ibv_send_wr *bad;

	if (!posts_chain(shadow))
		return builder->real.wr_complete(shadow->object);
	builder->real.wr_abort(shadow->object);
	if (shadow->qp.readback)
		return readback_transmit(shadow, chain, &bad, ticket);
	return chain ? misbehave_transmit(shadow, chain, &bad) : 0;
}

static int wrap_wr_complete(struct ibv_qp_ex *qp)
{
	struct verbs_shadow *shadow = verbs_shadow_of(qp);
	struct ibv_send_wr *chain = link_drafts(shadow->qp.builder);
	struct thread *thread = thread_enter(CALLER);

	if (!thread)
		return complete(shadow, chain, 0);

	uint64_t ticket = ticket_next(thread);
	struct batch batch =
		batch_start(thread, shadow, qp->qp_base.context, site_of(thread, CALLER));

	for (struct ibv_send_wr *wr = chain; wr;) {
		if (batch_add_transmit(&batch, owner_of(wr, struct draft, wr)->call, wr)) {
			wr = wr->next;
			continue;
		}
		/* These cannot be posted in parts, so the earlier batches are taken as accepted. */
		batch_finish(&batch, batch.count, 0);
		batch = batch_start(thread, shadow, batch.context, batch.site);
	}

	int result = complete(shadow, chain, ticket);

	batch_finish(&batch, result ? 0 : batch.count, result);
	thread_leave(thread);
	return result;
}

void builders_patch(struct verbs_shadow *qp, struct ibv_qp_ex *extended)
{
	PRESERVE_CALLER_STATE;
	struct builder *builder = qp->qp.builder ? qp->qp.builder : calloc(1, sizeof(*builder));

	if (!builder) {
		recorder_give_up("cannot follow a new QP");
		return;
	}
	qp->qp.builder = builder;
#define X(slot) \
	if (extended->slot && extended->slot != wrap_##slot) { \
		builder->real.slot = extended->slot; \
		extended->slot = wrap_##slot; \
	}
	BUILDERS(X)
	/* Older libraries do not have this slot. */
	if (qp->qp.send_ops & IBV_QP_EX_WITH_ATOMIC_WRITE) {
		X(wr_atomic_write)
	}
#undef X
}

void builders_free(struct verbs_shadow *qp)
{
	PRESERVE_CALLER_STATE;

	if (qp->qp.builder)
		system_free(qp->qp.builder->notes, qp->qp.builder->capacity);
	free(qp->qp.builder);
}
