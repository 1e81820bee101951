/* QPs that do not fit each other, receivers that are not ready, and queues that overflow. */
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

TEST(send_fails_for_want_of_a_receive)
{
	for (int status = 0; status <= 1; status++) {
		start_verbs();
		fail(post_send(rank[0], rank[1]), VERBS_WC_RNR_RETRY_EXC_ERR);
		exits(rank[0], status);
		expect_findings(status ? "error receiver-not-ready application, note "
					 "error-completion unknown"
				       : "warning receiver-not-ready application, note "
					 "error-completion unknown");
		expect_causes("retries-exhausted, not-ready");
	}
}

static void post_receive_after(int64_t delay)
{
	start_verbs();
	struct post *send = post_send(rank[0], rank[1]);

	all_poll(delay);
	deliver(send, post_receive(rank[1]));
}

TEST(send_waits_for_a_receive)
{
	post_receive_after(20 * MILLISECOND);
	expect_findings("warning receiver-not-ready application");
	expect_causes("send-delayed");
	expect_text("held up for 20");

	post_receive_after(5 * MILLISECOND);
	expect_no_findings();
}

TEST(receiver_is_only_slow_to_poll)
{
	start_verbs();
	struct post *receive = post_receive(rank[1]), *send = post_send(rank[0], rank[1]);

	pass(50 * MILLISECOND);
	deliver(send, receive);
	expect_no_findings();
}

static void post_writes(int count, int completed)
{
	struct region *region = registers(rank[1]);
	struct post *writes[8];

	for (int i = 0; i < count; i++)
		writes[i] = post_write(rank[0], region);
	for (int i = 0; i < completed; i++)
		complete(writes[i]);
	all_poll(LONG_WAIT);
}

TEST(cq_is_owed_more_than_it_holds)
{
	start_verbs(.cq_size = 4);
	post_writes(4, 4);
	expect_no_findings();

	start_verbs(.cq_size = 4);
	post_writes(6, 6);
	expect_findings("warning queue-overflow application");
	expect_causes("cq-too-small");
	expect_text("room for 4 was owed up to 6");
}

TEST(cq_loses_completions)
{
	start_verbs(.cq_size = 4);
	post_writes(6, 4);
	expect_findings("error queue-overflow application");
	expect_text("some of them never came");
}

TEST(receivers_cq_is_too_small)
{
	start_verbs(.cq_size = 4);
	for (int i = 0; i < 6; i++) {
		post_receive(rank[1]);
		complete(post_send(rank[0], rank[1]));
	}
	expect_findings("warning queue-overflow application");
	expect_text("a CQ of rank 1");
}

TEST(overrun_is_reported)
{
	start_verbs();
	gets_async_event(rank[0], VERBS_EVENT_CQ_ERR, rank[0]->cq);
	exits(rank[0], 1);
	expect_findings("error queue-overflow application");
	expect_causes("cq-overran");

	start_ofi(2);
	starts_polling(rank[0], rank[0]->cq, 0)->head.result = -OFI_EOVERRUN;
	expect_findings("warning queue-overflow application");
	expect_text("a CQ of rank 0 overran");
}

TEST(send_queue_fills_with_unsignalled_work)
{
	for (int every = 4; every <= 5; every++) {
		start_verbs(.max_send_wr = 4);
		for (int i = 1; i <= every; i++)
			message(rank[0], rank[1], .unsignalled = i < every);
		expect_findings(every == 4 ? "" : "warning queue-overflow application");
		expect_causes(every == 4 ? "" : "none-signalled");
	}
}
