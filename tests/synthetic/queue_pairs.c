/* QPs that do not fit each other. */
#include "builder/run.h"

/* The settings of rank 1, which a test may spoil. */
static struct path_record *connect_both(void)
{
	start_verbs(.unconnected = true);
	connects_qp(rank[0], rank[1]);
	return connects_qp(rank[1], rank[0]);
}

static void expect_misfit(struct post *post, uint64_t status, const char *why)
{
	fail(post, status);
	exits(rank[0], 1);
	expect_findings(status == VERBS_WC_REM_ACCESS_ERR
				? "error qp-mismatch application, note error-completion application"
				: "error qp-mismatch application, note error-completion unknown");
	expect_text(why);
}

static void expect_unanswered_send(const char *why)
{
	expect_misfit(post_send(rank[0], rank[1]), VERBS_WC_RETRY_EXC_ERR, why);
}

TEST(ends_that_fit)
{
	connect_both();
	message(rank[0], rank[1]);
	complete(post_read(rank[0], registers(rank[1])));
	expect_no_findings();
}

TEST(other_psn)
{
	connect_both()->rq_psn = 5;
	expect_unanswered_send("rq_psn is 0x5");
}

TEST(other_psn_and_stuck)
{
	connect_both()->rq_psn = 5;
	post_receive(rank[1]);
	post_send(rank[0], rank[1]);
	all_poll(LONG_WAIT);
	is_killed(rank[0], SIGTERM);
	is_killed(rank[1], SIGTERM);
	expect_findings("error qp-mismatch application");
	expect_causes("psn-differs");
}

TEST(other_mtu)
{
	connect_both()->path_mtu = VERBS_MTU_512;
	expect_unanswered_send("path_mtu is 1024 at one end and 512 at the other");
	expect_causes("mtu-differs, timed-out");
}

TEST(other_mtu_without_harm)
{
	connect_both()->path_mtu = VERBS_MTU_512;
	message(rank[0], rank[1]);
	expect_findings("warning qp-mismatch application");
	expect_causes("mtu-differs");
	expect_text("went well all the same");
}

TEST(mtu_above_the_ports)
{
	start_verbs(.unconnected = true);
	connects_qp(rank[0], rank[1])->path_mtu = VERBS_MTU_4096;
	connects_qp(rank[1], rank[0])->path_mtu = VERBS_MTU_4096;
	expect_unanswered_send("active MTU of the port is 2048");
	expect_causes("mtu-too-large, timed-out");
}

TEST(peer_names_another_qp)
{
	connect_both()->dest_qp = 0x99;
	expect_unanswered_send("is connected to QP 0x99");
	expect_causes("wrong-peer, timed-out");
}

TEST(sender_names_another_qp)
{
	start_verbs(.unconnected = true);
	connects_qp(rank[0], rank[1])->dest_qp = 0x99;
	connects_qp(rank[1], rank[0]);
	expect_unanswered_send("is connected to QP 0x99");
	expect_causes("wrong-peer, timed-out");
}

TEST(peer_never_connects)
{
	start_verbs(.unconnected = true);
	connects_qp(rank[0], rank[1]);
	expect_unanswered_send("was never connected");
	expect_causes("not-connected, timed-out");
}

TEST(other_type)
{
	open_qp(start_process());
	open_qp(start_process(), .type = VERBS_QPT_UC);
	connects_qp(rank[0], rank[1]);
	connects_qp(rank[1], rank[0]);
	expect_unanswered_send("IBV_QPT_UC");
	expect_causes("type-differs, timed-out");
}

TEST(missing_right)
{
	connect_both()->rights = VERBS_ACCESS_REMOTE_READ;
	expect_misfit(post_write(rank[0], registers(rank[1])), VERBS_WC_REM_ACCESS_ERR,
		      "qp_access_flags lack");
	expect_causes("right-missing, access-denied");
}

TEST(read_depth_matters_only_to_reads)
{
	connect_both()->max_dest_rd_atomic = 1;
	message(rank[0], rank[1]);
	expect_no_findings();

	connect_both()->max_dest_rd_atomic = 1;
	expect_misfit(post_read(rank[0], registers(rank[1])), VERBS_WC_REM_INV_REQ_ERR,
		      "max_dest_rd_atomic is 1");
	expect_causes("reads-too-deep, other-error");
}

TEST(other_qkey)
{
	start_verbs(.type = VERBS_QPT_UD);
	post_receive(rank[1]);
	struct post *send = post_send(rank[0], rank[1]);

	((struct request_record *)send->record)->qkey = 0x22;
	complete(send);
	all_poll(LONG_WAIT);
	expect_findings("error qp-mismatch application");
	expect_causes("qkey-differs");
	expect_text("Q_Key 0x22");
}

TEST(qp_is_reset_and_connected_again)
{
	connect_both()->rq_psn = 5;
	post_receive(rank[1]);
	moves_qp(rank[1], VERBS_QPS_RESET);
	moves_qp(rank[1], VERBS_QPS_INIT);
	connects_qp(rank[1], rank[0]);
	message(rank[0], rank[1]);
	expect_no_findings();
	expect_payloads(1, 0, 0);
}

TEST(small_requests_pass_before_a_large_one_fails)
{
	connect_both()->path_mtu = VERBS_MTU_512;
	message(rank[0], rank[1]);
	expect_misfit(post_send(rank[0], rank[1], .len = 4 * KIB), VERBS_WC_RETRY_EXC_ERR,
		      "Set path_mtu to IBV_MTU_2048 at both ends");
}

TEST(post_before_the_connection)
{
	start_verbs(.unconnected = true);
	post_send(rank[0], rank[1])->record->head.result = -EINVAL;
	exits(rank[0], 1);
	expect_findings("error qp-mismatch application");
	expect_causes("posted-too-early");
	expect_text("still in IBV_QPS_INIT");

	start_verbs(.unconnected = true);
	post_send(rank[0], rank[1])->record->head.result = -EINVAL;
	connects_qp(rank[0], rank[1]);
	connects_qp(rank[1], rank[0]);
	message(rank[0], rank[1]);
	exits(rank[0], 1);
	expect_no_findings();
}

static void connect_by_gid(struct endpoint *endpoint, const struct endpoint *peer, uint64_t index)
{
	struct path_record *path = connects_qp(endpoint, peer);

	path->is_global = true;
	path->sgid_index = index;
	path->sgid = attach_gid(path, endpoint, index);
	path->dgid = attach_gid(path, peer, 1);
}

TEST(path_of_two_families_is_accepted_and_leads_nowhere)
{
	start_verbs(.unconnected = true, .roce = true);
	connect_by_gid(rank[0], rank[1], 0);
	connect_by_gid(rank[1], rank[0], 1);
	expect_unanswered_send("Use sgid_index 1 (::ffff:192.0.2.1)");
	expect_causes("gid-families-differ, timed-out");

	start_verbs(.unconnected = true, .roce = true);
	connect_by_gid(rank[0], rank[1], 1);
	connect_by_gid(rank[1], rank[0], 1);
	message(rank[0], rank[1]);
	expect_no_findings();
	expect_payloads(1, 0, 0);
}
