/* Event channels and their events. */
#include "interpose/verbs/cm/call.h"

#define X(name, value) _Static_assert((int)RDMA_##name == (value), #name);
CM_EVENTS(X)
CM_PORT_SPACES(X)
#undef X

WRAP_CM("1.0", struct rdma_event_channel *, rdma_create_event_channel, void)
{
	struct cm_call call;

	cm_call_first(&call, CALLER, CALL_CM_CREATE_CHANNEL);
	cm_call_begin(&call);

	struct rdma_event_channel *channel = REAL(rdma_create_event_channel)();

	if (cm_call_returned(&call) && channel)
		call.record->object = cm_adopt(channel);
	cm_call_end(&call, !channel, NULL);
	return channel;
}

WRAP_CM("1.0", void, rdma_destroy_event_channel, struct rdma_event_channel *channel)
{
	struct cm_call call;

	cm_call_on(&call, CALLER, CALL_CM_DESTROY_CHANNEL, channel);
	verbs_shadow_destroy(verbs_shadow_of(channel));
	cm_call_begin(&call);
	REAL(rdma_destroy_event_channel)(channel);
	cm_call_finish(&call, 0);
}

/* The id cannot go away before the event is acknowledged. */
void cm_record_event(struct thread *thread, uint64_t channel, uint64_t site,
		     const struct rdma_cm_event *event)
{
	bool is_request = event->event == RDMA_CM_EVENT_CONNECT_REQUEST;
	uint32_t id = is_request ? cm_adopt(event->id) : verbs_shadow_id(event->id);
	struct cm_record *record =
		thread_start_record(thread, CALL_CM_EVENT, (size_t)2 * ADDRESS_ROOM);

	record->head.site = site;
	record->object = channel;
	record->event = event->event;
	record->status = (uint64_t)(int64_t)event->status;
	record->id = id;
	record->listener = is_request ? verbs_shadow_id(event->listen_id) : 0;
	if (id) {
		record->port_space = event->id->ps;
		cm_describe_ends(record, event->id);
	}
	/* The parameters of a datagram service have another layout. */
	if (id && event->id->qp_type != IBV_QPT_UD && event->event <= RDMA_CM_EVENT_DISCONNECTED)
		cm_describe_param(record, &event->param.conn);
	thread_commit(thread, &record->head);
}

WRAP_CM("1.0", int, rdma_get_cm_event, struct rdma_event_channel *channel,
	struct rdma_cm_event **event)
{
	struct cm_call call;

	cm_call_on(&call, CALLER, CALL_CM_GET_EVENT, channel);
	cm_call_begin(&call);

	int result = REAL(rdma_get_cm_event)(channel, event);

	return cm_call_end(&call, result, cm_call_returned(&call) && !result ? *event : NULL);
}

WRAP_CM("1.0", int, rdma_get_request, struct rdma_cm_id *listener, struct rdma_cm_id **id)
{
	struct cm_call call;

	cm_call_on_id(&call, CALLER, CALL_CM_GET_REQUEST, listener);
	cm_call_begin(&call);

	int result = REAL(rdma_get_request)(listener, id);

	if (result)
		return cm_call_finish(&call, result);
	return cm_call_end(&call, 0, cm_call_returned(&call) ? (*id)->event : NULL);
}

/* A request counts against its listener, and its own id may be gone by now. */
WRAP_CM("1.0", int, rdma_ack_cm_event, struct rdma_cm_event *event)
{
	const struct rdma_cm_id *id = !event ? NULL
				      : event->event == RDMA_CM_EVENT_CONNECT_REQUEST
					      ? event->listen_id
					      : event->id;
	struct cm_call call;

	if (cm_call_on(&call, CALLER, CALL_CM_ACK_EVENT, id) && event)
		call.record->event = event->event;
	cm_call_begin(&call);
	return cm_call_finish(&call, REAL(rdma_ack_cm_event)(event));
}
