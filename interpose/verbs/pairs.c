/* Queue pairs and address handles. */
#include "interpose/verbs/misbehave.h"
#include "interpose/verbs/readback.h"
#include "interpose/verbs/slots.h"

#include <sys/param.h>

/* The builders up to IBV_QP_EX_WITH_TSO, and the atomic write. */
#define KNOWN_SEND_OPS (2 * IBV_QP_EX_WITH_TSO - 1 + IBV_QP_EX_WITH_ATOMIC_WRITE)

/* Both structures start alike, as libibverbs itself assumes. */
static void describe(struct pair_record *record, const struct ibv_qp_init_attr *attr)
{
	record->type = attr->qp_type;
	record->send_cq = verbs_shadow_id(attr->send_cq);
	record->recv_cq = verbs_shadow_id(attr->recv_cq);
	record->srq = verbs_shadow_id(attr->srq);
	record->sq_sig_all = attr->sq_sig_all != 0;
	record->max_send_wr = attr->cap.max_send_wr;
	record->max_recv_wr = attr->cap.max_recv_wr;
	record->max_send_sge = attr->cap.max_send_sge;
	record->max_recv_sge = attr->cap.max_recv_sge;
	record->max_inline_data = attr->cap.max_inline_data;
}

/* The receiving QP of XRC has no PD, and so its device is its parent. */
static struct pair_record *begin(struct call_in_progress *call, struct caller caller, enum call id,
				 struct ibv_context *context, struct ibv_pd *pd,
				 const struct ibv_qp_init_attr *attr)
{
	struct pair_record *record =
		pd ? call_on_pd(call, caller, id, pd) : call_on_device(call, caller, id, context);

	record->parent = pd ? verbs_shadow_id(pd) : verbs_shadow_id(context);
	describe(record, attr);
	call_publish(call);
	return record;
}

static void attach(struct verbs_shadow *cq, struct verbs_shadow *qp)
{
	bool datagrams = ((struct ibv_qp *)qp->object)->qp_type == IBV_QPT_UD;

	if (!cq || cq->cq.sole_qp == qp)
		return;
	cq->cq.sole_qp = cq->cq.qp_count++ ? NULL : qp;
	cq->cq.has_datagrams |= datagrams;
	cq->cq.has_connections |= !datagrams;
}

/* Is the QP that `create` makes. Sets `slots` if that has room for reading back. */
#define CREATE(call, context, attr, slots, create) \
	({ \
		struct ibv_qp *made = NULL; \
		if ((call).thread && readback_suits(context, attr)) { \
			struct ibv_qp_init_attr asked = *(attr); \
			(attr)->cap.max_send_wr *= 2; \
			(attr)->sq_sig_all = 0; \
			made = (create); \
			(slots) = made ? (attr)->cap.max_send_wr : 0; \
			(attr)->cap = made ? (attr)->cap : asked.cap; \
			(attr)->cap.max_send_wr /= made ? 2 : 1; \
			(attr)->sq_sig_all = asked.sq_sig_all; \
		} \
		made ? made : (create); \
	})

static const char *why_unseen(const struct ibv_qp *qp, const struct ibv_qp_init_attr *attr,
			      uint64_t send_ops)
{
	if (send_ops & ~(uint64_t)KNOWN_SEND_OPS)
		return "a QP with builders that fabtape does not know";
	if (qp->qp_type == IBV_QPT_XRC_RECV)
		return NULL;
	if (qp->qp_type > IBV_QPT_UD && qp->qp_type != IBV_QPT_XRC_SEND)
		return "a QP that is not RC, UC, UD or XRC";
	return !verbs_shadow_of(attr->send_cq) || (attr->recv_cq && !verbs_shadow_of(attr->recv_cq))
		       ? "a QP on a CQ that was made by a driver's own call"
		       : NULL;
}

static struct ibv_qp *end(struct call_in_progress *call, struct ibv_qp *qp,
			  const struct ibv_qp_init_attr *granted, uint32_t slots)
{
	struct pair_record *record = (struct pair_record *)call->record;
	struct verbs_shadow *shadow = call_created(call, qp);

	if (shadow) {
		uint64_t send_ops = record->send_ops;

		describe(record, granted);
		record->qpn = qp->qp_num;
		shadow->qp = (struct qp_shadow){verbs_shadow_of(granted->send_cq),
						verbs_shadow_of(granted->recv_cq),
						verbs_shadow_of(granted->srq),
						(uint32_t)record->parent,
						send_ops,
						.signals_all = granted->sq_sig_all};
		attach(shadow->qp.send_cq, shadow);
		attach(shadow->qp.recv_cq, shadow);
		verbs_shadow_create(key_of_qp(qp->context, qp->qp_num), shadow, shadow->id);
		if (slots)
			readback_start(shadow, slots);
		if (send_ops)
			builders_patch(shadow, (struct ibv_qp_ex *)qp);
		if (why_unseen(qp, granted, send_ops))
			record_bypass(call->thread, why_unseen(qp, granted, send_ops), shadow->id);
	}
	call_leave(call);
	return qp;
}

WRAP("1.1", struct ibv_qp *, ibv_create_qp, struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct call_in_progress call;
	uint32_t slots = 0;

	begin(&call, CALLER, CALL_IBV_CREATE_QP, pd->context, pd, attr);

	struct ibv_qp *qp = CREATE(call, pd->context, attr, slots, REAL(ibv_create_qp)(pd, attr));

	return end(&call, qp, attr, slots);
}

struct ibv_qp *slot_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_qp_init_attr *start = (struct ibv_qp_init_attr *)attr;
	struct call_in_progress call;
	struct pair_record *record =
		begin(&call, CALLER, CALL_IBV_CREATE_QP_EX, context,
		      attr->comp_mask & IBV_QP_INIT_ATTR_PD ? attr->pd : NULL, start);
	uint32_t slots = 0;

	if (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
		record->send_ops = attr->send_ops_flags;

	struct ibv_qp *qp = CREATE(call, context, start, slots,
				   device_of(context)->extended.create_qp_ex(context, attr));

	return end(&call, qp, start, slots);
}

WRAP("1.1", int, ibv_query_qp, struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
     struct ibv_qp_init_attr *made_with)
{
	const struct verbs_shadow *shadow = verbs_shadow_of(qp);
	int result = REAL(ibv_query_qp)(qp, attr, mask, made_with);

	if (!result && shadow && shadow->qp.readback) {
		attr->cap.max_send_wr /= 2;
		made_with->cap.max_send_wr /= 2;
		made_with->sq_sig_all = shadow->qp.signals_all;
	}
	return result;
}

static void describe_route(struct path_record *record, struct ibv_context *context,
			   const struct ibv_ah_attr *route)
{
	union ibv_gid own;

	record->port = route->port_num;
	record->dlid = route->dlid;
	record->sl = route->sl;
	record->is_global = route->is_global;
	if (!route->is_global)
		return;
	record->dgid = record_attach(&record->head, &route->grh.dgid, sizeof(own));
	record->sgid_index = route->grh.sgid_index;
	record->hop_limit = route->grh.hop_limit;
	record->traffic_class = route->grh.traffic_class;
	if (device_read_gid(context, route->port_num, route->grh.sgid_index, &own))
		record->sgid = record_attach(&record->head, &own, sizeof(own));
}

static void forget_operations(struct verbs_shadow *qp)
{
	misbehave_forget_qp(qp);
	readback_reset(qp);
	pending_queue_clear(&qp->qp.reads);
	pending_queue_clear(&qp->qp.sources);
	pending_queue_clear(&qp->qp.receives);
	if (qp->qp.send_cq)
		pending_table_drop_owner(&qp->qp.send_cq->pending, qp->id);
	if (qp->qp.recv_cq)
		pending_table_drop_owner(&qp->qp.recv_cq->pending, qp->id);
}

/* Whoever made it did not go through libibverbs' own calls. */
static void note_unknown_qp(struct caller caller, const struct ibv_qp *qp)
{
	struct thread *thread = verbs_shadow_of(qp->pd) ? verbs_enter(caller, qp->pd) : NULL;

	if (thread) {
		record_bypass(thread, "a QP that was made by a driver's own call", 0);
		thread_leave(thread);
	}
}

static void record_port(struct caller caller, const void *object, struct ibv_context *context,
			uint8_t port)
{
	struct thread *thread = verbs_enter(caller, object);

	if (thread) {
		device_record_port(thread, context, port);
		thread_leave(thread);
	}
}

static struct ibv_qp_attr fit_for_reads(struct ibv_qp_attr attr)
{
	attr.qp_access_flags = (unsigned)readback_rights((int)attr.qp_access_flags);
	attr.max_rd_atomic = MAX(attr.max_rd_atomic, 1);
	attr.max_dest_rd_atomic = MAX(attr.max_dest_rd_atomic, 1);
	return attr;
}

WRAP("1.1", int, ibv_modify_qp, struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	struct verbs_shadow *shadow = verbs_shadow_of(qp);
	struct call_in_progress call;

	if (!shadow)
		note_unknown_qp(CALLER, qp);
	else if (mask & IBV_QP_PORT)
		record_port(CALLER, qp, qp->context, attr->port_num);

	struct path_record *record = call_on_object(&call, CALLER, CALL_IBV_MODIFY_QP, qp);

	record->mask = (unsigned)mask;
	if (call.thread && mask & IBV_QP_AV)
		describe_route(record, qp->context, &attr->ah_attr);
#define X(field, member, bit) record->field = mask & IBV_QP_##bit ? attr->member : record->field;
	QP_SETTINGS(X)
#undef X
	if (shadow && mask & IBV_QP_PORT)
		shadow->qp.port = attr->port_num;
	if (call.thread && shadow && mask & IBV_QP_PKEY_INDEX)
		record->pkey = device_read_pkey(qp->context, shadow->qp.port, attr->pkey_index);
	call_publish(&call);

	struct ibv_qp_attr fit;

	if (shadow && recorder.options.readback && qp->qp_type == IBV_QPT_RC) {
		fit = fit_for_reads(*attr);
		attr = &fit;
	}

	int result = REAL(ibv_modify_qp)(qp, attr, mask);

	if (shadow && !result && mask & IBV_QP_STATE && attr->qp_state == IBV_QPS_RESET)
		forget_operations(shadow);
	if (shadow && shadow->qp.builder)
		builders_patch(shadow, (struct ibv_qp_ex *)qp);
	return call_end_with(&call, result);
}

/* Its options choose the congestion control and the like. */
WRAP("1.10", int, ibv_set_ece, struct ibv_qp *qp, struct ibv_ece *ece)
{
	struct call_in_progress call;
	struct control_record *record = call_on_object(&call, CALLER, CALL_IBV_SET_ECE, qp);

	record->key = ece->vendor_id;
	record->value = ece->options;
	call_publish(&call);
	return call_end_with(&call, REAL(ibv_set_ece)(qp, ece));
}

static void detach(struct verbs_shadow *cq, const struct verbs_shadow *qp)
{
	if (cq && cq->cq.sole_qp == qp)
		cq->cq.sole_qp = NULL;
}

WRAP("1.1", int, ibv_destroy_qp, struct ibv_qp *qp)
{
	struct verbs_shadow *shadow = verbs_shadow_of(qp);
	struct verbs_shadow *by_number =
		shadow ? verbs_shadow_by_key(key_of_qp(qp->context, qp->qp_num)) : NULL;
	struct call_in_progress call;

	describe_events(call_on_object(&call, CALLER, CALL_IBV_DESTROY_QP, qp), shadow);
	call_publish(&call);

	int result = REAL(ibv_destroy_qp)(qp);

	if (shadow && !result) {
		verbs_shadow_destroy(by_number);
		detach(shadow->qp.send_cq, shadow);
		detach(shadow->qp.recv_cq, shadow);
		forget_operations(shadow);
		builders_free(shadow);
		readback_end(shadow);
		verbs_shadow_destroy(shadow);
	}
	return call_end_with(&call, result);
}

WRAP("1.1", struct ibv_ah *, ibv_create_ah, struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct call_in_progress call;

	if (verbs_shadow_of(pd))
		record_port(CALLER, pd, pd->context, attr->port_num);

	struct path_record *record = call_on_pd(&call, CALLER, CALL_IBV_CREATE_AH, pd);

	record->parent = verbs_shadow_id(pd);
	if (call.thread)
		describe_route(record, pd->context, attr);
	call_publish(&call);

	struct ibv_ah *ah = REAL(ibv_create_ah)(pd, attr);

	call_created(&call, ah);
	call_leave(&call);
	return ah;
}

WRAP_DESTROY("1.1", ibv_destroy_ah, IBV_DESTROY_AH, struct ibv_ah)

WRAP("1.1", int, ibv_attach_mcast, struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	struct call_in_progress call;

	call_on_object(&call, CALLER, CALL_IBV_ATTACH_MCAST, qp);
	call_publish(&call);
	return call_end_with(&call, REAL(ibv_attach_mcast)(qp, gid, lid));
}

WRAP("1.1", int, ibv_detach_mcast, struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	struct call_in_progress call;

	call_on_object(&call, CALLER, CALL_IBV_DETACH_MCAST, qp);
	call_publish(&call);
	return call_end_with(&call, REAL(ibv_detach_mcast)(qp, gid, lid));
}
