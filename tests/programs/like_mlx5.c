/*
 * A preload under the recorder that gives Soft-RoCE what mlx5 has beyond it: XRC, for one SRQ in
 * each process, and the driver's own call for dma-buf. The device admits to XRC if HAS_XRC is set.
 */
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>

#define REAL(name) ((__typeof__(name) *)dlvsym(RTLD_NEXT, #name, "IBVERBS_1.1"))

enum { SRQ_NUMBER = 0x77 };

static struct verbs_context real;
static struct ibv_srq *xrc_queue;
static struct ibv_cq *its_cq;

static struct ibv_xrcd *open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *attr)
{
	static struct ibv_xrcd domain;

	(void)attr;
	domain.context = context;
	return &domain;
}

static struct ibv_srq *create_srq(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr)
{
	struct ibv_srq *srq = REAL(ibv_create_srq)(attr->pd, (struct ibv_srq_init_attr *)attr);

	(void)context;
	if (attr->comp_mask & IBV_SRQ_INIT_ATTR_XRCD) {
		xrc_queue = srq;
		its_cq = attr->cq;
	}
	return srq;
}

static int get_srq_number(struct ibv_srq *srq, uint32_t *number)
{
	*number = SRQ_NUMBER;
	return srq == xrc_queue ? 0 : EINVAL;
}

static struct ibv_qp *create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_qp_init_attr plain = {.send_cq = attr->send_cq,
					 .recv_cq = attr->send_cq,
					 .cap = attr->cap,
					 .qp_type = IBV_QPT_RC};
	bool receives = attr->qp_type == IBV_QPT_XRC_RECV;

	if (!receives && attr->qp_type != IBV_QPT_XRC_SEND)
		return real.create_qp_ex(context, attr);
	if (receives)
		plain = (struct ibv_qp_init_attr){
			NULL, its_cq, its_cq, xrc_queue, {1, 0, 1, 0, 0}, IBV_QPT_RC, 0};

	struct ibv_qp *qp = REAL(ibv_create_qp)(receives ? xrc_queue->pd : attr->pd, &plain);

	if (qp)
		qp->qp_type = attr->qp_type;
	return qp;
}

/* The header sends ibv_create_qp_ex here if it has nothing more than a domain. */
struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	if (attr->qp_type != IBV_QPT_XRC_SEND)
		return REAL(ibv_create_qp)(pd, attr);
	return create_qp(pd->context, &(struct ibv_qp_init_attr_ex){.send_cq = attr->send_cq,
								    .cap = attr->cap,
								    .qp_type = attr->qp_type,
								    .pd = pd});
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	*bad = wr;
	if (qp->qp_type == IBV_QPT_XRC_SEND && wr->qp_type.xrc.remote_srqn != SRQ_NUMBER)
		return EINVAL;
	return real.context.ops.post_send(qp, wr, bad);
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct ibv_context *context = REAL(ibv_open_device)(device);
	struct verbs_context *extended = verbs_get_ctx(context);

	real = *extended;
	extended->open_xrcd = open_xrcd;
	extended->create_srq_ex = create_srq;
	extended->get_srq_num = get_srq_number;
	extended->create_qp_ex = create_qp;
	context->ops.post_send = post_send;
	return context;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	int result = REAL(ibv_query_device)(context, attr);

	attr->device_cap_flags |= getenv("HAS_XRC") ? IBV_DEVICE_XRC : 0;
	return result;
}

/* Each end of XRC is given only the attributes of its own direction. */
int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	if (qp->qp_type == IBV_QPT_XRC_SEND && attr->qp_state == IBV_QPS_RTR)
		mask |= IBV_QP_MIN_RNR_TIMER | IBV_QP_MAX_DEST_RD_ATOMIC;
	return REAL(ibv_modify_qp)(qp, attr, mask);
}

struct ibv_mr *mlx5dv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length,
				    uint64_t iova, int file, int access, int own_access);

struct ibv_mr *mlx5dv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length,
				    uint64_t iova, int file, int access, int own_access)
{
	void *pages = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, file, (off_t)offset);
	__typeof__(ibv_reg_mr_iova2) *real_register =
		dlvsym(RTLD_NEXT, "ibv_reg_mr_iova2", "IBVERBS_1.8");

	(void)own_access;
	return real_register(pd, pages, length, iova, (unsigned)access);
}
