/* Records as the shim makes them for verbs, on InfiniBand. */
#include "api.h"

enum { PORT = 1, LID = 7, HEAP_KEY = 1, QKEY = 0x11, PSN = 0x100, DEPTH = 16 * KIB };

static const uint64_t all_rights = VERBS_ACCESS_LOCAL_WRITE | VERBS_ACCESS_REMOTE_READ |
				   VERBS_ACCESS_REMOTE_WRITE | VERBS_ACCESS_REMOTE_ATOMIC;

static struct region_record *add_region(struct endpoint *endpoint, const struct region *region,
					bool read_only)
{
	struct memory_record *record = RECORD(endpoint, memory, CALL_IBV_REG_MR);

	record->iova = region->remote_start;
	record->lkey = region->key;
	record->rights = read_only ? VERBS_ACCESS_REMOTE_READ : all_rights;
	return (struct region_record *)record;
}

static uint64_t add_address_handle(struct endpoint *endpoint)
{
	struct path_record *handle = RECORD(endpoint, path, CALL_IBV_CREATE_AH);

	handle->object = new_object(endpoint);
	handle->parent = endpoint->domain;
	handle->port = PORT;
	handle->dlid = LID;
	return handle->object;
}

static const struct {
	enum call call;
	uint64_t opcode, opcode_with_data, completion;
} requests[] = {
	[ACTION_SEND] = {CALL_IBV_SEND, VERBS_WR_SEND, VERBS_WR_SEND_WITH_IMM, VERBS_WC_SEND},
	[ACTION_RECEIVE] = {CALL_IBV_RECV, 0, 0, VERBS_WC_RECV},
	[ACTION_WRITE] = {CALL_IBV_WRITE, VERBS_WR_RDMA_WRITE, VERBS_WR_RDMA_WRITE_WITH_IMM,
			  VERBS_WC_RDMA_WRITE},
	[ACTION_READ] = {CALL_IBV_READ, VERBS_WR_RDMA_READ, 0, VERBS_WC_RDMA_READ},
};

static struct post_record *add_post(const struct post *post)
{
	struct endpoint *endpoint = post->endpoint;
	bool receives = post->action == ACTION_RECEIVE, shares = receives && endpoint->srq;
	uint64_t handle = endpoint->datagrams && !receives ? add_address_handle(endpoint) : 0;
	struct request_record *request =
		RECORD(endpoint, request, shares ? CALL_IBV_SRQ_RECV : requests[post->action].call);

	request->object = shares ? endpoint->srq : endpoint->id;
	request->opcode = post->options.data ? requests[post->action].opcode_with_data
					     : requests[post->action].opcode;
	request->send_flags = receives || post->options.unsignalled ? 0 : VERBS_SEND_SIGNALED;
	request->lkey = HEAP_KEY;
	request->count = 1;
	if (handle) {
		request->ah = handle;
		request->qpn = post->peer->number;
		request->qkey = QKEY;
	}
	return (struct post_record *)request;
}

static struct completion_record *add_completion(struct endpoint *endpoint, const struct post *post,
						const struct post *cause, uint64_t error)
{
	struct wc_record *entry = RECORD(endpoint, wc, CALL_IBV_ENTRY);

	entry->qp = endpoint->id;
	entry->status = error;
	entry->opcode = error ? 0 : requests[post->action].completion;
	if (cause && cause->action == ACTION_WRITE)
		entry->opcode = VERBS_WC_RECV_RDMA_WITH_IMM;
	if (cause && cause->options.data)
		entry->wc_flags = VERBS_WC_WITH_IMM;
	if (cause && endpoint->datagrams) {
		entry->src_qp = cause->endpoint->number;
		entry->len = GRH_SIZE;
	}
	return (struct completion_record *)entry;
}

static const struct api verbs = {CALL_IBV_POLL_CQ, CALL_IBV_DEREG_MR, add_region, add_post,
				 add_completion};

static uint64_t add_open(struct endpoint *endpoint, enum call call, uint64_t parent, uint64_t size)
{
	struct open_record *record = RECORD(endpoint, open, call);

	record->parent = parent;
	record->size = size;
	record->wait_set = call == CALL_IBV_CREATE_CQ ? endpoint->channel : 0;
	return record->object = new_object(endpoint);
}

static void write_gid(unsigned char *gid, const struct endpoint *owner, uint64_t index)
{
	static const unsigned char starts[2][GID_SIZE] = {{0xfe, 0x80},
							  {[10] = 0xff, 0xff, 192, 0, 2}};

	memcpy(gid, starts[index], GID_SIZE);
	gid[GID_SIZE - 1] = (unsigned char)owner->number;
}

uint64_t attach_gid(void *record, const struct endpoint *owner, uint64_t index)
{
	unsigned char gid[GID_SIZE];

	write_gid(gid, owner, index);
	return record_attach(record, gid, GID_SIZE);
}

static void make_roce(struct port_record *port, const struct endpoint *owner)
{
	unsigned char gids[2][GID_SIZE];

	write_gid(gids[0], owner, 0);
	write_gid(gids[1], owner, 1);
	port->link_layer = VERBS_LINK_LAYER_ETHERNET;
	port->lid = 0;
	port->gid_tbl_len = 16;
	port->gids = record_attach(&port->head, gids, sizeof(gids));
}

static void open_device(struct endpoint *endpoint, const struct qp_options *options)
{
	struct device_record *device = RECORD(endpoint, device, CALL_IBV_OPEN_DEVICE);

	endpoint->device = device->object = new_object(endpoint);
	device->ports = 1;
	device->max_qp_wr = device->max_cqe = 2 * DEPTH;
	device->max_qp_rd_atom = device->max_qp_init_rd_atom = 16;
	set_text(device, &device->name, options->device ? options->device : "mlx5_0");

	struct port_record *port = RECORD(endpoint, port, CALL_IBV_PORT);

	*port = (struct port_record){port->head,
				     .object = endpoint->device,
				     .port = PORT,
				     .state = VERBS_PORT_ACTIVE,
				     .link_layer = VERBS_LINK_LAYER_INFINIBAND,
				     .lid = endpoint->lid = options->lid ? options->lid : LID,
				     .subnet = options->subnet,
				     .active_mtu = VERBS_MTU_2048};
	if (options->roce)
		make_roce(port, endpoint);
	endpoint->domain = add_open(endpoint, CALL_IBV_ALLOC_PD, endpoint->device, 0);

	struct memory_record *heap = RECORD(endpoint, memory, CALL_IBV_REG_MR);

	*heap = (struct memory_record){heap->head,
				       .object = new_object(endpoint),
				       .parent = endpoint->domain,
				       .buf = HEAP_START,
				       .len = UINT64_C(1) << 30,
				       .key = HEAP_KEY,
				       .iova = HEAP_START,
				       .lkey = HEAP_KEY,
				       .rights = VERBS_ACCESS_LOCAL_WRITE};
}

static struct path_record *add_modify(struct endpoint *endpoint, uint64_t state, uint64_t mask)
{
	struct path_record *path = RECORD(endpoint, path, CALL_IBV_MODIFY_QP);

	path->object = endpoint->id;
	path->state = state;
	path->mask = VERBS_QP_STATE | mask;
	return path;
}

void moves_qp(struct endpoint *endpoint, uint64_t state)
{
	struct path_record *path = add_modify(
		endpoint, state, state == VERBS_QPS_INIT ? VERBS_QP_PORT | VERBS_QP_QKEY : 0);

	path->port = PORT;
	path->qkey = QKEY;
}

struct endpoint *verbs_open(struct endpoint *endpoint, const struct qp_options *options)
{
	uint64_t receives = options->max_recv_wr ? options->max_recv_wr : DEPTH;

	endpoint->api = &verbs;
	endpoint->number = options->qpn ? options->qpn : endpoint->number;
	endpoint->virtual_addresses = true;
	endpoint->datagrams = options->type == VERBS_QPT_UD;
	if (!endpoint->domain)
		open_device(endpoint, options);
	if (options->srq && !endpoint->srq)
		endpoint->srq = add_open(endpoint, CALL_IBV_CREATE_SRQ, endpoint->domain, receives);
	if (options->channel)
		endpoint->channel =
			add_open(endpoint, CALL_IBV_CREATE_CHANNEL, endpoint->device, 0);
	endpoint->cq = endpoint->receive_cq =
		add_open(endpoint, CALL_IBV_CREATE_CQ, endpoint->device,
			 options->cq_size ? options->cq_size : DEPTH);

	struct pair_record *qp = RECORD(endpoint, pair, CALL_IBV_CREATE_QP);

	*qp = (struct pair_record){qp->head,
				   .object = endpoint->id = new_object(endpoint),
				   .parent = endpoint->domain,
				   .type = options->type ? options->type : VERBS_QPT_RC,
				   .qpn = endpoint->number,
				   .send_cq = endpoint->cq,
				   .recv_cq = endpoint->cq,
				   .srq = endpoint->srq,
				   .max_send_wr =
					   options->max_send_wr ? options->max_send_wr : DEPTH,
				   .max_recv_wr = receives,
				   .max_send_sge = 1,
				   .max_recv_sge = 1};
	moves_qp(endpoint, VERBS_QPS_INIT);
	if (endpoint->datagrams)
		moves_qp(endpoint, VERBS_QPS_RTS);
	return endpoint;
}

/* The steps to RTR and to RTS in one record, so that a test can change any value. */
struct path_record *connects_qp(struct endpoint *endpoint, const struct endpoint *peer)
{
	struct path_record *path = add_modify(
		endpoint, VERBS_QPS_RTS,
		VERBS_QP_AV | VERBS_QP_DEST_QPN | VERBS_QP_PATH_MTU | VERBS_QP_RQ_PSN |
			VERBS_QP_SQ_PSN | VERBS_QP_ACCESS_FLAGS | VERBS_QP_MAX_QP_RD_ATOMIC |
			VERBS_QP_MAX_DEST_RD_ATOMIC | VERBS_QP_MIN_RNR_TIMER | VERBS_QP_RNR_RETRY);

	path->port = PORT;
	path->dlid = peer->lid ? peer->lid : LID;
	path->dest_qp = peer->number;
	path->path_mtu = VERBS_MTU_1024;
	path->rq_psn = path->sq_psn = PSN;
	path->rights = all_rights;
	path->max_rd_atomic = path->max_dest_rd_atomic = 16;
	path->min_rnr_timer = 12;
	path->rnr_retry = 7;
	return path;
}

void verbs_start(const struct qp_options *options)
{
	struct endpoint *first = verbs_open(start_process(), options),
			*second = verbs_open(start_process(), options);

	if (!options->unconnected && !first->datagrams) {
		connects_qp(first, second);
		connects_qp(second, first);
	}
}

void gets_async_event(struct endpoint *endpoint, uint64_t type, uint64_t object)
{
	struct async_record *event = RECORD(endpoint, async, CALL_IBV_ASYNC_EVENT);

	event->object = endpoint->device;
	event->other = object;
	event->type = type;
}

struct control_record *arms(struct endpoint *endpoint)
{
	struct control_record *record = RECORD(endpoint, control, CALL_IBV_REQ_NOTIFY_CQ);

	record->object = endpoint->cq;
	return record;
}

static struct poll_record *add_sleep(struct endpoint *endpoint)
{
	struct poll_record *record = RECORD(endpoint, poll, CALL_IBV_GET_CQ_EVENT);

	record->object = endpoint->channel;
	return record;
}

void takes_event(struct endpoint *endpoint)
{
	add_sleep(endpoint)->value = endpoint->cq;
}

void sleeps_on_channel(struct endpoint *endpoint)
{
	add_sleep(endpoint)->head.result = RESULT_UNFINISHED;
}
