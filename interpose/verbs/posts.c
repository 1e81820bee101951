/* ibv_post_send, ibv_post_recv and ibv_post_srq_recv. */
#include "base/speed.h"
#include "interpose/verbs/misbehave.h"
#include "interpose/verbs/readback.h"
#include "interpose/verbs/requests.h"
#include "interpose/verbs/slots.h"
#include "runtime/follow_up.h"
#include "runtime/site.h"

/* A chain that is too long for one batch goes in parts, each a copy that ends in its own place. */
enum { MAX_PART = LOOK_PIECE / sizeof(struct ibv_send_wr) };

static int issue_transmits(struct verbs_shadow *qp, struct ibv_send_wr *chain,
			   struct ibv_send_wr **bad, uint64_t ticket)
{
	struct ibv_qp *real = qp->object;

	if (__builtin_expect(qp->qp.readback != NULL, false))
		return readback_transmit(qp, chain, bad, ticket);
	if (__builtin_expect(misbehaving, false))
		return misbehave_transmit(qp, chain, bad);
	return device_of(real->context)->ops.post_send(real, chain, bad);
}

static int issue_receives(enum call call, void *queue, const struct ibv_context *context,
			  struct ibv_recv_wr *chain, struct ibv_recv_wr **bad)
{
	const struct ibv_context_ops *real = &device_of(context)->ops;

	return call == CALL_IBV_RECV ? real->post_recv(queue, chain, bad)
				     : real->post_srq_recv(queue, chain, bad);
}

/*
 * Records and posts one batch from the front of `wr`, which then is the rest of the chain, or the
 * request that failed. The two kinds of request have the same members and no common type.
 */
#define POST_BATCH(type, batch, wr, add, issue) \
	({ \
		type *part = (wr), *rest = (wr), *bad = NULL; \
		uint32_t accepted = 0; \
		while (rest && (batch).count < MAX_PART && (add)) \
			rest = rest->next; \
		if (rest) { \
			type *from = (wr); \
			part = (type *)(batch).thread->piece; \
			for (uint32_t i = 0; from && i < (batch).count; i++, from = from->next) { \
				part[i] = *from; \
				part[i].next = i + 1 < (batch).count ? &part[i + 1] : NULL; \
			} \
		} \
		int error = (issue); \
		for (; error && bad && (wr) && part && part != bad; part = part->next, accepted++) \
			(wr) = (wr)->next; \
		batch_finish(&(batch), error ? accepted : (batch).count, \
			     error == -1 ? errno : error); \
		(wr) = error ? (wr) : rest; \
		error; \
	})

static SIDE_PATH int post_transmit_chain(struct batch batch, struct ibv_send_wr *wr,
					 struct ibv_send_wr **failed)
{
	int result = 0;

	while (wr && !result) {
		uint64_t ticket = ticket_next(batch.thread);

		batch = batch_start(batch.thread, batch.owner, batch.context, batch.site);
		result = POST_BATCH(struct ibv_send_wr, batch, wr,
				    batch_add_transmit(&batch, call_of_opcode(rest->opcode), rest),
				    issue_transmits(batch.owner, part, &bad, ticket));
	}
	if (result)
		*failed = wr;
	return result;
}

HOT_PATH int slot_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **failed)
{
	struct verbs_shadow *shadow = wr && failed ? verbs_shadow_of(qp) : NULL;
	struct thread *thread = shadow ? thread_enter(CALLER) : NULL;

	if (!thread && shadow && shadow->qp.readback)
		return readback_transmit(shadow, wr, failed, 0);
	if (!thread)
		return device_of(qp->context)->ops.post_send(qp, wr, failed);

	struct batch batch = batch_start(thread, shadow, qp->context, site_of(thread, CALLER));
	struct request_record *sole = wr->next ? NULL : batch_add_sole_transmit(&batch, wr);
	int result = sole ? issue_transmits(shadow, wr, failed, 0)
			  : post_transmit_chain(batch, wr, failed);

	if (sole)
		batch_finish_sole(&batch, sole, result);
	thread_leave(thread);
	return result;
}

static SIDE_PATH int post_receive_chain(struct batch batch, enum call call, struct ibv_recv_wr *wr,
					struct ibv_recv_wr **failed)
{
	int result = 0;

	while (wr && !result) {
		batch = batch_start(batch.thread, batch.owner, batch.context, batch.site);
		result = POST_BATCH(
			struct ibv_recv_wr, batch, wr, batch_add_receive(&batch, call, rest),
			issue_receives(call, batch.owner->object, batch.context, part, &bad));
	}
	if (result)
		*failed = wr;
	return result;
}

static ALWAYS_INLINE int post_receives(struct caller caller, enum call call, void *queue,
				       const struct ibv_context *context, struct ibv_recv_wr *wr,
				       struct ibv_recv_wr **failed)
{
	struct verbs_shadow *shadow = wr && failed ? verbs_shadow_of(queue) : NULL;
	struct thread *thread = shadow ? thread_enter(caller) : NULL;

	if (!thread)
		return issue_receives(call, queue, context, wr, failed);

	struct batch batch = batch_start(thread, shadow, context, site_of(thread, caller));
	struct request_record *sole = wr->next ? NULL : batch_add_sole_receive(&batch, call, wr);
	int result = sole ? issue_receives(call, queue, context, wr, failed)
			  : post_receive_chain(batch, call, wr, failed);

	if (sole)
		batch_finish_sole(&batch, sole, result);
	thread_leave(thread);
	return result;
}

HOT_PATH int slot_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **failed)
{
	return post_receives(CALLER, CALL_IBV_RECV, qp, qp->context, wr, failed);
}

HOT_PATH int slot_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr,
				struct ibv_recv_wr **failed)
{
	return post_receives(CALLER, CALL_IBV_SRQ_RECV, srq, srq->context, wr, failed);
}
