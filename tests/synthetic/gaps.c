/* Tapes that lack something, at their end, in the middle or at their start. */
#include "builder/run.h"

static void corrupt_message(void)
{
	struct post *receive = post_receive(rank[1]);

	deliver(post_send(rank[0], rank[1]), receive, .flip = 5);
}

static void add_notice(enum call call, const char *text)
{
	struct notice_record *notice = RECORD(rank[0], notice, call);

	set_text(notice, &notice->text, text);
}

TEST(tape_stops)
{
	start_ofi(2);
	rank[1]->process->tape_stops = true;
	expect_findings("warning incomplete-tape system");
	expect_causes("gap");
	expect_text("stops before its process ended");
}

TEST(mismatch_before_a_tape_stops_counts)
{
	start_ofi(2);
	corrupt_message();
	message(rank[0], rank[1]);
	rank[1]->process->tape_stops = true;
	expect_findings("error data-mismatch provider, warning incomplete-tape system");
	expect_causes("message-differs, gap");
}

TEST(unreadable_tape_may_explain_a_mismatch)
{
	start_ofi(2);
	start_process()->process->tape_is_unreadable = true;
	corrupt_message();
	expect_findings("warning incomplete-tape system");
	expect_causes("unreadable");
}

TEST(recorder_had_to_stop)
{
	start_ofi(2);
	add_notice(CALL_TROUBLE, "the disk is full");
	expect_findings("warning incomplete-tape system");
	expect_text("the disk is full");
}

TEST(direct_verbs_may_explain_a_mismatch)
{
	start_verbs();
	add_notice(CALL_BYPASS, "mlx5dv_init_obj");
	corrupt_message();
	expect_findings("warning incomplete-tape system");
	expect_causes("bypassed");
	expect_text("mlx5dv_init_obj");
}

TEST(extension_of_a_provider)
{
	start_ofi(1);
	struct control_record *open = RECORD(rank[0], control, CALL_OPEN_OPS);

	open->object = rank[0]->domain;
	set_text(open, &open->name, "efa domain ops");
	expect_findings("note incomplete-tape unknown");
	expect_causes("extension");
	expect_text("'efa domain ops'");
}

TEST(operations_straddle_the_edges)
{
	start_ofi(2);
	struct post *receive = post_receive(rank[1]), *send = post_send(rank[0], rank[1]);

	forgets_traffic(rank[0]);
	forgets_traffic(rank[1]);
	deliver(send, receive);
	message(rank[0], rank[1]);
	expect_findings("note incomplete-tape unknown x2");
	expect_causes("starts-late");
	expect_text("--last");
	expect_payloads(1, 0, 0);
}

TEST(message_arrived_before_the_receivers_edge)
{
	start_ofi(2);
	message(rank[0], rank[1]);
	forgets_traffic(rank[1]);
	post_receive(rank[1]);
	all_poll(LONG_WAIT);
	expect_findings("note incomplete-tape unknown");
}

TEST(message_from_before_the_senders_edge_is_no_mismatch)
{
	start_ofi(2);
	struct post *forgotten = post_send(rank[0], rank[1]);

	forgets_traffic(rank[0]);
	post_send(rank[0], rank[1]);
	deliver(forgotten, post_receive(rank[1]));
	expect_findings("note incomplete-tape unknown");
}

TEST(mismatch_after_the_edges)
{
	start_ofi(2);
	forgets_traffic(rank[0]);
	forgets_traffic(rank[1]);
	message(rank[0], rank[1]);
	corrupt_message();
	expect_findings("error data-mismatch provider, note incomplete-tape unknown x2");
	expect_causes("message-differs, starts-late");
}

TEST(loss_after_the_edges)
{
	start_ofi(2);
	forgets_traffic(rank[0]);
	forgets_traffic(rank[1]);
	post_receive(rank[1]);
	complete(post_send(rank[0], rank[1]));
	all_poll(LONG_WAIT);
	expect_findings("error lost-message provider, note incomplete-tape unknown x2");
	expect_causes("never-arrived, starts-late");
}
