/* Completion queues, their channels, and shared receive queues. */
#include "interpose/verbs/slots.h"
#include "runtime/poll.h"
#include "runtime/system.h"

WRAP("1.0", struct ibv_comp_channel *, ibv_create_comp_channel, struct ibv_context *context)
{
	struct call_in_progress call;

	call_creating(&call, CALLER, CALL_IBV_CREATE_CHANNEL, context);

	struct ibv_comp_channel *channel = REAL(ibv_create_comp_channel)(context);

	call_created(&call, channel);
	call_leave(&call);
	return channel;
}

WRAP_DESTROY("1.0", ibv_destroy_comp_channel, IBV_DESTROY_CHANNEL, struct ibv_comp_channel)

static void begin_cq(struct call_in_progress *call, struct caller caller, enum call id,
		     struct ibv_context *context, struct ibv_cq_init_attr_ex asked)
{
	struct open_record *record = call_creating(call, caller, id, context);

	record->size = asked.cqe;
	record->wait_set = verbs_shadow_id(asked.channel);
	record->fields = asked.wc_flags;
	record->comp_vector = asked.comp_vector;
}

static void end_cq(struct call_in_progress *call, struct ibv_cq *cq)
{
	struct open_record *record = (struct open_record *)call->record;
	struct verbs_shadow *shadow = call_created(call, cq);

	if (shadow) {
		record->size = (uint64_t)cq->cqe;
		shadow->cq.fields = record->fields;
		shadow->cq.poll = device_of(cq->context)->ops.poll_cq;
		if (record->head.call == CALL_IBV_CREATE_CQ_EX)
			completions_patch(shadow);
	}
	call_leave(call);
}

WRAP("1.1", struct ibv_cq *, ibv_create_cq, struct ibv_context *context, int size, void *cq_context,
     struct ibv_comp_channel *channel, int vector)
{
	struct call_in_progress call;

	begin_cq(&call, CALLER, CALL_IBV_CREATE_CQ, context,
		 (struct ibv_cq_init_attr_ex){.cqe = (uint32_t)size,
					      .channel = channel,
					      .comp_vector = (uint32_t)vector,
					      .wc_flags = VERBS_STANDARD_FIELDS});

	struct ibv_cq *cq = REAL(ibv_create_cq)(context, size, cq_context, channel, vector);

	end_cq(&call, cq);
	return cq;
}

struct ibv_cq_ex *slot_create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	struct call_in_progress call;

	begin_cq(&call, CALLER, CALL_IBV_CREATE_CQ_EX, context,
		 (struct ibv_cq_init_attr_ex){.cqe = attr->cqe,
					      .channel = attr->channel,
					      .comp_vector = attr->comp_vector,
					      .wc_flags = attr->wc_flags});

	struct ibv_cq_ex *cq = device_of(context)->extended.create_cq_ex(context, attr);

	end_cq(&call, ibv_cq_ex_to_cq(cq));
	return cq;
}

WRAP("1.1", int, ibv_resize_cq, struct ibv_cq *cq, int size)
{
	struct call_in_progress call;
	struct control_record *record = call_on_object(&call, CALLER, CALL_IBV_RESIZE_CQ, cq);

	call_publish(&call);

	int result = REAL(ibv_resize_cq)(cq, size);

	record->value = (uint64_t)(result ? size : cq->cqe);
	return call_end_with(&call, result);
}

WRAP_DESTROY("1.1", ibv_destroy_cq, IBV_DESTROY_CQ, struct ibv_cq)

int slot_req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	struct call_in_progress call;
	struct control_record *record = call_on_object(&call, CALLER, CALL_IBV_REQ_NOTIFY_CQ, cq);

	record->value = (uint64_t)solicited_only;
	call_publish(&call);
	return call_end_with(&call, device_of(cq->context)->ops.req_notify_cq(cq, solicited_only));
}

WRAP("1.1", int, ibv_get_cq_event, struct ibv_comp_channel *channel, struct ibv_cq **cq,
     void **cq_context)
{
	uint32_t id = verbs_shadow_id(channel);

	if (!id)
		return REAL(ibv_get_cq_event)(channel, cq, cq_context);

	struct blocking_call call = blocking_begin(CALLER, CALL_IBV_GET_CQ_EVENT, id, 0, 0, 0);
	int result = REAL(ibv_get_cq_event)(channel, cq, cq_context);
	struct verbs_shadow *woken = result ? NULL : verbs_shadow_of(*cq);

	if (woken)
		woken->events++;
	if (call.thread && woken)
		call.record->value = woken->id;
	blocking_end(&call, result ? -errno : 0);
	return result;
}

static void begin_srq(struct call_in_progress *call, struct caller caller, enum call id,
		      struct ibv_pd *pd)
{
	struct open_record *record = call_on_pd(call, caller, id, pd);

	record->parent = verbs_shadow_id(pd);
	call_publish(call);
}

static struct verbs_shadow *srq_created(struct call_in_progress *call, struct ibv_srq *srq,
					const struct ibv_srq_attr *granted)
{
	struct open_record *record = (struct open_record *)call->record;

	record->size = granted->max_wr;
	record->max_sge = granted->max_sge;
	return call_created(call, srq);
}

WRAP("1.1", struct ibv_srq *, ibv_create_srq, struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	struct call_in_progress call;

	begin_srq(&call, CALLER, CALL_IBV_CREATE_SRQ, pd);
	struct ibv_srq *srq = REAL(ibv_create_srq)(pd, attr);

	srq_created(&call, srq, &attr->attr);
	call_leave(&call);
	return srq;
}

/* Senders name it by its number, and its completions name a QP that may be another process's. */
static bool follow_xrc(struct open_record *record, struct verbs_shadow *srq,
		       struct verbs_shadow *cq)
{
	PRESERVE_CALLER_STATE;
	uint32_t number;

	if (!cq || ibv_get_srq_num(srq->object, &number))
		return false;
	for (size_t i = 0; i < MAX_XRC_QUEUES; i++) {
		if (!atomic_compare_exchange_strong(&cq->cq.xrc_queues[i],
						    &(struct verbs_shadow *){NULL}, srq))
			continue;
		srq->place_in_cq = &cq->cq.xrc_queues[i];
		record->srqn = number;
		record->cq = cq->id;
		return true;
	}
	return false;
}

struct ibv_srq *slot_create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr)
{
	enum ibv_srq_type type =
		attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE ? attr->srq_type : IBV_SRQT_BASIC;
	struct thread *thread = type == IBV_SRQT_XRC ? verbs_enter(CALLER, context) : NULL;
	struct call_in_progress call;

	/* It can be reached through any of them. */
	if (thread) {
		device_record_ports(thread, context);
		thread_leave(thread);
	}
	begin_srq(&call, CALLER, CALL_IBV_CREATE_SRQ_EX,
		  attr->comp_mask & IBV_SRQ_INIT_ATTR_PD ? attr->pd : NULL);

	struct ibv_srq *srq = device_of(context)->extended.create_srq_ex(context, attr);
	struct verbs_shadow *shadow = srq_created(&call, srq, &attr->attr);

	if (shadow && type != IBV_SRQT_BASIC &&
	    !(type == IBV_SRQT_XRC &&
	      follow_xrc((struct open_record *)call.record, shadow, verbs_shadow_of(attr->cq))))
		record_bypass(call.thread, "an SRQ that fabtape cannot follow", shadow->id);
	call_leave(&call);
	return srq;
}

WRAP("1.1", int, ibv_modify_srq, struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask)
{
	struct call_in_progress call;
	struct control_record *record = call_on_object(&call, CALLER, CALL_IBV_MODIFY_SRQ, srq);

	record->value = mask & IBV_SRQ_MAX_WR ? attr->max_wr : 0;
	record->limit = mask & IBV_SRQ_LIMIT ? attr->srq_limit : 0;
	call_publish(&call);
	return call_end_with(&call, REAL(ibv_modify_srq)(srq, attr, mask));
}

WRAP("1.1", int, ibv_destroy_srq, struct ibv_srq *srq)
{
	struct verbs_shadow *shadow = verbs_shadow_of(srq);
	struct call_in_progress call;

	describe_events(call_on_object(&call, CALLER, CALL_IBV_DESTROY_SRQ, srq), shadow);
	call_publish(&call);

	int result = REAL(ibv_destroy_srq)(srq);

	if (!result && shadow && shadow->place_in_cq)
		*shadow->place_in_cq = NULL;
	if (!result)
		verbs_shadow_destroy(shadow);
	return call_end_with(&call, result);
}
