/* Making and destroying ids, and giving them addresses and QPs. */
#include "interpose/verbs/cm/call.h"

#include <netdb.h>

static uint64_t attach_word(struct cm_record *record, const char *text)
{
	return record_attach(&record->head, text, text ? strnlen(text, NAME_MAX_SIZE) : 0);
}

/* It fails with -1 and errno, or with a code of getaddrinfo. */
WRAP_CM("1.0", int, rdma_getaddrinfo, const char *node, const char *service,
	const struct rdma_addrinfo *hints, struct rdma_addrinfo **found)
{
	struct cm_call call;
	struct cm_record *record = cm_call_first(&call, CALLER, CALL_CM_GETADDRINFO);

	if (record) {
		record->node = attach_word(record, node);
		record->service = attach_word(record, service);
		record->passive = hints && hints->ai_flags & RAI_PASSIVE;
	}
	cm_call_begin(&call);

	int result = REAL(rdma_getaddrinfo)(node, service, hints, found), error = errno;

	if (record && result && result != -1 && result != EAI_SYSTEM) {
		record->status = (uint64_t)(int64_t)result;
		errno = ENODATA;
	}
	cm_call_finish(&call, result);
	errno = error;
	return result;
}

WRAP_CM("1.0", int, rdma_create_id, struct rdma_event_channel *channel, struct rdma_cm_id **id,
	void *context, enum rdma_port_space port_space)
{
	struct cm_call call;
	struct cm_record *record = channel ? cm_call_on(&call, CALLER, CALL_CM_CREATE_ID, channel)
					   : cm_call_first(&call, CALLER, CALL_CM_CREATE_ID);

	if (record) {
		record->channel = record->object;
		record->object = 0;
		record->port_space = port_space;
	}
	cm_call_begin(&call);

	int result = REAL(rdma_create_id)(channel, id, context, port_space);

	if (cm_call_returned(&call) && !result)
		call.record->object = cm_adopt(*id);
	return cm_call_end(&call, result, NULL);
}

WRAP_CM("1.0", int, rdma_create_ep, struct rdma_cm_id **id, struct rdma_addrinfo *info,
	struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct cm_call call;
	struct cm_record *record = cm_call_first(&call, CALLER, CALL_CM_CREATE_EP);

	if (record && info) {
		record->port_space = (uint64_t)info->ai_port_space;
		record->passive = (info->ai_flags & RAI_PASSIVE) != 0;
		record->src = info->ai_src_len ? cm_attach_address(record, info->ai_src_addr) : 0;
		record->dst = info->ai_dst_len && !record->passive
				      ? cm_attach_address(record, info->ai_dst_addr)
				      : 0;
	}
	cm_call_begin(&call);

	int result = REAL(rdma_create_ep)(id, info, pd, attr);

	if (cm_call_returned(&call) && !result)
		call.record->object = cm_adopt(*id);
	return cm_call_end(&call, result, NULL);
}

/* The shadow is taken first, since another thread may get the same address at once. */
WRAP_CM("1.0", int, rdma_destroy_id, struct rdma_cm_id *id)
{
	struct cm_call call;
	struct verbs_shadow *shadow =
		cm_call_on(&call, CALLER, CALL_CM_DESTROY_ID, id) ? verbs_shadow_of(id) : NULL;

	cm_call_begin(&call);

	int result = REAL(rdma_destroy_id)(id);

	if (!result)
		verbs_shadow_destroy(shadow);
	return cm_call_finish(&call, result);
}

WRAP_CM("1.0", void, rdma_destroy_ep, struct rdma_cm_id *id)
{
	struct cm_call call;
	struct verbs_shadow *shadow =
		cm_call_on(&call, CALLER, CALL_CM_DESTROY_EP, id) ? verbs_shadow_of(id) : NULL;

	cm_call_begin(&call);
	REAL(rdma_destroy_ep)(id);
	verbs_shadow_destroy(shadow);
	cm_call_finish(&call, 0);
}

WRAP_CM("1.0", int, rdma_migrate_id, struct rdma_cm_id *id, struct rdma_event_channel *channel)
{
	struct cm_call call;

	if (cm_call_on(&call, CALLER, CALL_CM_MIGRATE_ID, id))
		call.record->channel = verbs_shadow_id(channel);
	cm_call_begin(&call);
	return cm_call_finish(&call, REAL(rdma_migrate_id)(id, channel));
}

WRAP_CM("1.0", int, rdma_set_option, struct rdma_cm_id *id, int level, int option, void *value,
	size_t size)
{
	struct cm_call call;

	if (cm_call_on(&call, CALLER, CALL_CM_SET_OPTION, id)) {
		call.record->level = (uint64_t)level;
		call.record->option = (uint64_t)option;
	}
	cm_call_begin(&call);
	return cm_call_finish(&call, REAL(rdma_set_option)(id, level, option, value, size));
}

WRAP_CM("1.0", int, rdma_bind_addr, struct rdma_cm_id *id, struct sockaddr *address)
{
	struct cm_call call;

	if (cm_call_on(&call, CALLER, CALL_CM_BIND_ADDR, id))
		call.record->src = cm_attach_address(call.record, address);
	cm_call_begin(&call);
	return cm_call_finish(&call, REAL(rdma_bind_addr)(id, address));
}

WRAP_CM("1.0", int, rdma_resolve_addr, struct rdma_cm_id *id, struct sockaddr *source,
	struct sockaddr *destination, int timeout)
{
	struct cm_call call;
	struct cm_record *record = cm_call_on_id(&call, CALLER, CALL_CM_RESOLVE_ADDR, id);

	if (record) {
		record->src = cm_attach_address(record, source);
		record->dst = cm_attach_address(record, destination);
		record->timeout = (uint64_t)timeout;
	}
	cm_call_begin(&call);
	return cm_call_finish(&call, REAL(rdma_resolve_addr)(id, source, destination, timeout));
}

WRAP_CM("1.0", int, rdma_resolve_route, struct rdma_cm_id *id, int timeout)
{
	struct cm_call call;

	if (cm_call_on_id(&call, CALLER, CALL_CM_RESOLVE_ROUTE, id)) {
		cm_describe_ends(call.record, id);
		call.record->timeout = (uint64_t)timeout;
	}
	cm_call_begin(&call);
	return cm_call_finish(&call, REAL(rdma_resolve_route)(id, timeout));
}

static void begin_qp(struct cm_call *call, struct caller caller, enum call id,
		     const struct rdma_cm_id *cm_id, const struct ibv_pd *pd)
{
	if (cm_call_on(call, caller, id, cm_id)) {
		call->record->device = verbs_shadow_id(cm_id->verbs);
		call->record->pd_device = pd ? verbs_shadow_id(pd->context) : 0;
		call->record->qp = verbs_shadow_id(cm_id->qp);
	}
	cm_call_begin(call);
}

static int end_qp(struct cm_call *call, const struct rdma_cm_id *id, int result)
{
	if (cm_call_returned(call) && !result)
		call->record->qp = verbs_shadow_id(id->qp);
	return cm_call_end(call, result, NULL);
}

WRAP_CM("1.0", int, rdma_create_qp, struct rdma_cm_id *id, struct ibv_pd *pd,
	struct ibv_qp_init_attr *attr)
{
	struct cm_call call;

	begin_qp(&call, CALLER, CALL_CM_CREATE_QP, id, pd);
	return end_qp(&call, id, REAL(rdma_create_qp)(id, pd, attr));
}

WRAP_CM("1.0", int, rdma_create_qp_ex, struct rdma_cm_id *id, struct ibv_qp_init_attr_ex *attr)
{
	struct cm_call call;

	begin_qp(&call, CALLER, CALL_CM_CREATE_QP_EX, id,
		 attr && attr->comp_mask & IBV_QP_INIT_ATTR_PD ? attr->pd : NULL);
	return end_qp(&call, id, REAL(rdma_create_qp_ex)(id, attr));
}
