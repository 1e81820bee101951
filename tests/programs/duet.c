#include "duet.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

enum { PATIENCE_SECONDS = 20, GID_INDEX = 1, FIRST_PSN = 0x1234 };

struct duet duet;

static struct {
	_Atomic unsigned meetings[2];
	struct card cards[2];
	uint64_t values[2];
} * shared;

void give_up(const char *what)
{
	fprintf(stderr, "%s does not hold: %s\n", what, strerror(errno));
	exit(2);
}

double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void meet(void)
{
	unsigned meeting = ++shared->meetings[duet.leads];

	for (double end = seconds() + 2 * PATIENCE_SECONDS; shared->meetings[!duet.leads] < meeting;
	     usleep(500))
		MUST(seconds() < end);
}

uint64_t trade(uint64_t value)
{
	shared->values[duet.leads] = value;
	meet();
	value = shared->values[!duet.leads];
	meet();
	return value;
}

static void open_device(const char *name)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);

	for (struct ibv_device **device = devices; device && *device; device++)
		if (!strcmp(ibv_get_device_name(*device), name))
			duet.context = ibv_open_device(*device);
	MUST(duet.context);
	ibv_free_device_list(devices);
	MUST(duet.pd = ibv_alloc_pd(duet.context));
	duet.memory =
		mmap(NULL, MEMORY_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	MUST(duet.mr = ibv_reg_mr(duet.pd, duet.memory, MEMORY_SIZE, ALL_RIGHTS));
}

static void create_queues(const struct score *score)
{
	struct ibv_comp_channel *channel =
		score->channel ? ibv_create_comp_channel(duet.context) : NULL;
	uint32_t depth = score->depth ? score->depth : 64,
		 size = score->cq_size ? score->cq_size : 4 * depth;

	if (score->extended)
		MUST(duet.cq_ex = ibv_create_cq_ex(
			     duet.context, &(struct ibv_cq_init_attr_ex){
						   .cqe = size, .wc_flags = score->cq_fields}));
	MUST(duet.cq = duet.cq_ex ? ibv_cq_ex_to_cq(duet.cq_ex)
				  : ibv_create_cq(duet.context, (int)size, NULL, channel, 0));
	if (score->shared_receives)
		MUST(duet.srq = ibv_create_srq(duet.pd,
					       &(struct ibv_srq_init_attr){.attr = {depth, 1, 0}}));

	struct ibv_qp_init_attr_ex attr = {
		.send_cq = duet.cq,
		.recv_cq = duet.cq,
		.srq = duet.srq,
		.cap = {depth, depth, 2, 2, INLINE_SIZE},
		.qp_type = score->type ? score->type : IBV_QPT_RC,
		.pd = duet.pd,
		.comp_mask = IBV_QP_INIT_ATTR_PD |
			     (score->extended ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
		.send_ops_flags = 2 * IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD - 1};

	if (attr.qp_type == IBV_QPT_UD)
		attr.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
	MUST(duet.qp = ibv_create_qp_ex(duet.context, &attr));
}

static void connect_qp(const struct score *score)
{
	bool datagrams = score->type == IBV_QPT_UD, reliable = duet.qp->qp_type == IBV_QPT_RC;
	struct ibv_qp_attr attr = {.path_mtu = IBV_MTU_1024,
				   .qkey = QKEY,
				   .rq_psn = FIRST_PSN,
				   .sq_psn = FIRST_PSN,
				   .dest_qp_num = duet.other.qpn,
				   .qp_access_flags = ALL_RIGHTS - 1,
				   .ah_attr = {.grh = {.dgid = duet.other.gid,
						       .sgid_index = GID_INDEX,
						       .hop_limit = 1},
					       .is_global = 1,
					       .port_num = 1},
				   .max_rd_atomic = 4,
				   .max_dest_rd_atomic = 4,
				   .min_rnr_timer = 12,
				   .port_num = 1,
				   .timeout = 18,
				   .retry_cnt = 7,
				   .rnr_retry = 7};
	int masks[] = {
		IBV_QP_PKEY_INDEX | IBV_QP_PORT | (datagrams ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS),
		(datagrams ? 0 : IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN) |
			(reliable ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0),
		IBV_QP_SQ_PSN | (reliable ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
						    IBV_QP_MAX_QP_RD_ATOMIC
					  : 0)};

	if (score->tune)
		score->tune(&attr);
	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		MUST(!ibv_modify_qp(duet.qp, &attr,
				    IBV_QP_STATE | masks[attr.qp_state - IBV_QPS_INIT]));
	if (datagrams)
		MUST(duet.ah = ibv_create_ah(duet.pd, &attr.ah_attr));
}

void duet_start(struct score score)
{
	struct card *own = &shared->cards[duet.leads];

	open_device(duet.leads ? "rxe0" : "rxe1");
	create_queues(&score);
	*own = (struct card){
		.qpn = duet.qp->qp_num, .rkey = duet.mr->rkey, .memory = (uintptr_t)duet.memory};
	MUST(!ibv_query_gid(duet.context, 1, GID_INDEX, &own->gid));
	meet();
	duet.other = shared->cards[!duet.leads];
	connect_qp(&score);
	meet();
}

struct ibv_sge element(size_t offset, size_t len)
{
	return (struct ibv_sge){(uintptr_t)duet.memory + offset, (uint32_t)len, duet.mr->lkey};
}

void post_receive(uint64_t id, size_t offset, size_t len)
{
	struct ibv_sge place = element(offset, len);
	struct ibv_recv_wr wr = {id, NULL, &place, 1}, *bad;

	MUST(!(duet.srq ? ibv_post_srq_recv(duet.srq, &wr, &bad)
			: ibv_post_recv(duet.qp, &wr, &bad)));
}

struct ibv_send_wr request(enum ibv_wr_opcode opcode, struct ibv_sge *source)
{
	struct ibv_send_wr wr = {.wr_id = 7,
				 .sg_list = source,
				 .num_sge = 1,
				 .opcode = opcode,
				 .send_flags = IBV_SEND_SIGNALED};
	bool atomic = opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;

	wr.wr.rdma.remote_addr = duet.other.memory + (source->addr - (uintptr_t)duet.memory);
	*(atomic ? &wr.wr.atomic.rkey : &wr.wr.rdma.rkey) = duet.other.rkey;
	if (duet.ah) {
		wr.wr.ud.ah = duet.ah;
		wr.wr.ud.remote_qpn = duet.other.qpn;
		wr.wr.ud.remote_qkey = QKEY;
	}
	return wr;
}

static void build(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	qp->wr_id = wr->wr_id;
	qp->wr_flags = wr->send_flags;
	if (wr->opcode == IBV_WR_SEND)
		ibv_wr_send(qp);
	else if (wr->opcode == IBV_WR_SEND_WITH_IMM)
		ibv_wr_send_imm(qp, wr->imm_data);
	else if (wr->opcode == IBV_WR_RDMA_WRITE)
		ibv_wr_rdma_write(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
	else if (wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
		ibv_wr_rdma_write_imm(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr, wr->imm_data);
	else if (wr->opcode == IBV_WR_RDMA_READ)
		ibv_wr_rdma_read(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
	else if (wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP)
		ibv_wr_atomic_cmp_swp(qp, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr,
				      wr->wr.atomic.compare_add, wr->wr.atomic.swap);
	else
		ibv_wr_atomic_fetch_add(qp, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr,
					wr->wr.atomic.compare_add);
	if (duet.ah)
		ibv_wr_set_ud_addr(qp, duet.ah, wr->wr.ud.remote_qpn, wr->wr.ud.remote_qkey);
	if (wr->send_flags & IBV_SEND_INLINE)
		ibv_wr_set_inline_data(qp, (void *)wr->sg_list->addr, wr->sg_list->length);
	else
		ibv_wr_set_sge_list(qp, (size_t)wr->num_sge, wr->sg_list);
}

int post(struct ibv_send_wr *chain)
{
	struct ibv_qp_ex *qp = duet.cq_ex ? ibv_qp_to_qp_ex(duet.qp) : NULL;

	if (!qp)
		return ibv_post_send(duet.qp, chain, &chain);
	ibv_wr_start(qp);
	for (; chain; chain = chain->next)
		build(qp, chain);
	return ibv_wr_complete(qp);
}

void transmit(enum ibv_wr_opcode opcode, size_t offset, size_t len)
{
	struct ibv_sge source = element(offset, len);
	struct ibv_send_wr wr = request(opcode, &source);

	MUST(!post(&wr));
}

static int poll_once(void)
{
	if (!duet.cq_ex)
		return ibv_poll_cq(duet.cq, 1, &duet.last);
	if (ibv_start_poll(duet.cq_ex, &(struct ibv_poll_cq_attr){0}))
		return 0;
	duet.last = (struct ibv_wc){.wr_id = duet.cq_ex->wr_id, .status = duet.cq_ex->status};
	ibv_end_poll(duet.cq_ex);
	return 1;
}

/* It naps, because the guest's two CPUs must also run the driver. */
bool complete_within(int count, double limit)
{
	for (double end = seconds() + limit; count && seconds() < end;) {
		if (poll_once() <= 0)
			usleep(100);
		else if (duet.last.status)
			return false;
		else
			count--;
	}
	return !count;
}

bool complete(int count)
{
	return complete_within(count, PATIENCE_SECONDS);
}

static unsigned char byte_at(size_t at, unsigned seed)
{
	return (unsigned char)(at * 31 + at / 251 + seed * 17 + 1);
}

void fill(size_t offset, size_t len, unsigned seed)
{
	for (size_t at = 0; at < len; at++)
		duet.memory[offset + at] = byte_at(at, seed);
}

bool holds(size_t offset, size_t len, unsigned seed)
{
	for (size_t at = 0; at < len; at++)
		if (duet.memory[offset + at] != byte_at(at, seed))
			return false;
	return true;
}

void play_piece(const struct piece *pieces, int count, char **arguments)
{
	int status = 0;

	while (count == 2 && pieces->name && strcmp(pieces->name, arguments[1]) != 0)
		pieces++;
	MUST(count == 2 && pieces->name);
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	duet.leads = fork();
	setenv("PMI_RANK", duet.leads ? "0" : "1", true);
	prctl(PR_SET_PDEATHSIG, SIGKILL);

	bool well = pieces->play();

	meet();
	if (duet.leads)
		wait(&status);
	exit(!well || status);
}
