/*
 * The rows of the table of calls for librdmacm, and its constants as they stand on a tape.
 *
 * librdmacm calls libibverbs, and those calls are recorded too. A call that makes some has two
 * records, one on each side of them; see `enum cm_stage`.
 */
#pragma once

/* clang-format off */
#define N_(field) USE(cm, field)

#define ON_ID (N_(object) | N_(stage))
#define BETWEEN (N_(src) | N_(dst))
#define OFFERS \
	(N_(responder_resources) | N_(initiator_depth) | N_(retry_count) | N_(rnr_retry_count) | \
	 N_(private_data_len))
#define CONNECTS (ON_ID | BETWEEN | OFFERS | N_(device) | N_(qp) | N_(has_param))
#define TELLS \
	(N_(object) | N_(event) | N_(id) | N_(listener) | N_(status) | BETWEEN | OFFERS | N_(port_space))

#define CM_CALLS(X, V) \
	X(CM_CREATE_CHANNEL, rdma_create_event_channel, OPEN, cm, ON_ID, 0) \
	X(CM_DESTROY_CHANNEL, rdma_destroy_event_channel, CLOSE, cm, ON_ID, 0) \
	X(CM_GETADDRINFO, rdma_getaddrinfo, QUERY, cm, \
	  N_(stage) | N_(node) | N_(service) | N_(status) | N_(passive), 0) \
	X(CM_CREATE_ID, rdma_create_id, OPEN, cm, ON_ID | N_(channel) | N_(port_space), 0) \
	X(CM_CREATE_EP, rdma_create_ep, OPEN, cm, ON_ID | BETWEEN | N_(port_space) | N_(passive), 0) \
	X(CM_DESTROY_ID, rdma_destroy_id, CLOSE, cm, ON_ID, 0) \
	X(CM_DESTROY_EP, rdma_destroy_ep, CLOSE, cm, ON_ID, 0) \
	X(CM_MIGRATE_ID, rdma_migrate_id, CONNECTION, cm, ON_ID | N_(channel), 0) \
	X(CM_SET_OPTION, rdma_set_option, CONNECTION, cm, ON_ID | N_(level) | N_(option), 0) \
	X(CM_BIND_ADDR, rdma_bind_addr, CONNECTION, cm, ON_ID | N_(src), 0) \
	X(CM_RESOLVE_ADDR, rdma_resolve_addr, CONNECTION, cm, ON_ID | BETWEEN | N_(timeout), 0) \
	X(CM_RESOLVE_ROUTE, rdma_resolve_route, CONNECTION, cm, ON_ID | BETWEEN | N_(timeout), 0) \
	X(CM_CREATE_QP, rdma_create_qp, CONNECTION, cm, ON_ID | N_(device) | N_(pd_device) | N_(qp), 0) \
	X(CM_CREATE_QP_EX, rdma_create_qp_ex, CONNECTION, cm, \
	  ON_ID | N_(device) | N_(pd_device) | N_(qp), 0) \
	X(CM_LISTEN, rdma_listen, CONNECTION, cm, ON_ID | N_(src) | N_(backlog), 0) \
	X(CM_CONNECT, rdma_connect, CONNECTION, cm, CONNECTS, 0) \
	X(CM_ACCEPT, rdma_accept, CONNECTION, cm, CONNECTS, 0) \
	X(CM_ESTABLISH, rdma_establish, CONNECTION, cm, ON_ID, 0) \
	X(CM_REJECT, rdma_reject, CONNECTION, cm, ON_ID | N_(private_data_len), 0) \
	X(CM_REJECT_ECE, rdma_reject_ece, CONNECTION, cm, ON_ID | N_(private_data_len), 0) \
	X(CM_DISCONNECT, rdma_disconnect, CONNECTION, cm, ON_ID, 0) \
	X(CM_GET_REQUEST, rdma_get_request, POLL, cm, ON_ID, BLOCKS_ | TRAIT_ALWAYS_WAITS) \
	X(CM_GET_EVENT, rdma_get_cm_event, POLL, cm, ON_ID, BLOCKS_ | TRAIT_ALWAYS_WAITS) \
	X(CM_EVENT, cm_event, EVENT, cm, TELLS, NOT_A_CALL) \
	X(CM_ACK_EVENT, rdma_ack_cm_event, CONNECTION, cm, ON_ID | N_(event), 0)

/* name, value */
#define CM_EVENTS(X) \
	X(CM_EVENT_ADDR_RESOLVED, 0) X(CM_EVENT_ADDR_ERROR, 1) X(CM_EVENT_ROUTE_RESOLVED, 2) \
	X(CM_EVENT_ROUTE_ERROR, 3) X(CM_EVENT_CONNECT_REQUEST, 4) X(CM_EVENT_CONNECT_RESPONSE, 5) \
	X(CM_EVENT_CONNECT_ERROR, 6) X(CM_EVENT_UNREACHABLE, 7) X(CM_EVENT_REJECTED, 8) \
	X(CM_EVENT_ESTABLISHED, 9) X(CM_EVENT_DISCONNECTED, 10) X(CM_EVENT_DEVICE_REMOVAL, 11) \
	X(CM_EVENT_MULTICAST_JOIN, 12) X(CM_EVENT_MULTICAST_ERROR, 13) X(CM_EVENT_ADDR_CHANGE, 14) \
	X(CM_EVENT_TIMEWAIT_EXIT, 15)
#define CM_PORT_SPACES(X) X(PS_IPOIB, 0x2) X(PS_TCP, 0x106) X(PS_UDP, 0x111) X(PS_IB, 0x13f)

enum {
#define X(name, value) CM_##name = (value),
	CM_PORT_SPACES(X)
#undef X
#define X(name, value) name = (value),
	CM_EVENTS(X)
#undef X
};
/* clang-format on */

/* Only a whole or a resumed record has the call's result. */
enum cm_stage { CM_WHOLE, CM_BEGUN, CM_RESUMED };
