/* The calls of librdmacm. One that has two records is made at the first, and judged at the last. */
#include "format/names.h"
#include "replay/verbs/cm/manager.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/param.h>

/* RDMA_MAX_RESP_RES and RDMA_MAX_INIT_DEPTH ask for whatever the device can do. */
enum { ANY_DEPTH = 0xff };

/* The call that this thread is in. */
static _Thread_local struct outer {
	struct rdma_cm_id *id;
	struct rdma_event_channel *made;
	struct object *reads; /* the channel of an rdma_get_cm_event */
	int error;
} outer;

static const char zeros[UINT8_MAX];

void ids_add(uint64_t number, struct rdma_cm_id *id)
{
	object_put(number, OBJECT_ID, id);
}

void ids_judge(const struct record *record, bool had_failed, bool has_failed, const char *how)
{
	if (has_failed && !had_failed)
		worker_diverge(
			"librdmacm gave %s where it had succeeded, at %.6f s of the recording", how,
			(double)record->time / SECOND);
	worker.error_completions += has_failed && worker.script->failed;
}

static int error_of(int result)
{
	return result ? errno : 0;
}

static void enter_wait(struct worker_thread *thread)
{
	if (record_unfinished(thread->step->record)) {
		worker.blocked_until = time_now() + (worker.script->end - thread->step->time);
		neighbours_tell_reached(thread, INT64_MAX);
	} else {
		neighbours_tell_delay(thread, DELAY_RELEASED);
	}
	pthread_mutex_unlock(&worker.lock);
}

static void leave_wait(struct worker_thread *thread)
{
	pthread_mutex_lock(&worker.lock);
	neighbours_tell_delay(thread, DELAY_NONE);
	worker.got_more |= record_unfinished(thread->step->record);
}

/* For a call that may wait for a peer, which must therefore not wait for this thread. */
#define WAITING_CALL(thread, call) \
	({ \
		enter_wait(thread); \
		int error_ = error_of(call); \
		leave_wait(thread); \
		error_; \
	})
/* An id without a channel waits for its own events. */
#define ID_CALL(thread, call) \
	(is_synchronous(outer.id) ? WAITING_CALL(thread, call) : error_of(call))

static bool is_synchronous(const struct rdma_cm_id *id)
{
	return !(fcntl(id->channel->fd, F_GETFL) & O_NONBLOCK);
}

static struct rdma_event_channel *channel_of(struct worker_thread *thread,
					     const struct cm_record *record)
{
	return record->channel ? object_find(thread, record->channel, OBJECT_EVENT_CHANNEL)->real
			       : NULL;
}

static int create_channel(void)
{
	outer.made = rdma_create_event_channel();
	return error_of(!outer.made || fcntl(outer.made->fd, F_SETFL, O_NONBLOCK));
}

static struct sockaddr *if_given(union socket_address *address)
{
	return address->any.sa_family ? &address->any : NULL;
}

static socklen_t size_of(const union socket_address *address)
{
	return address->any.sa_family == AF_INET6  ? sizeof(address->v6)
	       : address->any.sa_family == AF_INET ? sizeof(address->v4)
						   : 0;
}

/* Its QP, if it has one, is a nested step. */
static int create_endpoint(struct worker_thread *thread, const struct cm_record *record)
{
	enum rdma_port_space space = (enum rdma_port_space)record->port_space;
	union socket_address own = addresses_own(thread, space), far = addresses_far(thread, space);
	struct rdma_addrinfo info = {.ai_flags = record->passive ? RAI_PASSIVE : 0,
				     .ai_qp_type = space == RDMA_PS_UDP || space == RDMA_PS_IPOIB
							   ? IBV_QPT_UD
							   : IBV_QPT_RC,
				     .ai_port_space = (int)space,
				     .ai_src_len = size_of(&own),
				     .ai_dst_len = size_of(&far),
				     .ai_src_addr = if_given(&own),
				     .ai_dst_addr = if_given(&far)};

	if (!if_given(record->passive ? &own : &far))
		return EINVAL;
	return WAITING_CALL(thread, rdma_create_ep(&outer.id, &info, NULL, NULL));
}

static int bind_address(struct worker_thread *thread)
{
	union socket_address own = addresses_own(thread, outer.id->ps);

	return error_of(rdma_bind_addr(outer.id, &own.any));
}

static int resolve_address(struct worker_thread *thread, int timeout)
{
	union socket_address own = addresses_own(thread, outer.id->ps),
			     far = addresses_far(thread, outer.id->ps);

	if (own.any.sa_family != far.any.sa_family)
		own.any.sa_family = AF_UNSPEC;

	int error = ID_CALL(thread, rdma_resolve_addr(outer.id, if_given(&own), &far.any, timeout));

	/* What failed at once there may fail by an event here. */
	if (error || thread->step->record->result >= 0 || is_synchronous(outer.id))
		return error;
	return -events_await_status(thread, outer.id);
}

/* A name would go to a name server, so only numbers are looked up. */
static int look_up(const struct cm_record *record)
{
	if (record->head.result >= 0)
		return 0;

	char *node = record_text(&record->head, record->node),
	     *service = record_text(&record->head, record->service);
	struct rdma_addrinfo *found, hints = {.ai_flags = RAI_NUMERICHOST | RAI_NOROUTE |
							  (record->passive ? RAI_PASSIVE : 0)};
	int result =
		rdma_getaddrinfo(*node ? node : NULL, *service ? service : NULL, &hints, &found);

	if (!result)
		rdma_freeaddrinfo(found);
	else
		worker_adapt("a look-up without a name server");
	free(node);
	free(service);
	return result ? ENODATA : 0;
}

static uint8_t fit_depth(const struct record *record, uint64_t depth, struct limit limit)
{
	return (uint8_t)(depth == ANY_DEPTH ? depth
					    : limit_fit(record, "read depth", depth, limit));
}

static int connect_or_accept(struct worker_thread *thread, const struct cm_record *record)
{
	static uint32_t last_number;
	const struct object *object = map_get(&worker.objects, record->device);
	const struct device *device = object ? object->device : NULL;
	struct rdma_conn_param given = {
		.private_data = zeros,
		.private_data_len = (uint8_t)record->private_data_len,
		.responder_resources = (uint8_t)record->responder_resources,
		.initiator_depth = (uint8_t)record->initiator_depth,
		.retry_count = (uint8_t)record->retry_count,
		.rnr_retry_count = (uint8_t)record->rnr_retry_count,
		/* Without a QP of the id's own, this must only differ from all others in use. */
		.qp_num = NO_QPS_NUMBER - (worker.script->process << 12) - ++last_number % 4096};
	struct rdma_conn_param *param = record->has_param ? &given : NULL;

	if (device) {
		given.responder_resources =
			fit_depth(&record->head, record->responder_resources,
				  LIMIT(device, max_qp_rd_atom, max_qp_rd_atom));
		given.initiator_depth =
			fit_depth(&record->head, record->initiator_depth,
				  LIMIT(device, max_qp_init_rd_atom, max_qp_init_rd_atom));
	}
	return ID_CALL(thread, record->head.call == CALL_CM_CONNECT ? rdma_connect(outer.id, param)
								    : rdma_accept(outer.id, param));
}

static int destroy_id(struct worker_thread *thread, const struct cm_record *record)
{
	struct rdma_cm_id *id = outer.id;

	events_drop_early(id);
	object_find(thread, record->object, OBJECT_ID)->real = NULL;
	outer.id = NULL;
	if (id->qp && record->head.call == CALL_CM_DESTROY_EP)
		objects_destroy(thread, id->qp->qp_context, &(struct control_record){0});
	else if (id->qp)
		((struct object *)id->qp->qp_context)->manager_id = NULL;
	if (record->head.call == CALL_CM_DESTROY_ID)
		return WAITING_CALL(thread, rdma_destroy_id(id));
	return WAITING_CALL(thread, (rdma_destroy_ep(id), 0));
}

static int migrate(struct worker_thread *thread, const struct cm_record *record)
{
	struct rdma_event_channel *channel = channel_of(thread, record);

	events_drop_early(outer.id);
	return WAITING_CALL(thread, rdma_migrate_id(outer.id, channel));
}

/* The library refused before it asked for a QP, because of the id or the device of the PD. */
static int create_no_qp(struct worker_thread *thread, const struct cm_record *record)
{
	struct ibv_qp_init_attr attr = {.cap = {1, 1, 1, 1, 0}, .qp_type = outer.id->qp_type};
	struct ibv_pd *pd =
		record->pd_device
			? ibv_alloc_pd(object_find(thread, record->pd_device, OBJECT_DEVICE)
					       ->device->context)
			: NULL;
	int error = error_of(rdma_create_qp(outer.id, pd, &attr));

	if (!error)
		rdma_destroy_qp(outer.id);
	return error;
}

static int call_on_id(struct worker_thread *thread, const struct cm_record *record)
{
	int timeout = (int)MIN(record->timeout, INT_MAX);

	outer.id = object_find(thread, record->object, OBJECT_ID)->real;
	switch (record->head.call) {
	case CALL_CM_DESTROY_ID:
	case CALL_CM_DESTROY_EP:
		return destroy_id(thread, record);
	case CALL_CM_MIGRATE_ID:
		return migrate(thread, record);
	case CALL_CM_BIND_ADDR:
		return bind_address(thread);
	case CALL_CM_RESOLVE_ADDR:
		return resolve_address(thread, timeout);
	case CALL_CM_RESOLVE_ROUTE:
		return ID_CALL(thread, rdma_resolve_route(outer.id, timeout));
	case CALL_CM_LISTEN:
		return error_of(rdma_listen(outer.id, (int)record->backlog));
	case CALL_CM_CONNECT:
	case CALL_CM_ACCEPT:
		return connect_or_accept(thread, record);
	case CALL_CM_ESTABLISH:
		return error_of(rdma_establish(outer.id));
	case CALL_CM_REJECT:
		return error_of(rdma_reject(outer.id, zeros, (uint8_t)record->private_data_len));
	case CALL_CM_REJECT_ECE:
		return error_of(
			rdma_reject_ece(outer.id, zeros, (uint8_t)record->private_data_len));
	case CALL_CM_DISCONNECT:
		/* It fails if the other side was first, which means nothing. */
		(void)ID_CALL(thread, rdma_disconnect(outer.id));
		return 0;
	case CALL_CM_CREATE_QP:
	case CALL_CM_CREATE_QP_EX:
		return record->stage == CM_WHOLE ? create_no_qp(thread, record) : 0;
	default:
		return 0;
	}
}

static int make_call(struct worker_thread *thread, const struct cm_record *record)
{
	switch (record->head.call) {
	case CALL_CM_CREATE_CHANNEL:
		return create_channel();
	case CALL_CM_GETADDRINFO:
		return look_up(record);
	case CALL_CM_CREATE_ID:
		return error_of(rdma_create_id(channel_of(thread, record), &outer.id, NULL,
					       (enum rdma_port_space)record->port_space));
	case CALL_CM_CREATE_EP:
		return create_endpoint(thread, record);
	case CALL_CM_GET_EVENT:
		outer.reads = object_find(thread, record->object, OBJECT_EVENT_CHANNEL);
		return 0;
	case CALL_CM_GET_REQUEST: {
		struct rdma_cm_id *listener = object_find(thread, record->object, OBJECT_ID)->real;

		return WAITING_CALL(thread, rdma_get_request(listener, &outer.id));
	}
	case CALL_CM_ACK_EVENT:
		events_acknowledge(record);
		return 0;
	/* Another thread may still read the channel; and the value of an option is not recorded. */
	case CALL_CM_DESTROY_CHANNEL:
	case CALL_CM_SET_OPTION:
		return 0;
	default:
		return call_on_id(thread, record);
	}
}

static void end_call(const struct cm_record *record)
{
	ids_judge(&record->head, record->head.result < 0, outer.error, strerror(outer.error));
	if (outer.error || record->head.result < 0 ||
	    call_table[record->head.call].action != ACTION_OPEN)
		return;
	if (outer.made)
		object_put(record->object, OBJECT_EVENT_CHANNEL, outer.made);
	else if (outer.id)
		ids_add(record->object, outer.id);
}

void manager_call(struct worker_thread *thread)
{
	const struct cm_record *record = as_cm(thread->step->record);

	if (record->head.call == CALL_CM_EVENT) {
		/* A synchronous call has had its event already. */
		if (record->object)
			events_take(thread, record);
		else if (record->event == CM_EVENT_CONNECT_REQUEST && outer.id)
			ids_add(record->id, outer.id);
		return;
	}
	if (record->stage != CM_RESUMED) {
		outer = (struct outer){0};
		outer.error = make_call(thread, record);
		if (!outer.error && outer.id && !record->dst)
			addresses_publish(thread->step, outer.id);
	}
	if (record->stage != CM_BEGUN)
		end_call(record);
}

struct ibv_context *manager_context(struct worker_thread *thread, const char *name)
{
	const struct rdma_cm_id *id = outer.reads ? events_peek(thread, outer.reads) : outer.id;

	if (id && id->verbs)
		return id->verbs;

	struct ibv_context **all = rdma_get_devices(NULL), *context = all ? *all : NULL;

	for (struct ibv_context **at = all; at && *at; at++)
		if (!strcmp(ibv_get_device_name((*at)->device), name))
			context = *at;
	if (all)
		rdma_free_devices(all);
	return context;
}

struct ibv_qp *manager_create_qp(struct ibv_qp_init_attr_ex *attr, void **id)
{
	*id = outer.id;
	errno = EINVAL;
	if (!outer.id)
		return NULL;
	outer.error =
		error_of(attr->send_ops_flags ? rdma_create_qp_ex(outer.id, attr)
					      : rdma_create_qp(outer.id, attr->pd,
							       (struct ibv_qp_init_attr *)attr));
	return outer.error ? NULL : outer.id->qp;
}

void manager_destroy_qp(void *id)
{
	rdma_destroy_qp(id);
}
