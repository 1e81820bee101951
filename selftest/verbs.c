/* The wire on verbs: one QP of RC. */
#include "base/message.h"
#include "selftest/wire.h"

#include <errno.h>
#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum { DEPTH = 8, RNR_TIMER = 12, TIMEOUT = 16, RETRIES = 7, HOP_LIMIT = 64, MOST_GIDS = 256 };

struct name {
	union ibv_gid gid;
	uint32_t qpn, mtu;
	uint16_t lid;
};

static struct ibv_context *context;
static struct ibv_port_attr port;
static uint8_t port_number, gid_index;
static struct ibv_cq *cq;
static struct ibv_qp *qp;
static struct ibv_mr *mr;
static const struct card *far;

static void *made(void *object, const char *call)
{
	if (!object)
		die("%s: %s", call, strerror(errno));
	return object;
}

static void modify(struct ibv_qp_attr attr, int mask)
{
	int error = ibv_modify_qp(qp, &attr, IBV_QP_STATE | mask);

	if (error)
		die("ibv_modify_qp: %s", strerror(error));
}

static bool find_active_port(void)
{
	for (port_number = 1; !ibv_query_port(context, port_number, &port); port_number++)
		if (port.state == IBV_PORT_ACTIVE)
			return true;
	return false;
}

static void open_device(const char *name)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);

	for (struct ibv_device **device = devices; device && *device && !context; device++) {
		if (*name && strcmp(name, ibv_get_device_name(*device)) != 0)
			continue;
		context = made(ibv_open_device(*device), "ibv_open_device");
		if (!find_active_port()) {
			ibv_close_device(context);
			context = NULL;
		}
	}
	if (!context)
		die("there is no active port on %s; ibv_devinfo lists them",
		    *name ? name : "any device");
	ibv_free_device_list(devices);
}

/* RoCE v2 over IPv4 is the likeliest to reach other nodes. */
static union ibv_gid choose_gid(void)
{
	union ibv_gid chosen = {0};
	struct ibv_gid_entry entry;
	int best = -1;

	for (int index = 0; index < MIN(port.gid_tbl_len, MOST_GIDS); index++) {
		if (ibv_query_gid_ex(context, port_number, (uint32_t)index, &entry, 0))
			continue;

		int merit = 2 * (entry.gid_type == IBV_GID_TYPE_ROCE_V2) +
			    IN6_IS_ADDR_V4MAPPED((const struct in6_addr *)entry.gid.raw);

		if (merit > best) {
			best = merit;
			gid_index = (uint8_t)index;
			chosen = entry.gid;
		}
	}
	return chosen;
}

void wire_open(struct wire_choice choice, unsigned char *memory, size_t size, struct card *own)
{
	const int remote = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;

	open_device(choice.device);

	struct ibv_pd *pd = made(ibv_alloc_pd(context), "ibv_alloc_pd");

	mr = made(ibv_reg_mr(pd, memory, size, IBV_ACCESS_LOCAL_WRITE | remote), "ibv_reg_mr");
	cq = made(ibv_create_cq(context, 2 * DEPTH, NULL, NULL, 0), "ibv_create_cq");
	qp = made(ibv_create_qp(pd, &(struct ibv_qp_init_attr){.send_cq = cq,
							       .recv_cq = cq,
							       .cap = {DEPTH, DEPTH, 1, 1, 0},
							       .qp_type = IBV_QPT_RC}),
		  "ibv_create_qp");
	modify((struct ibv_qp_attr){.qp_state = IBV_QPS_INIT,
				    .port_num = port_number,
				    .qp_access_flags = remote},
	       IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS);
	memcpy(own->name, &(struct name){choose_gid(), qp->qp_num, port.active_mtu, port.lid},
	       sizeof(struct name));
	own->addr = (uintptr_t)memory;
	own->key = mr->rkey;
	own->has_one_sided = true;
	snprintf(own->platform, sizeof(own->platform), "verbs on %s, port %u",
		 ibv_get_device_name(context->device), port_number);
}

void wire_connect(const struct card *other)
{
	struct name name;

	far = other;
	memcpy(&name, other->name, sizeof(name));
	modify((struct ibv_qp_attr){.qp_state = IBV_QPS_RTR,
				    .path_mtu = MIN(port.active_mtu, name.mtu),
				    .dest_qp_num = name.qpn,
				    .max_dest_rd_atomic = 1,
				    .min_rnr_timer = RNR_TIMER,
				    .ah_attr = {.grh = {name.gid, .sgid_index = gid_index,
							.hop_limit = HOP_LIMIT},
						.dlid = name.lid,
						.is_global =
							port.link_layer == IBV_LINK_LAYER_ETHERNET,
						.port_num = port_number}},
	       IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
		       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
	modify((struct ibv_qp_attr){.qp_state = IBV_QPS_RTS,
				    .timeout = TIMEOUT,
				    .retry_cnt = RETRIES,
				    .rnr_retry = RETRIES,
				    .max_rd_atomic = 1},
	       IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
		       IBV_QP_MAX_QP_RD_ATOMIC);
}

bool wire_post(enum wire_action action, size_t offset, size_t len)
{
	static const enum ibv_wr_opcode opcodes[] = {[WIRE_SEND] = IBV_WR_SEND,
						     [WIRE_WRITE] = IBV_WR_RDMA_WRITE,
						     [WIRE_READ] = IBV_WR_RDMA_READ};
	static uint64_t posted;
	struct ibv_sge bytes = {(uintptr_t)mr->addr + offset, (uint32_t)len, mr->lkey};
	struct ibv_recv_wr receive = {++posted, NULL, &bytes, 1}, *bad_receive;
	struct ibv_send_wr transmit = {posted,
				       NULL,
				       &bytes,
				       1,
				       opcodes[action],
				       IBV_SEND_SIGNALED,
				       .wr.rdma = {far->addr + offset, (uint32_t)far->key}},
			   *bad;
	int error = action == WIRE_RECEIVE ? ibv_post_recv(qp, &receive, &bad_receive)
					   : ibv_post_send(qp, &transmit, &bad);

	if (error)
		die("a post: %s", strerror(error));
	return true;
}

unsigned wire_poll(void)
{
	struct ibv_wc entry;
	int count = ibv_poll_cq(cq, 1, &entry);

	if (count < 0 || (count && entry.status)) {
		complain("an operation failed: %s",
			 count < 0 ? "ibv_poll_cq" : ibv_wc_status_str(entry.status));
		exit(EXIT_FAILURE);
	}
	return (unsigned)count;
}

void wire_close(void)
{
	struct ibv_pd *pd = mr->pd;

	ibv_destroy_qp(qp);
	ibv_destroy_cq(cq);
	ibv_dereg_mr(mr);
	ibv_dealloc_pd(pd);
	ibv_close_device(context);
}
