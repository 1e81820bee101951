/*
 * verbs: nanoseconds for a call and for an empty poll, as a JSON array. It is the loop of calls.c
 * on a QP that is connected to itself.
 */
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/time.h"

enum { ROUNDS = 20000, CALLS_PER_ROUND = 3, POLLS = 200000, DEPTH = 256, GID_INDEX = 1 };

static struct {
	uint64_t out[8], in[8];
} buffers;

static void must(bool holds, const char *what)
{
	if (!holds) {
		fprintf(stderr, "verbs: cannot %s\n", what);
		exit(1);
	}
}

static void connect_to_itself(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT,
				   .port_num = 1,
				   .path_mtu = IBV_MTU_1024,
				   .dest_qp_num = qp->qp_num,
				   .min_rnr_timer = 1,
				   .timeout = 20,
				   .retry_cnt = 7,
				   .ah_attr = {.is_global = 1,
					       .port_num = 1,
					       .grh = {.sgid_index = GID_INDEX, .hop_limit = 1}}};

	must(!ibv_query_gid(qp->context, 1, GID_INDEX, &attr.ah_attr.grh.dgid), "get a GID");
	must(!ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
	     "reach INIT");
	attr.qp_state = IBV_QPS_RTR;
	must(!ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				    IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
				    IBV_QP_MIN_RNR_TIMER),
	     "reach RTR");
	attr.qp_state = IBV_QPS_RTS;
	must(!ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				    IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC),
	     "reach RTS");
}

static void await(struct ibv_cq *cq)
{
	struct ibv_wc entry;

	for (int left = POLLS; ibv_poll_cq(cq, 1, &entry) != 1;)
		must(--left, "get a completion");
	must(!entry.status, "complete a request");
}

/* The send is inline, as fi_inject is, and signalled only as often as its queue needs. */
static void pass_message(struct ibv_qp *qp, uint32_t key, int round)
{
	bool signalled = round % (DEPTH / 2) == 0;
	struct ibv_sge in = {(uintptr_t)buffers.in, sizeof(buffers.in), key},
		       out = {(uintptr_t)buffers.out, sizeof(buffers.out), key};
	struct ibv_recv_wr receive = {.sg_list = &in, .num_sge = 1}, *bad_receive;
	struct ibv_send_wr send = {.sg_list = &out,
				   .num_sge = 1,
				   .opcode = IBV_WR_SEND,
				   .send_flags =
					   IBV_SEND_INLINE | (signalled ? IBV_SEND_SIGNALED : 0)},
			   *bad_send;

	buffers.out[round % 8] = (uint64_t)round;
	must(!ibv_post_recv(qp, &receive, &bad_receive), "post a receive");
	must(!ibv_post_send(qp, &send, &bad_send), "post a send");
	await(qp->recv_cq);
	if (signalled)
		await(qp->send_cq);
}

int main(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = devices && *devices ? ibv_open_device(*devices) : NULL;
	struct ibv_pd *pd = context ? ibv_alloc_pd(context) : NULL;
	struct ibv_wc entry;

	must(pd, "open a device");

	struct ibv_mr *mr = ibv_reg_mr(pd, &buffers, sizeof(buffers), IBV_ACCESS_LOCAL_WRITE);
	struct ibv_qp *qp = ibv_create_qp(
		pd, &(struct ibv_qp_init_attr){.send_cq = ibv_create_cq(context, 8, NULL, NULL, 0),
					       .recv_cq = ibv_create_cq(context, 8, NULL, NULL, 0),
					       .cap = {DEPTH, 8, 1, 1, sizeof(buffers.out)},
					       .qp_type = IBV_QPT_RC});

	must(mr && qp, "create a QP");
	connect_to_itself(qp);

	int64_t start = time_now();

	for (int round = 0; round < ROUNDS; round++)
		pass_message(qp, mr->lkey, round);

	int64_t middle = time_now();

	for (int i = 0; i < POLLS; i++)
		ibv_poll_cq(qp->recv_cq, 1, &entry);
	printf("[%.1f, %.1f]\n", (double)(middle - start) / ROUNDS / CALLS_PER_ROUND,
	       (double)(time_now() - middle) / POLLS);
	return 0;
}
