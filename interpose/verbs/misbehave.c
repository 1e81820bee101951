#include "interpose/verbs/misbehave.h"

#include "base/list.h"
#include "base/speed.h"
#include "interpose/verbs/requests.h"
#include "interpose/verbs/setup.h"

#include <stdlib.h>
#include <sys/param.h>

#define UNTIL_MESSAGE INT64_MAX

/* A request that we post in the program's place, from a copy of its data. */
struct stand_in {
	struct link link;
	struct verbs_shadow *qp;
	struct ibv_send_wr wr;
	struct ibv_sge element;
	struct ibv_mr *mr;
	uint64_t over_at; /* how many of its QP's completions it takes; zero while it is held */
	int64_t due, delay;
	unsigned char data[];
};

struct forged_entry {
	struct link link;
	const struct verbs_shadow *qp;
	uint64_t after; /* so many completions of its QP */
	struct ibv_wc wc;
};

static struct list stand_ins, forged_entries;
static struct lock lock;

static void *real_function(struct import *import, const char *name)
{
	return import_resolve(import, CALLER, "libibverbs.so.1", name, "IBVERBS_1.1");
}

static void discard(struct stand_in *stand_in)
{
	static struct import import;
	int (*deregister)(struct ibv_mr *) = real_function(&import, "ibv_dereg_mr");

	list_unlink(&stand_in->link);
	deregister(stand_in->mr);
	free(stand_in);
}

static struct stand_in *make_stand_in(struct verbs_shadow *qp, const struct ibv_send_wr *wr)
{
	static struct import import;
	struct ibv_mr *(*register_memory)(struct ibv_pd *, void *, size_t, int) =
		real_function(&import, "ibv_reg_mr");
	size_t len = wr_length(wr);
	struct stand_in *stand_in = calloc(1, sizeof(*stand_in) + len);

	if (stand_in)
		stand_in->mr =
			register_memory(((struct ibv_qp *)qp->object)->pd, stand_in->data, len, 0);
	if (!stand_in || !stand_in->mr) {
		free(stand_in);
		return NULL;
	}
	for (size_t i = 0, at = 0; i < (size_t)wr->num_sge; at += wr->sg_list[i++].length)
		memcpy(stand_in->data + at, (void *)wr->sg_list[i].addr, wr->sg_list[i].length);
	stand_in->qp = qp;
	stand_in->element =
		(struct ibv_sge){(uintptr_t)stand_in->data, (uint32_t)len, stand_in->mr->lkey};
	stand_in->wr = *wr;
	stand_in->wr.sg_list = &stand_in->element;
	stand_in->wr.num_sge = 1;
	list_append(&stand_ins, &stand_in->link);
	return stand_in;
}

/* Under --readback the provider knows nothing of sq_sig_all. */
static bool gets_entry(const struct verbs_shadow *qp, const struct ibv_send_wr *wr)
{
	return qp->qp.readback ? wr->send_flags & IBV_SEND_SIGNALED
			       : is_signalled(qp, wr->send_flags);
}

static int issue(struct verbs_shadow *qp, struct ibv_send_wr wr)
{
	struct ibv_qp *real = qp->object;
	struct ibv_send_wr *bad;

	wr.next = NULL;

	int result = device_of(real->context)->ops.post_send(real, &wr, &bad);

	qp->qp.signalled += !result && gets_entry(qp, &wr);
	return result;
}

static int launch(struct stand_in *stand_in)
{
	uint64_t over_at = stand_in->qp->qp.signalled + 1;
	int result = issue(stand_in->qp, stand_in->wr);

	stand_in->over_at = result ? 0 : over_at;
	return result;
}

static void tend_stand_ins(void)
{
	int64_t now = time_now();

	list_each_safe(stand_in, &stand_ins, struct stand_in, link) {
		if (!stand_in->over_at && stand_in->due <= now)
			launch(stand_in);
		else if (stand_in->over_at && stand_in->qp->qp.reaped >= stand_in->over_at)
			discard(stand_in);
	}
}

static void forge(const struct verbs_shadow *qp, const struct ibv_send_wr *wr)
{
	struct forged_entry *forged = gets_entry(qp, wr) ? calloc(1, sizeof(*forged)) : NULL;

	if (!forged)
		return;
	forged->qp = qp;
	forged->after = qp->qp.signalled;
	forged->wc = (struct ibv_wc){.wr_id = wr->wr_id,
				     .opcode = call_of_opcode(wr->opcode) == CALL_IBV_SEND
						       ? IBV_WC_SEND
						       : IBV_WC_RDMA_WRITE,
				     .qp_num = ((struct ibv_qp *)qp->object)->qp_num};
	list_append(&forged_entries, &forged->link);
}

/* The head is the program's own request, made shorter. The tail completes unseen. */
static int split(struct stand_in *tail, const struct fault *fault)
{
	struct ibv_sge element = tail->element;
	struct ibv_send_wr head = tail->wr;

	element.length = (uint32_t)fault->offset;
	head.sg_list = &element;
	head.num_sge = element.length != 0;
	tail->element.addr += element.length;
	tail->element.length -= element.length;
	tail->wr.wr.rdma.remote_addr += element.length;
	tail->wr.opcode = IBV_WR_RDMA_WRITE;
	tail->wr.send_flags = 0;
	tail->delay = (int64_t)fault->milliseconds * MILLISECOND;
	tail->due = UNTIL_MESSAGE;
	return issue(tail->qp, head);
}

static int act_on_copy(const struct fault *fault, struct verbs_shadow *qp,
		       const struct ibv_send_wr *wr)
{
	bool splits = fault->kind == FAULT_LATE_TAIL;

	/* The tail would have a completion of its own. */
	if (splits && qp->qp.signals_all)
		return issue(qp, *wr);

	struct stand_in *stand_in = make_stand_in(qp, wr);

	if (!stand_in)
		return ENOMEM;
	if (!splits)
		stand_in->data[fault->offset] ^= 0xff;

	int result = splits ? split(stand_in, fault) : launch(stand_in);

	if (result)
		discard(stand_in);
	return result;
}

static int act(const struct fault *fault, struct verbs_shadow *qp, const struct ibv_send_wr *wr)
{
	int result = 0;

	switch (fault->kind) {
	case FAULT_FAIL:
		return (int)fault->error;
	case FAULT_DELAY:
		/* Nothing overtakes on a QP, so the call itself is slow. */
		time_sleep((int64_t)fault->milliseconds * MILLISECOND);
		return issue(qp, *wr);
	case FAULT_DUPLICATE:
	case FAULT_DROP:
		if (fault->kind == FAULT_DUPLICATE)
			result = issue(qp, *wr);
		if (!result)
			forge(qp, wr);
		return result;
	default:
		return act_on_copy(fault, qp, wr);
	}
}

static int transmit(struct verbs_shadow *qp, const struct ibv_send_wr *wr)
{
	enum call call = call_of_opcode(wr->opcode);
	const struct fault *fault = faults_choose(&active_faults, call, wr_length(wr));
	int result = fault ? act(fault, qp, wr) : issue(qp, *wr);

	if (!result || (fault && fault->kind == FAULT_FAIL))
		faults_count(&active_faults, call, wr_length(wr));
	if (!result && (call == CALL_IBV_SEND || verbs_has_immediate(wr->opcode)))
		list_each(held, &stand_ins, struct stand_in, link)
			if (held->due == UNTIL_MESSAGE)
				held->due = time_now() + held->delay;
	return result;
}

SIDE_PATH int misbehave_transmit(struct verbs_shadow *qp, struct ibv_send_wr *chain,
				 struct ibv_send_wr **bad)
{
	int result = 0;

	lock_take(&lock);
	tend_stand_ins();
	while (chain && !(result = transmit(qp, chain)))
		chain = chain->next;
	lock_release(&lock);
	if (result)
		*bad = chain;
	return result;
}

int misbehave_pass(struct verbs_shadow *qp, const struct ibv_send_wr *wr)
{
	lock_take(&lock);

	int result = issue(qp, *wr);

	lock_release(&lock);
	return result;
}

static bool take_forged(const struct verbs_shadow *cq, struct ibv_wc *entry)
{
	list_each(forged, &forged_entries, struct forged_entry, link) {
		if (forged->qp->qp.send_cq == cq && forged->qp->qp.reaped >= forged->after) {
			*entry = forged->wc;
			list_unlink(&forged->link);
			free(forged);
			return true;
		}
	}
	return false;
}

/* One entry at a time, so that a forged one keeps its place among the real ones. */
int misbehave_poll(struct verbs_shadow *cq, int count, struct ibv_wc *entries)
{
	struct ibv_cq *real = cq->object;
	int found = 0, result = 1;

	lock_take(&lock);
	tend_stand_ins();
	for (; found < count && result > 0; found += result > 0) {
		struct ibv_wc *wc = &entries[found];

		if (take_forged(cq, wc) || (result = cq->cq.poll(real, 1, wc)) <= 0)
			continue;

		const struct verbs_shadow *by_number =
			verbs_shadow_by_key(key_of_qp(real->context, wc->qp_num));

		if (by_number && !wc->status && !(wc->opcode & IBV_WC_RECV))
			((struct verbs_shadow *)by_number->object)->qp.reaped++;
	}
	lock_release(&lock);
	return found ? found : MIN(result, 0);
}

void misbehave_forget_qp(const struct verbs_shadow *qp)
{
	if (!misbehaving)
		return;
	lock_take(&lock);
	list_each_safe(stand_in, &stand_ins, struct stand_in, link)
		if (stand_in->qp == qp)
			discard(stand_in);
	list_each_safe(forged, &forged_entries, struct forged_entry, link) {
		if (forged->qp == qp) {
			list_unlink(&forged->link);
			free(forged);
		}
	}
	lock_release(&lock);
}
