/* Makes QPs and connects them anew, with the recorded values as far as this machine allows. */
#include "format/names.h"
#include "replay/verbs/backend.h"

#include <inttypes.h>
#include <sys/param.h>

#define REPLAYED_OPS (2 * IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD - 1)
/* Alternate paths and rates belong to the recorded fabric. */
#define REPLAYED_SETTINGS \
	(~(IBV_QP_CUR_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY | IBV_QP_ALT_PATH | \
	   IBV_QP_PATH_MIG_STATE | IBV_QP_CAP | IBV_QP_RATE_LIMIT))

static struct map by_number;

static uint64_t key_of(const struct device *device, uint32_t number)
{
	return hash_pair((uintptr_t)device, number);
}

struct object *pairs_by_number(const struct device *device, uint32_t number)
{
	return map_get(&by_number, key_of(device, number));
}

static struct ibv_qp_cap capacity_for(const struct pair_record *record, const struct device *device)
{
	const struct record *head = &record->head;
	struct limit requests = LIMIT(device, max_qp_wr, max_qp_wr),
		     elements = LIMIT(device, max_sge, max_sge);

	return (struct ibv_qp_cap){
		limit_fit_size(head, "send queue", record->max_send_wr, requests),
		record->srq ? 0
			    : limit_fit_size(head, "receive queue", record->max_recv_wr, requests),
		limit_fit_size(head, "elements", MAX(record->max_send_sge, 1), elements),
		record->srq
			? 0
			: limit_fit_size(head, "elements", MAX(record->max_recv_sge, 1), elements),
		(uint32_t)record->max_inline_data};
}

static struct ibv_qp *create_once(const struct step *step, struct ibv_qp_init_attr_ex *attr,
				  void **manager_id)
{
	attr->comp_mask =
		IBV_QP_INIT_ATTR_PD | (attr->send_ops_flags ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0);
	if (step->is_nested)
		return manager_create_qp(attr, manager_id);

	struct verbs_context *extended = verbs_get_ctx_op(attr->pd->context, create_qp_ex);

	/* The header's function turns into ibv_create_qp if it is given only a PD. */
	return extended && step->record->call == CALL_IBV_CREATE_QP_EX
		       ? extended->create_qp_ex(attr->pd->context, attr)
		       : ibv_create_qp_ex(attr->pd->context, attr);
}

/* No query tells how much a device inlines, or which builders it has. */
static struct ibv_qp *create_somehow(const struct step *step, struct ibv_qp_init_attr_ex *attr,
				     void **manager_id)
{
	struct ibv_qp_init_attr_ex recorded = *attr;

	if (step->record->result < 0)
		return create_once(step, attr, manager_id);
	for (uint32_t inlined = attr->cap.max_inline_data;; inlined /= 2) {
		for (int plain = !recorded.send_ops_flags; plain <= 1; plain++) {
			*attr = recorded;
			attr->cap.max_inline_data = inlined;
			attr->send_ops_flags = plain ? 0 : recorded.send_ops_flags;

			struct ibv_qp *qp = create_once(step, attr, manager_id);

			if (!qp)
				continue;
			if (attr->cap.max_inline_data < recorded.cap.max_inline_data)
				worker_adapt("inline size %u to %u", recorded.cap.max_inline_data,
					     attr->cap.max_inline_data);
			if (plain && recorded.send_ops_flags)
				worker_adapt("ibv_wr_* to ibv_post_send");
			return qp;
		}
		if (!inlined)
			return NULL;
	}
}

static void introduce(const struct step *step, struct object *qp)
{
	struct address address = routes_address(qp->device, qp->qp->qp_num);

	qp->qp->qp_context = qp;
	qp->stands_in_for_xrc = as_pair(step->record)->type != qp->qp->qp_type;
	qp->peers_read_depth = LIMIT(qp->device, max_qp_rd_atom, max_qp_rd_atom);
	map_put(&by_number, key_of(qp->device, qp->qp->qp_num), qp);
	if (step->call.own_name != NO_SLOT)
		peers_publish_name(step->call.own_name, &address, sizeof(address));
}

static void create_receiver(struct worker_thread *thread, const struct pair_record *record)
{
	struct object *parent = objects_await(thread, record->parent);

	if (parent->kind != OBJECT_DEVICE && parent->kind != OBJECT_PD)
		worker_refuse(&record->head);

	struct object *qp =
		object_add(record->object, OBJECT_QP, xrc_create_receiver(thread, parent->device),
			   &record->head, parent);

	if (qp->qp)
		introduce(thread->step, qp);
}

void pairs_create(struct worker_thread *thread, const struct pair_record *record)
{
	bool is_xrc = record->type == IBV_QPT_XRC_SEND;

	if (record->type == IBV_QPT_XRC_RECV && record->parent) {
		create_receiver(thread, record);
		return;
	}
	if (!is_xrc && (record->type < IBV_QPT_RC || record->type > IBV_QPT_UD))
		worker_diverge("a QP of type %s cannot be replayed; RC, UC, UD and XRC can",
			       name_value(ROLE_QP_TYPE, record->type).text);

	struct object *pd = object_find(thread, record->parent, OBJECT_PD);
	struct object *send_cq = object_find(thread, record->send_cq, OBJECT_CQ);
	struct object *recv_cq = is_xrc ? send_cq : object_find(thread, record->recv_cq, OBJECT_CQ);
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = send_cq->cq,
		.recv_cq = recv_cq->cq,
		.srq = record->srq ? object_find(thread, record->srq, OBJECT_SRQ)->srq : NULL,
		.cap = capacity_for(record, pd->device),
		.qp_type = (enum ibv_qp_type)record->type,
		.sq_sig_all = record->sq_sig_all != 0,
		.pd = pd->pd,
		.send_ops_flags =
			record->send_ops & (record->head.result < 0 ? UINT64_MAX : REPLAYED_OPS)};
	void *manager_id = NULL;

	if (is_xrc)
		xrc_fit_sender(pd->device, &attr);

	struct object *qp =
		object_add(record->object, OBJECT_QP,
			   create_somehow(thread->step, &attr, &manager_id), &record->head, pd);

	if (!qp->qp)
		return;
	qp->manager_id = manager_id;
	qp->send_cq = send_cq;
	qp->recv_cq = recv_cq;
	qp->capacity = attr.cap;
	qp->send_ops = attr.send_ops_flags;
	qp->extended = attr.send_ops_flags;
	introduce(thread->step, qp);
}

static struct limit lesser(struct limit first, struct limit second)
{
	return (struct limit){MIN(first.recorded, second.recorded), MIN(first.here, second.here)};
}

/* Both ends come down by what the ports have lost, so that a difference or an excess stays. */
static enum ibv_mtu fit_mtu(uint64_t own, uint64_t peers, struct limit active)
{
	uint64_t largest = MIN(MAX(own, peers), active.recorded ? active.recorded : IBV_MTU_4096);

	if (largest <= active.here || own <= IBV_MTU_256 || own > IBV_MTU_4096)
		return (enum ibv_mtu)own;

	uint64_t fitted = own - MIN(largest - active.here, own - IBV_MTU_256);

	worker_adapt("path MTU %" PRIu64 " to %" PRIu64, verbs_mtu_bytes(own),
		     verbs_mtu_bytes(fitted));
	return (enum ibv_mtu)fitted;
}

static void aim(struct worker_thread *thread, struct object *qp, struct ibv_qp_attr *attr)
{
	const struct path_record *record = as_path(thread->step->record);
	struct address peer = routes_await_peer(thread, qp->device);

	qp->leads_nowhere = thread->step->peer.name == NO_SLOT;
	qp->peers_read_depth = peer.read_depth;
	attr->ah_attr = routes_fit(qp->device, record, &peer);
	attr->dest_qp_num = peer.qpn;
	attr->path_mtu = fit_mtu(record->path_mtu, thread->step->peer.mtu,
				 lesser(routes_address(qp->device, 0).mtu, peer.mtu));
}

/* Another port may have the same P_Key at another index. Older tapes have only the index. */
static uint16_t fit_pkey_index(const struct device *device, const struct path_record *record)
{
	__be16 key;

	if (record->head.result < 0 || !(record->mask & IBV_QP_PKEY_INDEX) ||
	    (!record->pkey && (!record->pkey_index || device->is_recorded_port)))
		return (uint16_t)record->pkey_index;
	for (uint16_t index = 0; record->pkey && index < device->port.pkey_tbl_len; index++)
		if (!ibv_query_pkey(device->context, device->port_number, index, &key) &&
		    be16toh(key) == record->pkey)
			return index;
	if (record->pkey)
		worker_adapt("P_Key 0x%" PRIx64 " to that at index 0", record->pkey);
	else
		worker_adapt("P_Key index %" PRIu64 " to 0", record->pkey_index);
	return 0;
}

static void modify(struct worker_thread *thread, struct object *qp,
		   const struct path_record *record)
{
	const struct device *device = qp->device;
	int mask = (int)record->mask & (record->head.result < 0 ? ~0 : REPLAYED_SETTINGS);
	struct ibv_qp_attr attr = {0};

#define X(field, member, bit) attr.member = (__typeof__(attr.member))record->field;
	QP_SETTINGS(X)
#undef X
	attr.port_num = device_fit_port(device, attr.port_num);
	attr.pkey_index = fit_pkey_index(device, record);
	if (mask & IBV_QP_AV)
		aim(thread, qp, &attr);
	attr.max_rd_atomic =
		(uint8_t)limit_fit(&record->head, "read depth", attr.max_rd_atomic,
				   lesser(LIMIT(device, max_qp_init_rd_atom, max_qp_init_rd_atom),
					  qp->peers_read_depth));
	attr.max_dest_rd_atomic =
		(uint8_t)limit_fit(&record->head, "read depth", attr.max_dest_rd_atomic,
				   LIMIT(device, max_qp_rd_atom, max_qp_rd_atom));
	if (qp->stands_in_for_xrc)
		xrc_fit_settings(&attr, &mask);
	if (qp->qp && mask)
		worker_require(&record->head, -ibv_modify_qp(qp->qp, &attr, mask));
}

void pairs_modify(struct worker_thread *thread, const struct path_record *record)
{
	struct object *qp = object_find(thread, record->object, OBJECT_QP);
	bool ends = record->mask & IBV_QP_STATE &&
		    (record->state == IBV_QPS_ERR || record->state == IBV_QPS_RESET);

	if (thread->step->is_nested)
		return;
	if (ends)
		pacing_await_partners(thread, thread->time);
	modify(thread, qp, record);
	if (ends && record->state == IBV_QPS_RESET) {
		posts_forget(qp);
		qp->broken = false;
	}
}

void pairs_forget(struct object *qp)
{
	map_remove(&by_number, key_of(qp->device, qp->qp->qp_num));
}
