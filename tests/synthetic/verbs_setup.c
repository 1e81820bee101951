/* Why calls of the verbs set-up fail. */
#include "builder/run.h"

enum {
	TO_RTR = VERBS_QP_STATE | VERBS_QP_AV | VERBS_QP_PATH_MTU | VERBS_QP_DEST_QPN |
		 VERBS_QP_RQ_PSN | VERBS_QP_MAX_DEST_RD_ATOMIC | VERBS_QP_MIN_RNR_TIMER,
	TO_RTS = VERBS_QP_STATE | VERBS_QP_SQ_PSN | VERBS_QP_TIMEOUT | VERBS_QP_RETRY_CNT |
		 VERBS_QP_RNR_RETRY | VERBS_QP_MAX_QP_RD_ATOMIC,
};

/* With values that are right, until a test spoils one. */
static struct path_record *fails_to_reach(uint64_t state, bool roce)
{
	start_verbs(.unconnected = true, .roce = roce);
	if (state == VERBS_QPS_RTS)
		moves_qp(rank[0], VERBS_QPS_RTR);

	struct path_record *path = connects_qp(rank[0], rank[1]);

	path->state = state;
	path->mask = state == VERBS_QPS_RTS ? TO_RTS : TO_RTR;
	path->head.result = -EINVAL;
	return path;
}

static struct path_record *fails_between_gids(uint64_t own, uint64_t peer)
{
	struct path_record *path = fails_to_reach(VERBS_QPS_RTR, true);

	path->is_global = true;
	path->sgid_index = own;
	path->sgid = own <= 1 ? attach_gid(path, rank[0], own) : 0;
	path->dgid = peer <= 1 ? attach_gid(path, rank[1], peer) : 0;
	return path;
}

static void expect_cause(const char *cause, const char *text)
{
	exits(rank[0], 1);
	expect_findings("error setup-failure application");
	expect_causes(cause);
	expect_text(text);
	expect_no_text("locked-memory");
	expect_no_text("CPUs");
}

static void expect_no_cause(void)
{
	exits(rank[0], 1);
	expect_findings("error setup-failure unknown");
	expect_causes("call-failed");
}

TEST(read_depth_over_the_devices)
{
	fails_to_reach(VERBS_QPS_RTS, false)->max_rd_atomic = 17;
	expect_cause("over-limit",
		     "max_rd_atomic 17 is over the device's max_qp_init_rd_atom of 16");
	expect_text("Lower max_rd_atomic from 17 to 16");

	fails_to_reach(VERBS_QPS_RTS, false)->max_rd_atomic = 16;
	expect_no_cause();
}

TEST(value_that_the_mask_does_not_name)
{
	fails_to_reach(VERBS_QPS_RTR, false)->max_rd_atomic = 17;
	expect_no_cause();
}

static void fails_to_create_cq(uint64_t size)
{
	start_verbs(.unconnected = true);
	struct open_record *cq = RECORD(rank[0], open, CALL_IBV_CREATE_CQ);

	cq->parent = rank[0]->device;
	cq->size = size;
	cq->head.result = -EINVAL;
}

TEST(queues_over_the_devices)
{
	fails_to_create_cq(MIB);
	expect_cause("over-limit", "cqe 1048576 is over the device's max_cqe of 32768");
	fails_to_create_cq(0);
	expect_cause("bad-value", "cqe is 0");

	start_verbs(.unconnected = true);
	struct pair_record *qp = RECORD(rank[0], pair, CALL_IBV_CREATE_QP_EX);

	qp->parent = rank[0]->domain;
	qp->max_recv_wr = MIB;
	qp->head.result = -ENOMEM;
	expect_cause("over-limit", "cap.max_recv_wr 1048576 is over");
}

TEST(probe_for_the_largest_cq)
{
	fails_to_create_cq(MIB);
	open_qp(another_endpoint(rank[0]));
	exits(rank[0], 1);
	expect_no_findings();
}

TEST(mtu_that_the_port_cannot_have)
{
	fails_to_reach(VERBS_QPS_RTR, false)->path_mtu = VERBS_MTU_4096;
	expect_cause("over-limit", "Lower path_mtu to IBV_MTU_2048");
	fails_to_reach(VERBS_QPS_RTR, false)->path_mtu = 1024;
	expect_cause("bad-value", "not a number of bytes");
}

TEST(remote_write_without_local_write)
{
	start_verbs();
	struct memory_record *region = RECORD(rank[0], memory, CALL_IBV_REG_MR);

	region->parent = rank[0]->domain;
	region->len = KIB;
	region->rights = VERBS_ACCESS_REMOTE_WRITE;
	region->head.result = -EINVAL;
	expect_cause("bad-value", "Add IBV_ACCESS_LOCAL_WRITE");
}

TEST(step_with_the_wrong_mask_or_state)
{
	fails_to_reach(VERBS_QPS_RTR, false)->mask ^= VERBS_QP_MIN_RNR_TIMER;
	expect_cause("wrong-mask", "Add IBV_QP_MIN_RNR_TIMER");
	fails_to_reach(VERBS_QPS_RTR, false)->mask |= VERBS_QP_SQ_PSN;
	expect_cause("wrong-mask", "Take IBV_QP_SQ_PSN out");
	fails_to_reach(VERBS_QPS_RTR, false)->mask ^= VERBS_QP_STATE;
	expect_cause("wrong-mask", "Add IBV_QP_STATE");
	fails_to_reach(VERBS_QPS_RTR, false)->state = VERBS_QPS_RTS;
	expect_cause("wrong-state", "Move it to IBV_QPS_RTR, then to IBV_QPS_RTS");
}

TEST(only_roce_needs_a_grh)
{
	fails_to_reach(VERBS_QPS_RTR, true);
	expect_cause("grh-missing", "Set is_global to 1");
	expect_text("Use sgid_index 1 (::ffff:192.0.2.1)");

	fails_to_reach(VERBS_QPS_RTR, false);
	expect_no_cause();
}

TEST(gids_of_two_families)
{
	fails_between_gids(0, 1);
	expect_cause("gid-families-differ", "its own GID is IPv6 and the peer's is IPv4");
	expect_text("Use sgid_index 1");

	fails_between_gids(1, 0);
	expect_cause("gid-families-differ", "Let the peer use an IPv4 GID");

	fails_between_gids(1, 1);
	expect_no_cause();
}

TEST(gid_that_is_not_there)
{
	fails_between_gids(9, 1);
	expect_cause("gid-missing", "no GID at sgid_index 9");
	fails_between_gids(16, 1);
	expect_cause("over-limit", "gid_tbl_len of 16");
	fails_between_gids(1, 9);
	expect_cause("gid-missing", "grh.dgid is all zeros");
}

TEST(peer_that_cannot_be_reached)
{
	fails_between_gids(1, 1)->head.result = -ETIMEDOUT;
	exits(rank[0], 1);
	expect_findings("error setup-failure unknown");
	expect_causes("gid-unreachable");
	expect_text("no way from ::ffff:192.0.2.1 to ::ffff:192.0.2.2");
}

TEST(port_is_down)
{
	start_verbs(.unconnected = true, .roce = true);
	struct port_record *port = RECORD(rank[0], port, CALL_IBV_PORT);

	*port = (struct port_record){port->head, .object = rank[0]->device, .port = 2,
				     .state = VERBS_PORT_DOWN,
				     .link_layer = VERBS_LINK_LAYER_ETHERNET};

	struct path_record *handle = RECORD(rank[0], path, CALL_IBV_CREATE_AH);

	*handle = (struct path_record){handle->head, .parent = rank[0]->domain, .port = 2,
				       .is_global = true};
	handle->head.result = -ENODATA;
	exits(rank[0], 1);
	expect_findings("error setup-failure system");
	expect_causes("port-down");
}
