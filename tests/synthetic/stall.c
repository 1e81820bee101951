/* Who waits for whom, and why. */
#include "builder/run.h"

static void hang(void)
{
	all_poll(LONG_WAIT);
	kill_all();
}

TEST(short_wait_is_no_stall)
{
	start_ofi(2);
	post_send(rank[0], rank[1]);
	all_poll(400 * MILLISECOND);
	kill_all();
	expect_no_findings();
}

TEST(spare_receive_is_no_stall)
{
	start_ofi(2);
	post_receive(rank[1]);
	all_poll(LONG_WAIT);
	expect_no_findings();
}

TEST(cycle)
{
	start_ofi(5, .caps = OFI_DIRECTED_RECV);
	for (int i = 0; i < 5; i++) {
		post_receive(rank[i], .from = rank[(i + 1) % 5]);
		blocks(rank[i]);
	}
	pass(LONG_WAIT);
	kill_all();
	expect_findings("error stall unknown x5");
	expect_causes("deadlock");
	expect_text("deadlock: rank 0 waits for rank 1");
	expect_text("cycle of 5");
	expect_standstill(
		"blocked for 1, blocked for 2, blocked for 3, blocked for 4, blocked for 0");
}

TEST(chain_behind_a_root_that_does_not_wait)
{
	static const struct {
		uint64_t busy;
		const char *standstill;
	} roots[] = {{0, "polling for 1, polling for 2, away"},
		     {1, "polling for 1, polling for 2, asleep"},
		     {100, "polling for 1, polling for 2, computing"}};

	for (size_t i = 0; i < countof(roots); i++) {
		start_ofi(3, .caps = OFI_DIRECTED_RECV);
		post_receive(rank[0], .from = rank[1]);
		post_receive(rank[1], .from = rank[2]);
		polls(LONG_WAIT, rank[0], rank[1]);
		is_killed(rank[2], SIGTERM)->busy = roots[i].busy;
		kill_all();
		expect_findings("error stall unknown x2");
		expect_causes("no-message");
		expect_text("in vain for rank 2");
		expect_text("1 more process waits in turn: rank 0");
		expect_standstill(roots[i].standstill);
	}
}

TEST(root_is_gone)
{
	start_ofi(2, .caps = OFI_DIRECTED_RECV);
	exits(rank[1], 0);
	post_receive(rank[0], .from = rank[1]);
	hang();
	expect_findings("error stall unknown");
	expect_text("for rank 1, which exited with status 0");
	expect_standstill("polling for 1, gone");
}

TEST(receive_from_anyone_names_those_that_do_not_wait)
{
	start_ofi(3);
	post_receive(rank[0]);
	post_receive(rank[1]);
	polls(LONG_WAIT, rank[0], rank[1]);
	kill_all();
	expect_findings("error stall unknown x2");
	expect_text("only rank 2 did not wait");
}

TEST(other_tag)
{
	start_ofi(2);
	post_receive(rank[1], .tag = 0x11);
	post_send(rank[0], rank[1], .tag = 0x13);
	all_poll(LONG_WAIT);
	expect_findings("error stall application x2");
	expect_causes("tag-differs");
	expect_text("tag 0x11");
	expect_text("tag 0x13");
}

TEST(no_receive_posted)
{
	start_ofi(2);
	post_send(rank[0], rank[1]);
	hang();
	expect_findings("error stall application");
	expect_causes("no-receive");
	expect_text("rank 1 has no receive posted");

	start_verbs();
	post_send(rank[0], rank[1]);
	hang();
	expect_findings("error stall application");
}

TEST(target_does_not_poll)
{
	for (int manual = 0; manual <= 1; manual++) {
		start_ofi(2, .manual_progress = manual);
		post_write(rank[0], registers(rank[1]));
		polls(LONG_WAIT, rank[0]);
		kill_all();
		expect_findings(manual ? "error stall application" : "error stall unknown");
		expect_text(manual ? "rank 1 made no call after the post"
				   : "rank 1 did all that it needs to");
		expect_causes(manual ? "no-progress" : "not-delivered");
	}
}

TEST(send_arrives_and_never_completes)
{
	start_ofi(2);
	struct post *receive = post_receive(rank[1]);

	arrive(post_send(rank[0], rank[1]), receive);
	all_poll(LONG_WAIT);
	expect_findings("error stall provider");
	expect_causes("no-completion");
	expect_text("rank 1 received it at");
}

TEST(target_has_closed_its_endpoint)
{
	start_ofi(2);
	post_send(rank[0], rank[1]);
	closes(rank[1]);
	polls(LONG_WAIT, rank[0]);
	expect_findings("error stall unknown");
	expect_causes("peer-gone");
	expect_text("rank 1 had closed its endpoint");
}

TEST(target_has_no_tape)
{
	start_ofi(2);
	rank[1]->process->has_no_tape = true;
	post_send(rank[0], rank[1]);
	hang();
	expect_findings("error stall unknown");
	expect_causes("peer-unrecorded");
	expect_text("no whole tape of the other side");
}

TEST(targets_qp_is_in_error)
{
	start_verbs();
	moves_qp(rank[1], VERBS_QPS_ERR);
	post_send(rank[0], rank[1]);
	hang();
	expect_findings("error stall unknown");
	expect_causes("peer-down");
	expect_text("QP of rank 1 was in error");
}

TEST(sender_leaves_before_the_completion)
{
	start_ofi(2, .manual_progress = true);
	post_receive(rank[1]);
	post_send(rank[0], rank[1]);
	exits(rank[0], 0);
	hang();
	expect_findings("error stall application");
	expect_causes("sender-left");
	expect_text("its sender closed the endpoint, or left");
}

static void refuse_send(void)
{
	struct record *tries = &post_send(rank[0], rank[1])->record->head;

	tries->result = -EAGAIN;
	tries->repeats = 999;
	tries->span = LONG_WAIT;
}

TEST(post_is_refused_for_ever)
{
	start_ofi(2, .manual_progress = true);
	refuse_send();
	all_poll(LONG_WAIT);
	expect_findings("error stall unknown");
	expect_causes("post-refused");
	expect_text("refused with FI_EAGAIN 1000 times");

	start_ofi(2, .manual_progress = true);
	refuse_send();
	pass(LONG_WAIT);
	expect_findings("error stall application");
	expect_causes("no-progress");
	expect_text("no queue was polled between the tries");
}

TEST(post_is_accepted_in_the_end)
{
	start_ofi(2);
	refuse_send();
	all_poll(LONG_WAIT);
	message(rank[0], rank[1]);
	expect_no_findings();
}

TEST(message_completes_in_a_queue_that_nobody_polls)
{
	start_ofi(2, .receive_cq = true);
	post_receive(rank[1]);
	complete(post_send(rank[0], rank[1]));
	hang();
	expect_findings("error stall application");
	expect_causes("cq-not-polled");
	expect_text("a CQ that nobody polls");
}

TEST(transmit_completes_in_a_queue_that_nobody_polls)
{
	start_ofi(2, .receive_cq = true);
	struct post *receive = post_receive(rank[1]);

	arrive(post_send(rank[0], rank[1]), receive);
	starts_polling(rank[0], rank[0]->receive_cq, LONG_WAIT);
	pass(LONG_WAIT);
	kill_all();
	expect_findings("error stall application");
	expect_text("this completes in a CQ that nobody polls");
}

TEST(request_was_never_signalled)
{
	start_verbs();
	message(rank[0], rank[1], .unsignalled = true);
	exits(rank[1], 0);
	hang();
	expect_findings("error stall application");
	expect_causes("not-signalled");
	expect_text("without IBV_SEND_SIGNALED");
}

TEST(error_that_nobody_read)
{
	start_ofi(2);
	post_receive(rank[1]);
	complete(post_send(rank[0], rank[1], .len = 100));
	starts_polling(rank[1], rank[1]->cq, LONG_WAIT)->head.result = -OFI_EAVAIL;
	pass(LONG_WAIT);
	kill_all();
	expect_findings("error stall application");
	expect_causes("error-unread");
	expect_text("nobody read it");
}

TEST(call_never_returns)
{
	start_ofi(1);
	RECORD(rank[0], control, CALL_CLOSE)->head.result = RESULT_UNFINISHED;
	pass(LONG_WAIT);
	kill_all();
	expect_findings("error stall unknown");
	expect_causes("call-blocked");
	expect_text("the return of fi_close");
	expect_standstill("blocked");
}

TEST(root_of_64_processes)
{
	start_ofi(64, .caps = OFI_DIRECTED_RECV);
	for (int i = 1; i < 64; i++) {
		post_receive(rank[i ^ 37], .from = rank[(i / 2) ^ 37]);
		blocks(rank[i ^ 37]);
	}
	pass(LONG_WAIT);
	kill_all();
	expect_findings("error stall unknown x63");
	expect_text("in vain for rank 37");
}

TEST(sender_does_not_poll)
{
	for (int way = 0; way < 3; way++) {
		start_ofi(2, .manual_progress = way < 2);
		post_receive(rank[1]);
		post_send(rank[0], rank[1], .inject = way == 1);
		polls(LONG_WAIT, rank[1]);
		exits(rank[1], 1);
		expect_causes(way < 2 ? "no-progress" : "never-arrived");
		expect_text(way < 2 ? "rank 0 made no call after the post" : "never reached");
	}
}

TEST(target_watches_its_memory_without_a_call)
{
	for (int way = 0; way < 4; way++) {
		start_ofi(2, .manual_progress = way != 2);
		complete(post_write(rank[0], registers(rank[1])));
		pass(LONG_WAIT);
		if (way == 1)
			polls(MILLISECOND, rank[1]);
		exits(rank[1], way != 3);
		expect_findings(way < 2 ? "error stall application" : "");
	}
}

TEST(writer_does_not_poll)
{
	start_ofi(2, .manual_progress = true);
	post_write(rank[0], registers(rank[1]));
	polls(LONG_WAIT, rank[1]);
	kill_all();
	expect_findings("error stall application");
	expect_text("rank 0 made no call after the post");
}

TEST(peer_of_a_first_contact_does_not_poll)
{
	start_ofi(2, .manual_progress = true);
	refuse_send();
	polls(LONG_WAIT, rank[0]);
	kill_all();
	expect_findings("error stall application");
	expect_causes("no-progress");
	expect_text("rank 1 made no call after the post");
}

TEST(near_miss_differs_in_one_way)
{
	start_ofi(3, .caps = OFI_DIRECTED_RECV);
	post_receive(rank[1], .tag = 0x11, .from = rank[2]);
	complete(post_send(rank[0], rank[1], .tag = 0x13));
	hang();
	expect_causes("no-message");
	expect_text("in vain for rank 2");

	start_ofi(2);
	post_receive(rank[1], .tag = 0x11, .len = 8);
	complete(post_send(rank[0], rank[1], .tag = 0x13, .len = 64));
	hang();
	expect_causes("no-message");

	start_ofi(2);
	post_receive(rank[1]);
	complete(post_send(rank[0], rank[1], .tag = 0x13));
	hang();
	expect_causes("tagging-differs");
	expect_text("Send without a tag, or receive with tag 0x13.");
}

TEST(operation_with_every_reason_to_complete_leads)
{
	start_ofi(2);
	struct post *receive = post_receive(rank[1], .tag = 5);

	post_send(rank[0], rank[1], .tag = 6);
	arrive(post_send(rank[0], rank[1], .tag = 5), receive);
	all_poll(LONG_WAIT);
	expect_findings("error stall provider");
	expect_text("the completion of fi_tsend of 64 B with tag 0x5");
}

TEST(inject_is_awaited_only_by_one_who_never_went_on_from_it)
{
	for (int knows = 0; knows <= 1; knows++) {
		start_ofi(2);
		for (int round = 0; round <= knows; round++) {
			struct post *receive = post_receive(rank[1]);

			message(rank[1], rank[0]);
			arrive(post_send(rank[0], rank[1], .inject = true), receive);
		}
		exits(rank[1], 0);
		hang();
		expect_causes(knows ? "idle" : "not-signalled");
	}
}

TEST(message_that_came_just_before_the_end_is_not_neglected)
{
	start_ofi(2, .receive_cq = true);
	post_receive(rank[1]);
	polls(LONG_WAIT, rank[1]);
	complete(post_send(rank[0], rank[1]));
	polls(MILLISECOND, rank[1]);
	kill_all();
	expect_causes("idle");
}

TEST(polls_with_a_count_of_zero_do_not_accuse_the_provider)
{
	for (int receiver_only = 0; receiver_only < 2; receiver_only++) {
		start_ofi(2);

		struct post *receive = post_receive(rank[1]), *send = post_send(rank[0], rank[1]);
		struct endpoint *careless = rank[receiver_only], *other = rank[!receiver_only];

		if (receiver_only)
			complete(send);
		else
			arrive(send, receive);
		starts_polling(careless, careless->cq, LONG_WAIT)->count = 0;
		polls(LONG_WAIT, other);
		kill_all();
		expect_findings("error stall application");
		expect_causes("cq-not-polled");
	}
}

TEST(cycle_through_an_endpoint_that_is_not_polled_is_no_deadlock)
{
	start_ofi(2, .manual_progress = true, .caps = OFI_DIRECTED_RECV);

	struct endpoint *bulk = open_ofi(another_endpoint(rank[1]), .manual_progress = true);

	inserts(rank[0], bulk);
	post_receive(rank[1], .from = rank[0]);
	post_read(rank[0], registers(bulk));
	polls(LONG_WAIT, rank[0], rank[1]);
	kill_all();
	expect_findings("error stall application x2");
	expect_causes("no-progress");
}

TEST(refused_send_is_never_made_again)
{
	start_ofi(2);
	post_receive(rank[0]);
	post_receive(rank[1]);
	post_send(rank[0], rank[1])->record->head.result = -EAGAIN;
	all_poll(LONG_WAIT);
	kill_all();
	expect_findings("error stall application x2");
	expect_causes("post-dropped");
}

TEST(message_completes_at_its_sender_and_finds_no_receive)
{
	start_ofi(2);
	message(rank[0], rank[1]);
	post_receive(rank[0]);
	complete(post_send(rank[0], rank[1]));
	all_poll(LONG_WAIT);
	kill_all();
	expect_findings("error stall application x2");
	expect_causes("no-receive");
	expect_text("and it posted no other");
}
