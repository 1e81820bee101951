/* Makes QPs and connects them anew, within what the devices at hand allow. */
#include "format/names.h"
#include "replay/verbs/backend.h"

#include <sys/param.h>

#define REPLAYED_OPS (2 * IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD - 1)
/* Alternate paths and rates belong to the recorded fabric. */
#define REPLAYED_SETTINGS \
	(~(IBV_QP_CUR_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY | IBV_QP_ALT_PATH | \
	   IBV_QP_PATH_MIG_STATE | IBV_QP_CAP | IBV_QP_RATE_LIMIT))

enum { NO_QPS_NUMBER = 0xfffffe, MAX_INLINE = 4096 };

static struct map by_number;

static uint64_t key_of(const struct device *device, uint32_t number)
{
	return hash_pair((uintptr_t)device, number);
}

struct object *pairs_by_number(const struct device *device, uint32_t number)
{
	return map_get(&by_number, key_of(device, number));
}

static struct address address_of(const struct device *device, uint32_t number)
{
	return (struct address){
		device->gid, number, device->port.lid, (uint8_t)device->port.active_mtu,
		(uint8_t)MIN(MIN(device->limits.max_qp_rd_atom, device->limits.max_qp_init_rd_atom),
			     UINT8_MAX)};
}

static struct ibv_qp_cap capacity_for(const struct pair_record *record,
				      const struct ibv_device_attr *limits)
{
	uint64_t requests = (uint64_t)limits->max_qp_wr,
		 elements = (uint64_t)MIN(limits->max_sge, MAX_PIECES);

	return (struct ibv_qp_cap){
		(uint32_t)MIN(record->max_send_wr, requests),
		(uint32_t)MIN(record->max_recv_wr, requests),
		(uint32_t)MIN(MAX(record->max_send_sge, 1), elements),
		record->srq ? 0 : (uint32_t)MIN(MAX(record->max_recv_sge, 1), elements),
		(uint32_t)MIN(record->max_inline_data, MAX_INLINE)};
}

/* No query tells how much a device inlines, or which builders it has. */
static struct ibv_qp *create_somehow(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	for (struct ibv_qp_init_attr_ex asked = *attr;; asked.cap.max_inline_data /= 2) {
		for (int plain = !asked.send_ops_flags; plain <= 1; plain++) {
			*attr = asked;
			attr->comp_mask =
				IBV_QP_INIT_ATTR_PD | (plain ? 0 : IBV_QP_INIT_ATTR_SEND_OPS_FLAGS);

			struct ibv_qp *qp = ibv_create_qp_ex(context, attr);

			if (qp)
				return qp;
		}
		if (!asked.cap.max_inline_data)
			return NULL;
	}
}

static void publish(const struct object *qp, uint32_t slot)
{
	struct address address = address_of(qp->device, qp->qp->qp_num);

	peers_publish_name(slot, &address, sizeof(address));
}

void pairs_create(struct worker_thread *thread, const struct pair_record *record)
{
	if (record->type < IBV_QPT_RC || record->type > IBV_QPT_UD)
		worker_diverge("a QP of type %s cannot be replayed; RC, UC and UD can",
			       name_value(ROLE_QP_TYPE, record->type).text);

	struct object *pd = object_find(thread, record->parent, OBJECT_PD);
	struct object *send_cq = object_find(thread, record->send_cq, OBJECT_CQ);
	struct object *recv_cq = object_find(thread, record->recv_cq, OBJECT_CQ);
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = send_cq->cq,
		.recv_cq = recv_cq->cq,
		.srq = record->srq ? object_find(thread, record->srq, OBJECT_SRQ)->srq : NULL,
		.cap = capacity_for(record, &pd->device->limits),
		.qp_type = (enum ibv_qp_type)record->type,
		.sq_sig_all = record->sq_sig_all != 0,
		.pd = pd->pd,
		.send_ops_flags = record->send_ops & REPLAYED_OPS};
	struct object *qp =
		object_add(record->object, OBJECT_QP, create_somehow(pd->device->context, &attr),
			   &record->head, pd);

	qp->send_cq = send_cq;
	qp->recv_cq = recv_cq;
	qp->capacity = attr.cap;
	qp->send_ops = attr.send_ops_flags;

	qp->extended = attr.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	map_put(&by_number, key_of(qp->device, qp->qp->qp_num), qp);
	if (thread->step->call.own_name != NO_SLOT)
		publish(qp, thread->step->call.own_name);
}

static struct address address_in(struct worker_thread *thread, const struct device *device,
				 uint32_t slot)
{
	struct address address = address_of(device, NO_QPS_NUMBER);

	if (slot != NO_SLOT)
		memcpy(&address, peers_await_name(thread, slot)->name, sizeof(address));
	return address;
}

static void aim(struct worker_thread *thread, struct object *qp, struct ibv_qp_attr *attr)
{
	struct peer recorded = thread->step->peer;
	struct address peer = address_in(thread, qp->device, recorded.name);
	int64_t largest = (int64_t)MIN(MAX(attr->path_mtu, recorded.mtu), IBV_MTU_4096);
	int64_t excess = largest - MIN(qp->device->port.active_mtu, peer.mtu);

	qp->leads_nowhere = recorded.name == NO_SLOT;
	attr->ah_attr = device_route(qp->device, &peer);
	attr->dest_qp_num = peer.qpn;
	/* Both ends come down alike, so that MTUs which differed still do. */
	if (excess > 0)
		attr->path_mtu = (enum ibv_mtu)MAX((int64_t)attr->path_mtu - excess, IBV_MTU_256);
	qp->read_depth = MIN(peer.read_depth, address_of(qp->device, 0).read_depth);
}

void pairs_modify(struct worker_thread *thread, const struct path_record *record)
{
	struct object *qp = object_find(thread, record->object, OBJECT_QP);
	int mask = (int)record->mask & REPLAYED_SETTINGS;
	struct ibv_qp_attr attr = {0};

#define X(field, member, bit) attr.member = (__typeof__(attr.member))record->field;
	QP_SETTINGS(X)
#undef X
	attr.port_num = qp->device->port_number;
	attr.pkey_index = 0;
	if (mask & IBV_QP_AV)
		aim(thread, qp, &attr);
	attr.max_rd_atomic = MIN(attr.max_rd_atomic, qp->read_depth);
	attr.max_dest_rd_atomic = MIN(attr.max_dest_rd_atomic, qp->read_depth);

	bool ends = mask & IBV_QP_STATE &&
		    (attr.qp_state == IBV_QPS_ERR || attr.qp_state == IBV_QPS_RESET);

	if (ends)
		pacing_await_partners(thread, thread->time);
	if (qp->qp && mask)
		worker_require(&record->head, -ibv_modify_qp(qp->qp, &attr, mask));
	if (ends && attr.qp_state == IBV_QPS_RESET) {
		posts_forget(qp);
		qp->broken = false;
	}
}

void pairs_destroy(struct object *qp)
{
	map_remove(&by_number, key_of(qp->device, qp->qp->qp_num));
	if (!ibv_destroy_qp(qp->qp))
		posts_forget(qp);
}

void pairs_address(struct worker_thread *thread, const struct object *qp,
		   struct ibv_send_wr *datagram)
{
	uint32_t slot = thread->step->peer.name;
	struct address peer = address_in(thread, qp->device, slot);
	struct ibv_ah *handle = map_get(&qp->domain->handles, slot);

	if (!handle) {
		struct ibv_ah_attr route = device_route(qp->device, &peer);

		handle = ibv_create_ah(qp->domain->pd, &route);
		if (!handle)
			worker_diverge("cannot make an address handle: %s", strerror(errno));
		map_put(&qp->domain->handles, slot, handle);
	}
	datagram->wr.ud.ah = handle;
	datagram->wr.ud.remote_qpn = peer.qpn;
}
