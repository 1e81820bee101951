/* Listening, connecting, answering and disconnecting. */
#include "interpose/verbs/cm/call.h"

/* Without a port of its own it gets one here, so the address is read afterwards. */
WRAP_CM("1.0", int, rdma_listen, struct rdma_cm_id *id, int backlog)
{
	struct cm_call call;

	if (cm_call_on(&call, CALLER, CALL_CM_LISTEN, id))
		call.record->backlog = (uint64_t)backlog;
	cm_call_begin(&call);

	int result = REAL(rdma_listen)(id, backlog);

	if (cm_call_returned(&call))
		call.record->src = cm_attach_address(call.record, rdma_get_local_addr(id));
	return cm_call_end(&call, result, NULL);
}

static void begin_connection(struct cm_call *call, struct caller caller, enum call id,
			     struct rdma_cm_id *cm_id, const struct rdma_conn_param *param)
{
	struct cm_record *record = cm_call_on_id(call, caller, id, cm_id);

	if (record) {
		cm_describe_ends(record, cm_id);
		record->device = verbs_shadow_id(cm_id->verbs);
		record->qp = verbs_shadow_id(cm_id->qp);
		record->has_param = param != NULL;
	}
	if (record && param)
		cm_describe_param(record, param);
	cm_call_begin(call);
}

WRAP_CM("1.0", int, rdma_connect, struct rdma_cm_id *id, struct rdma_conn_param *param)
{
	struct cm_call call;

	begin_connection(&call, CALLER, CALL_CM_CONNECT, id, param);
	return cm_call_finish(&call, REAL(rdma_connect)(id, param));
}

WRAP_CM("1.0", int, rdma_accept, struct rdma_cm_id *id, struct rdma_conn_param *param)
{
	struct cm_call call;

	begin_connection(&call, CALLER, CALL_CM_ACCEPT, id, param);
	return cm_call_finish(&call, REAL(rdma_accept)(id, param));
}

WRAP_CM("1.2", int, rdma_establish, struct rdma_cm_id *id)
{
	struct cm_call call;

	cm_call_on(&call, CALLER, CALL_CM_ESTABLISH, id);
	cm_call_begin(&call);
	return cm_call_finish(&call, REAL(rdma_establish)(id));
}

#define WRAP_REJECT(version, name, call_id) \
	WRAP_CM(version, int, name, struct rdma_cm_id *id, const void *data, uint8_t size) \
	{ \
		struct cm_call call; \
		if (cm_call_on(&call, CALLER, call_id, id)) \
			call.record->private_data_len = size; \
		cm_call_begin(&call); \
		return cm_call_finish(&call, REAL(name)(id, data, size)); \
	}

WRAP_REJECT("1.0", rdma_reject, CALL_CM_REJECT)
WRAP_REJECT("1.3", rdma_reject_ece, CALL_CM_REJECT_ECE)

WRAP_CM("1.0", int, rdma_disconnect, struct rdma_cm_id *id)
{
	struct cm_call call;

	cm_call_on_id(&call, CALLER, CALL_CM_DISCONNECT, id);
	cm_call_begin(&call);
	return cm_call_finish(&call, REAL(rdma_disconnect)(id));
}
