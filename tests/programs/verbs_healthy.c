/* Correct uses of verbs, each with something that a recorder could trip over. */
#include "duet.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/mlx5dv.h>
#include <sys/mman.h>
#include <sys/param.h>

enum { SLOT = 16384, WRITTEN = 32 * SLOT, LONG_CHAIN = 1500 };

/* Five messages, which share one wr_id at each end and differ in their buffers. */
static bool send_all_kinds(void)
{
	struct ibv_sge pieces[] = {element(0, 40), element(SLOT, 3000), element(2 * SLOT, 100),
				   element(3 * SLOT, 100)};
	struct ibv_send_wr chain[] = {
		request(IBV_WR_SEND, &pieces[0]), request(IBV_WR_SEND_WITH_IMM, &pieces[1]),
		request(IBV_WR_SEND, &pieces[2]), request(IBV_WR_SEND, &pieces[3])};

	for (unsigned i = 0; i < 5 && !duet.leads; i++)
		post_receive(duet.srq ? i : 0, (size_t)i * SLOT, SLOT);
	meet();
	if (!duet.leads)
		return complete(5) && holds(0, 40, 0) && holds(SLOT, 3000, 1) &&
		       holds(2 * SLOT + 100, 100, 3);
	for (unsigned i = 0; i < 4; i++) {
		fill((size_t)i * SLOT, pieces[i].length, i);
		chain[i].next = i < 3 ? &chain[i + 1] : NULL;
	}
	chain[0].send_flags = IBV_SEND_INLINE;
	chain[1].imm_data = htonl(0xabc);
	chain[2].num_sge = 2;
	chain[2].send_flags = 0;
	MUST(!post(chain));
	fill(0, 40, 9);
	transmit(IBV_WR_SEND, 0, 1);
	return complete(3);
}

/* An unsignalled write and the header that points at it, then a write that announces itself. */
static bool announce_writes(void)
{
	struct ibv_sge data = element(WRITTEN, 20000), header = element(0, sizeof(uint64_t)),
		       start = element(0, 2048);
	struct ibv_send_wr write = request(IBV_WR_RDMA_WRITE, &data),
			   send = request(IBV_WR_SEND_WITH_IMM, &header);
	struct ibv_send_wr notifying = request(IBV_WR_RDMA_WRITE_WITH_IMM, &start);

	if (!duet.leads) {
		post_receive(1, 8 * SLOT, 64);
		post_receive(2, 9 * SLOT, 64);
		meet();
		return complete(2) && holds(WRITTEN, 20000, 5) && holds(0, 2048, 6);
	}
	meet();
	fill(WRITTEN, 20000, 5);
	memcpy(duet.memory, &write.wr.rdma.remote_addr, sizeof(uint64_t));
	write.send_flags = 0;
	write.next = &send;
	send.imm_data = htonl(20000);
	MUST(!post(&write) && complete(1));
	fill(0, 2048, 6);
	return !post(&notifying) && complete(1);
}

static bool read_and_compute(void)
{
	meet();
	if (!duet.leads)
		return true;
	memset(duet.memory + WRITTEN, 0, 20000);
	transmit(IBV_WR_RDMA_READ, WRITTEN, 20000);
	transmit(IBV_WR_ATOMIC_FETCH_AND_ADD, 20 * SLOT, 8);
	transmit(IBV_WR_ATOMIC_CMP_AND_SWP, 21 * SLOT, 8);
	return complete(3) && holds(WRITTEN, 20000, 5);
}

static bool everything_with(struct score score)
{
	duet_start(score);
	bool sent = send_all_kinds(), written = announce_writes();

	return read_and_compute() && sent && written;
}

static bool everything(void)
{
	return everything_with((struct score){0});
}

static bool built(void)
{
	return everything_with(
		(struct score){.extended = true, .cq_fields = IBV_WC_STANDARD_FLAGS});
}

static bool shared_receives(void)
{
	return everything_with((struct score){.shared_receives = true});
}

static bool datagrams_with(uint64_t fields)
{
	duet_start((struct score){IBV_QPT_UD, .extended = true, .cq_fields = fields});
	for (unsigned i = 0; i < 3 && !duet.leads; i++)
		post_receive(i, (size_t)i * SLOT, 1024);
	meet();
	for (unsigned i = 0; i < 3 && duet.leads; i++) {
		fill((size_t)i * SLOT, 900, i);
		transmit(IBV_WR_SEND, (size_t)i * SLOT, 900);
	}
	return complete(3);
}

static bool datagrams(void)
{
	return datagrams_with(IBV_WC_STANDARD_FLAGS);
}

static bool terse_completions(void)
{
	return datagrams_with(IBV_WC_EX_WITH_BYTE_LEN);
}

static bool half_a_chain(void)
{
	struct ibv_send_wr chain[4], *bad = NULL;

	duet_start((struct score){0});
	post_receive(0, SLOT, 64);
	post_receive(1, 2 * SLOT, 64);
	meet();
	if (!duet.leads)
		return complete(2);

	struct ibv_sge pieces[40];

	for (unsigned i = 0; i < 40; i++)
		pieces[i] = element(i, 1);
	for (unsigned i = 0; i < 4; i++) {
		chain[i] = request(IBV_WR_SEND, pieces);
		chain[i].next = i < 3 ? &chain[i + 1] : NULL;
	}
	chain[2].num_sge = 40;
	return ibv_post_send(duet.qp, chain, &bad) == EINVAL && bad == &chain[2] && complete(2);
}

static bool long_chain(void)
{
	static struct ibv_sge pieces[LONG_CHAIN];
	static struct ibv_send_wr chain[LONG_CHAIN];

	duet_start((struct score){.depth = LONG_CHAIN});
	fill(0, 8 * LONG_CHAIN, duet.leads);
	meet();
	for (size_t i = 0; i < LONG_CHAIN; i++) {
		pieces[i] = element(8 * i, 8);
		chain[i] = request(IBV_WR_RDMA_WRITE, &pieces[i]);
		chain[i].next = i + 1 < LONG_CHAIN ? &chain[i + 1] : NULL;
		chain[i].send_flags = chain[i].next ? 0 : IBV_SEND_SIGNALED;
	}

	bool well = !duet.leads || (!post(chain) && complete(1));

	meet();
	return well && holds(0, 8 * LONG_CHAIN, true);
}

/* On the wire this region starts at an address where the process has nothing. */
static bool displaced_region(void)
{
	enum { IOVA = 0x10000 };

	duet_start((struct score){0});

	struct ibv_mr *mr = ibv_reg_mr_iova(duet.pd, duet.memory, SLOT, IOVA, ALL_RIGHTS);

	MUST(mr);

	struct ibv_sge place = {IOVA, 2000, mr->lkey};
	struct ibv_recv_wr receive = {0, NULL, &place, 1}, *bad;
	struct ibv_send_wr send = request(IBV_WR_SEND, &place);

	fill(0, 2000, duet.leads);
	MUST(duet.leads || !ibv_post_recv(duet.qp, &receive, &bad));
	meet();
	return (!duet.leads || !post(&send)) && complete(1) && holds(0, 2000, true) &&
	       !ibv_dereg_mr(mr);
}

static bool memory_window(void)
{
	duet_start((struct score){0});

	struct ibv_mr *mr = ibv_reg_mr(duet.pd, duet.memory, SLOT, ALL_RIGHTS | IBV_ACCESS_MW_BIND);
	struct ibv_mw *window = ibv_alloc_mw(duet.pd, IBV_MW_TYPE_1);
	struct ibv_mw_bind bind = {
		1, IBV_SEND_SIGNALED, {mr, (uintptr_t)duet.memory, SLOT, IBV_ACCESS_REMOTE_WRITE}};

	MUST(mr && window && !ibv_bind_mw(duet.qp, window, &bind) && complete(1));
	duet.other.rkey = (uint32_t)trade(window->rkey);
	transmit(IBV_WR_RDMA_WRITE, 0, 100);
	return complete(1);
}

static bool drained(void)
{
	struct ibv_wc entries[8];
	int count = 0;

	duet_start((struct score){0});
	for (unsigned i = 0; i < 8; i++)
		post_receive(i, 0, 64);
	MUST(!ibv_modify_qp(duet.qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE));
	for (double end = seconds() + 0.3; count < 8 && seconds() < end; usleep(1000))
		count += ibv_poll_cq(duet.cq, 8, entries);
	return !ibv_destroy_qp(duet.qp) && !ibv_destroy_cq(duet.cq) && !ibv_dereg_mr(duet.mr) &&
	       !ibv_dealloc_pd(duet.pd) && !ibv_close_device(duet.context);
}

/* Registered pages are pinned, so the adapter needs no mapping of them. */
static bool pinned_only(void)
{
	bool good = true;

	duet_start((struct score){0});

	unsigned char *page = (unsigned char *)roundup((uintptr_t)duet.memory, SLOT);
	size_t offset = (size_t)(page - duet.memory);

	fill(offset, SLOT, duet.leads);
	for (unsigned round = 0; round < 3; round++) {
		if (round == 1 && duet.leads)
			MUST(!mprotect(page, SLOT, PROT_NONE));
		if (round == 2 && !duet.leads)
			MUST(!munmap(page, SLOT));
		if (!duet.leads)
			post_receive(round, offset, SLOT);
		meet();
		if (duet.leads)
			transmit(IBV_WR_SEND, offset, SLOT);
		good &= complete(1);
	}
	return good;
}

/* The first of these calls fails on any other adapter; the second cannot fail. */
static bool direct_verbs(void)
{
	duet_start((struct score){.extended = true});
	if (duet.leads)
		return !mlx5dv_create_cq(duet.context, &(struct ibv_cq_init_attr_ex){.cqe = 1},
					 NULL);
	return mlx5dv_qp_ex_from_ibv_qp_ex(ibv_qp_to_qp_ex(duet.qp));
}

static struct ibv_qp *connect_xrc(struct ibv_qp_init_attr_ex made_with)
{
	struct ibv_qp *qp = ibv_create_qp_ex(duet.context, &made_with);
	const int route = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	const int masks[] = {
		IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		route | (duet.leads ? 0 : IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER),
		IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			IBV_QP_MAX_QP_RD_ATOMIC};

	MUST(qp);

	struct ibv_qp_attr attr = {
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = (uint32_t)trade(qp->qp_num),
		.qp_access_flags = ALL_RIGHTS - 1,
		.ah_attr = {.grh = {duet.other.gid, .sgid_index = 1, .hop_limit = 1},
			    .sl = 3,
			    .is_global = 1,
			    .port_num = 1},
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
		.min_rnr_timer = 12,
		.port_num = 1,
		.timeout = 18,
		.retry_cnt = 7,
		.rnr_retry = 7};

	for (attr.qp_state = IBV_QPS_INIT;
	     attr.qp_state <= (duet.leads ? IBV_QPS_RTS : IBV_QPS_RTR); attr.qp_state++)
		MUST(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state - IBV_QPS_INIT]));
	return qp;
}

/* Under like_mlx5.c: a write and two messages. */
static bool xrc(void)
{
	static const enum ibv_wr_opcode opcodes[] = {IBV_WR_RDMA_WRITE, IBV_WR_SEND, IBV_WR_SEND};
	uint32_t number = 0;

	duet_start((struct score){0});

	struct ibv_xrcd *domain =
		ibv_open_xrcd(duet.context, &(struct ibv_xrcd_init_attr){.fd = -1});

	if (!duet.leads) {
		MUST(duet.srq = ibv_create_srq_ex(
			     duet.context,
			     &(struct ibv_srq_init_attr_ex){.attr = {8, 1, 0},
							    .comp_mask = IBV_SRQ_INIT_ATTR_TM - 1,
							    .srq_type = IBV_SRQT_XRC,
							    .pd = duet.pd,
							    .xrcd = domain,
							    .cq = duet.cq}));
		MUST(!ibv_get_srq_num(duet.srq, &number));
		post_receive(1, 4096, 4096);
		post_receive(2, 8192, 4096);
	}
	duet.qp = connect_xrc(
		duet.leads ? (struct ibv_qp_init_attr_ex){.send_cq = duet.cq,
							  .cap = {8, 0, 1, 0, 0},
							  .qp_type = IBV_QPT_XRC_SEND,
							  .comp_mask = IBV_QP_INIT_ATTR_PD,
							  .pd = duet.pd}
			   : (struct ibv_qp_init_attr_ex){.qp_type = IBV_QPT_XRC_RECV,
							  .comp_mask = IBV_QP_INIT_ATTR_XRCD,
							  .xrcd = domain});
	number = (uint32_t)trade(number);
	for (unsigned i = 0; duet.leads && i < 3; i++) {
		struct ibv_sge source = element(4096UL * i, 4096);
		struct ibv_send_wr wr = request(opcodes[i], &source);

		fill(4096UL * i, 4096, i + 1);
		wr.qp_type.xrc.remote_srqn = number;
		MUST(!post(&wr));
	}

	bool well = complete(duet.leads ? 3 : 2) && holds(8192, 4096, 3);

	meet();
	return well;
}

/* Under like_mlx5.c, as NCCL does. */
static bool dmabuf(void)
{
	struct ibv_mr *(*register_dmabuf)(struct ibv_pd *, uint64_t, size_t, uint64_t, int, int,
					  int) =
		dlvsym(dlopen(getenv("DRIVER"), RTLD_NOW), "mlx5dv_reg_dmabuf_mr", "MLX5_1.25");
	int file = memfd_create("dmabuf", 0);
	const uint64_t iova = 0x7000000;
	struct ibv_mr *mr;

	duet_start((struct score){0});
	ibv_set_ece(duet.qp, &(struct ibv_ece){0x15b3, 5, 0});
	MUST(!ftruncate(file, 4096) &&
	     (mr = register_dmabuf(duet.pd, 0, 4096, iova, file, ALL_RIGHTS, 0)));
	duet.other.rkey = (uint32_t)trade(mr->rkey);
	duet.other.memory = iova;
	if (duet.leads)
		transmit(IBV_WR_RDMA_WRITE, 0, 4096);

	bool well = !duet.leads || complete(1);

	meet();
	return well;
}

int main(int count, char **arguments)
{
	static const struct piece pieces[] = {{"everything", everything},
					      {"built", built},
					      {"shared_receives", shared_receives},
					      {"datagrams", datagrams},
					      {"terse_completions", terse_completions},
					      {"half_a_chain", half_a_chain},
					      {"long_chain", long_chain},
					      {"displaced_region", displaced_region},
					      {"memory_window", memory_window},
					      {"drained", drained},
					      {"pinned_only", pinned_only},
					      {"direct_verbs", direct_verbs},
					      {"xrc", xrc},
					      {"dmabuf", dmabuf},
					      {0}};

	play_piece(pieces, count, arguments);
}
