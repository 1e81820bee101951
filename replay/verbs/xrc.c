/* XRC, or on a device without it, RC with an SRQ. */
#include "replay/verbs/backend.h"

#include <fcntl.h>
#include <unistd.h>

enum { RNR_TIMER = 12, RETRIES = 7 };

/* All processes of this machine share one. NULL if the device has no XRC. */
static struct ibv_xrcd *domain_of(struct device *device)
{
	if (device->xrc_domain)
		return device->xrc_domain;
	if (!(device->limits.device_cap_flags & IBV_DEVICE_XRC)) {
		worker_adapt("XRC to RC with an SRQ");
		return NULL;
	}

	int file = open(phrase("%s/xrcd", worker.scratch).text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	device->xrc_domain = ibv_open_xrcd(
		device->context,
		&(struct ibv_xrcd_init_attr){IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
					     file, O_CREAT});
	if (!device->xrc_domain)
		worker_diverge("cannot open an XRC domain: %s", strerror(errno));
	close(file);
	return device->xrc_domain;
}

void xrc_fit_queue(struct device *device, struct ibv_cq *cq, struct ibv_srq_init_attr_ex *attr)
{
	attr->xrcd = domain_of(device);
	if (!attr->xrcd)
		return;
	attr->comp_mask |= IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
	attr->srq_type = IBV_SRQT_XRC;
	attr->cq = cq;
}

void xrc_publish_queue(const struct step *step, const struct object *srq)
{
	uint32_t number = 0;

	if (srq->device->xrc_domain)
		worker_require(step->record, -ibv_get_srq_num(srq->srq, &number));

	struct address address = routes_address(srq->device, number);

	if (step->call.own_name != NO_SLOT)
		peers_publish_name(step->call.own_name, &address, sizeof(address));
}

void xrc_fit_sender(struct device *device, struct ibv_qp_init_attr_ex *attr)
{
	if (domain_of(device))
		return;
	attr->qp_type = IBV_QPT_RC;
	attr->recv_cq = attr->send_cq;
}

struct ibv_qp *xrc_create_receiver(struct worker_thread *thread, struct device *device)
{
	uint64_t id = thread->step->call.shared_queue;
	struct ibv_qp_init_attr attr = {.cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};

	if (domain_of(device))
		return ibv_create_qp_ex(device->context, &(struct ibv_qp_init_attr_ex){
								 .qp_type = IBV_QPT_XRC_RECV,
								 .comp_mask = IBV_QP_INIT_ATTR_XRCD,
								 .xrcd = device->xrc_domain});
	if (id == SEVERAL_OBJECTS || id > as_pair(thread->step->record)->object)
		worker_diverge(
			"this device has no XRC, and RC can stand in only for a QP that serves "
			"one SRQ, which its own process made before it");

	const struct object *srq = id ? object_find(thread, id, OBJECT_SRQ) : NULL;
	struct ibv_pd *pd = srq ? srq->domain->pd : ibv_alloc_pd(device->context);

	attr.srq = srq ? srq->srq : NULL;
	attr.send_cq = attr.recv_cq = srq && srq->recv_cq
					      ? srq->recv_cq->cq
					      : ibv_create_cq(device->context, 1, NULL, NULL, 0);
	return pd && attr.send_cq ? ibv_create_qp(pd, &attr) : NULL;
}

/* A QP of XRC is told only of its own direction. */
void xrc_fit_settings(struct ibv_qp_attr *attr, int *mask)
{
	bool receives = *mask & IBV_QP_STATE && attr->qp_state == IBV_QPS_RTR,
	     sends = *mask & IBV_QP_STATE && attr->qp_state == IBV_QPS_RTS;

	if (receives && !(*mask & IBV_QP_MIN_RNR_TIMER)) {
		*mask |= IBV_QP_MIN_RNR_TIMER | IBV_QP_MAX_DEST_RD_ATOMIC;
		attr->min_rnr_timer = RNR_TIMER;
	}
	if (sends && *mask & IBV_QP_SQ_PSN && !(*mask & IBV_QP_RETRY_CNT)) {
		*mask |= IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
		attr->retry_cnt = attr->rnr_retry = RETRIES;
	}
}
