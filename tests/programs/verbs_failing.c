/* Mistakes that programs make with verbs. No fault is injected. */
#include "duet.h"

#include <errno.h>
#include <stdlib.h>

#define LONG_ENOUGH 1.5

enum { HANG_SECONDS = 2 };

static bool expects_silence;

/* The follower stays, so that the leader's failure is not its absence. */
static bool leader_tries(struct ibv_send_wr wr, int more)
{
	meet();
	if (!duet.leads)
		return true;
	MUST(!post(&wr));
	for (int i = 0; i < more; i++)
		transmit(IBV_WR_RDMA_WRITE, 0, 8);

	bool well = expects_silence ? complete_within(1, LONG_ENOUGH) : complete(1);

	while (more--)
		complete_within(1, LONG_ENOUGH);
	return well;
}

static bool wrong_rkey(void)
{
	duet_start((struct score){0});

	struct ibv_sge data = element(0, 4096);

	duet.other.rkey += 0x100;

	struct ibv_send_wr wr = request(IBV_WR_RDMA_WRITE, &data);

	duet.other.rkey -= 0x100;
	return leader_tries(wr, 3);
}

static bool past_the_region(void)
{
	duet_start((struct score){0});

	struct ibv_sge data = element(0, 4096);
	struct ibv_send_wr wr = request(IBV_WR_RDMA_WRITE, &data);

	wr.wr.rdma.remote_addr += MEMORY_SIZE - 4000;
	return leader_tries(wr, 0);
}

static bool one_message(struct score score, size_t len, size_t room)
{
	duet_start(score);

	struct ibv_sge data = element(0, len);

	if (room && !duet.leads)
		post_receive(0, 0, room);
	return leader_tries(request(IBV_WR_SEND, &data), 0);
}

static bool wrong_lkey(void)
{
	duet_start((struct score){0});

	struct ibv_sge data = element(0, 4096);

	data.lkey += 0x100;
	return leader_tries(request(IBV_WR_RDMA_WRITE, &data), 0);
}

static void retry_little(struct ibv_qp_attr *attr)
{
	attr->rnr_retry = 2;
}

static bool no_receive(void)
{
	return one_message((struct score){.tune = retry_little}, 64, 0);
}

static bool late_receive(void)
{
	duet_start((struct score){0});
	if (duet.leads)
		transmit(IBV_WR_SEND, 0, 64);
	meet();
	if (!duet.leads) {
		usleep(100000);
		post_receive(0, 0, 64);
	}
	return complete(1);
}

/* While the send waits for a receive, its buffer is filled again. */
static bool changed_in_flight(void)
{
	duet_start((struct score){0});
	if (duet.leads) {
		fill(0, 4096, 1);
		transmit(IBV_WR_SEND, 0, 4096);
		fill(0, 4096, 2);
	}
	meet();
	if (!duet.leads)
		post_receive(0, 0, 4096);
	return complete(1) && (duet.leads || holds(0, 4096, 1));
}

static void start_ahead(struct ibv_qp_attr *attr)
{
	attr->sq_psn += duet.leads ? 100 : 0;
	expects_silence = true;
}

static bool wrong_psn(void)
{
	return one_message((struct score){.tune = start_ahead}, 64, 64);
}

static void cut_smaller(struct ibv_qp_attr *attr)
{
	attr->path_mtu = duet.leads ? IBV_MTU_512 : IBV_MTU_1024;
}

static bool harmless_mtu(void)
{
	return one_message((struct score){.tune = cut_smaller}, 64, 64);
}

static void exceed_port(struct ibv_qp_attr *attr)
{
	attr->path_mtu = IBV_MTU_4096;
	expects_silence = true;
}

static bool large_mtu(void)
{
	return one_message((struct score){.tune = exceed_port}, 8192, 8192);
}

static void exceed_device(struct ibv_qp_attr *attr)
{
	attr->max_rd_atomic = 200;
}

static bool deep_reads(void)
{
	duet_start((struct score){.tune = exceed_device});
	return true;
}

static void name_another(struct ibv_qp_attr *attr)
{
	attr->dest_qp_num += duet.leads ? 1000 : 0;
	expects_silence = true;
}

static bool wrong_qpn(void)
{
	return one_message((struct score){.tune = name_another}, 64, 64);
}

static void change_qkey(struct ibv_qp_attr *attr)
{
	attr->qkey += !duet.leads;
}

static bool wrong_qkey(void)
{
	return one_message((struct score){IBV_QPT_UD, .tune = change_qkey}, 64, 128) &&
	       (duet.leads || complete_within(1, LONG_ENOUGH));
}

static bool short_receive(void)
{
	return one_message((struct score){0}, 200, 100) && complete(!duet.leads);
}

/* The program is right. Soft-RoCE's library, in version 44, takes each element to be as long as the
 * first. */
static bool uneven_elements(void)
{
	duet_start((struct score){.extended = true, .cq_fields = IBV_WC_STANDARD_FLAGS});

	struct ibv_sge pieces[] = {element(0, 100), element(100, 3000)};
	struct ibv_send_wr wr = request(IBV_WR_SEND, pieces);

	wr.num_sge = 2;
	if (duet.leads)
		fill(0, 3100, 1);
	else
		post_receive(0, 0, 4096);
	return leader_tries(wr, 0) && (duet.leads || (complete(1) && holds(0, 3100, 1)));
}

static bool never_signalled(void)
{
	duet_start((struct score){0});

	struct ibv_sge data = element(0, 4096);
	struct ibv_send_wr wr = request(IBV_WR_RDMA_WRITE, &data);

	wr.send_flags = 0;
	return !duet.leads || (!post(&wr) && complete_within(1, LONG_ENOUGH));
}

/* More completions than the CQ holds, before anybody polls. */
static bool small_cq(void)
{
	duet_start((struct score){.cq_size = 3});
	for (int i = 0; i < 12 && duet.leads; i++)
		transmit(IBV_WR_RDMA_WRITE, 0, 64);
	usleep(300000);
	return !duet.leads || complete_within(12, LONG_ENOUGH);
}

static bool take_event(void)
{
	struct ibv_cq *cq;
	void *context;

	return !ibv_get_cq_event(duet.cq->channel, &cq, &context);
}

static bool asleep(void)
{
	duet_start((struct score){.channel = true});
	post_receive(0, 0, 64);
	MUST(!ibv_req_notify_cq(duet.cq, false));
	puts("waiting");
	fflush(stdout);
	alarm(60);
	return take_event();
}

/* One chain, so that no adapter can empty the queue meanwhile. */
static bool full_send_queue(void)
{
	enum { DEPTH = 7, LENGTH = DEPTH + 3 };
	struct ibv_send_wr chain[LENGTH];

	duet_start((struct score){.depth = DEPTH});

	struct ibv_sge data = element(0, 64);

	for (int i = 0; i < LENGTH; i++) {
		chain[i] = request(IBV_WR_RDMA_WRITE, &data);
		chain[i].next = i + 1 < LENGTH ? &chain[i + 1] : NULL;
	}
	return !duet.leads || (!post(chain) && complete(LENGTH));
}

/* The message is there before the leader goes on. */
static void follower_sends(void)
{
	if (duet.leads)
		post_receive(0, 0, 64);
	meet();
	if (!duet.leads) {
		transmit(IBV_WR_SEND, 0, 64);
		MUST(complete(1));
	}
	meet();
}

static bool armed_late(void)
{
	duet_start((struct score){.channel = true});
	follower_sends();
	if (!duet.leads)
		return true;
	MUST(!ibv_req_notify_cq(duet.cq, false));
	alarm(HANG_SECONDS);
	return take_event();
}

static bool unacknowledged(void)
{
	duet_start((struct score){.channel = true});
	for (int i = 0; i < 3; i++) {
		MUST(!duet.leads || !ibv_req_notify_cq(duet.cq, false));
		follower_sends();
		MUST(!duet.leads || (take_event() && complete(1)));
	}
	if (!duet.leads)
		return true;
	ibv_ack_cq_events(duet.cq, 2);
	MUST(!ibv_destroy_qp(duet.qp));
	alarm(HANG_SECONDS);
	return !ibv_destroy_cq(duet.cq);
}

static bool route_without_grh(void)
{
	duet_start((struct score){0});
	return ibv_create_ah(duet.pd, &(struct ibv_ah_attr){.dlid = 1, .port_num = 1});
}

/* Root is exempt from the limit, so the test drops that privilege. */
static bool too_much_memory(void)
{
	enum { MORE = 16 << 20 };

	duet_start((struct score){0});
	return ibv_reg_mr(duet.pd, calloc(MORE, 1), MORE, ALL_RIGHTS);
}

/* As a runtime looks for the largest segment. */
static bool probes_memory(void)
{
	size_t size = 64 << 20;
	static char memory[64 << 20];

	duet_start((struct score){0});
	while (size && !ibv_reg_mr(duet.pd, memory, size, ALL_RIGHTS))
		size /= 2;
	return size;
}

int main(int count, char **arguments)
{
	static const struct piece pieces[] = {{"wrong_rkey", wrong_rkey},
					      {"past_the_region", past_the_region},
					      {"wrong_lkey", wrong_lkey},
					      {"no_receive", no_receive},
					      {"late_receive", late_receive},
					      {"changed_in_flight", changed_in_flight},
					      {"wrong_psn", wrong_psn},
					      {"harmless_mtu", harmless_mtu},
					      {"large_mtu", large_mtu},
					      {"deep_reads", deep_reads},
					      {"wrong_qpn", wrong_qpn},
					      {"wrong_qkey", wrong_qkey},
					      {"short_receive", short_receive},
					      {"uneven_elements", uneven_elements},
					      {"never_signalled", never_signalled},
					      {"small_cq", small_cq},
					      {"asleep", asleep},
					      {"full_send_queue", full_send_queue},
					      {"armed_late", armed_late},
					      {"unacknowledged", unacknowledged},
					      {"route_without_grh", route_without_grh},
					      {"too_much_memory", too_much_memory},
					      {"probes_memory", probes_memory},
					      {0}};

	play_piece(pieces, count, arguments);
}
