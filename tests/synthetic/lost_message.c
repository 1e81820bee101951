/* Messages that never arrive. */
#include "builder/run.h"

static void lose_message(void)
{
	post_receive(rank[1]);
	complete(post_send(rank[0], rank[1]));
}

TEST(lost_in_both_apis)
{
	start_ofi(2);
	lose_message();
	lose_message();
	all_poll(LONG_WAIT);
	expect_findings("error lost-message provider x2");
	expect_causes("never-arrived");
	expect_text("completed without an error");
	expect_unverified("2 never seen to arrive");

	start_verbs();
	lose_message();
	all_poll(LONG_WAIT);
	expect_findings("error lost-message provider");
}

TEST(loss_explains_the_waits_of_both_sides)
{
	start_ofi(2);
	post_receive(rank[1]);
	post_send(rank[0], rank[1]);
	all_poll(LONG_WAIT);
	is_killed(rank[0], SIGKILL);
	is_killed(rank[1], SIGKILL);
	expect_findings("error lost-message provider");
	expect_text("never completed");
}

TEST(loss_explains_the_wait_for_an_answer)
{
	start_ofi(2);
	lose_message();
	post_receive(rank[0]);
	all_poll(LONG_WAIT);
	is_killed(rank[0], SIGKILL);
	is_killed(rank[1], SIGKILL);
	expect_findings("error lost-message provider");
}

TEST(late_message)
{
	start_ofi(2);
	struct post *receive = post_receive(rank[1]), *send = post_send(rank[0], rank[1]);

	all_poll(LONG_WAIT);
	deliver(send, receive);
	expect_no_findings();
}

TEST(receiver_gave_up_early)
{
	start_ofi(2);
	lose_message();
	all_poll(400 * MILLISECOND);
	expect_no_findings();
}

TEST(sender_must_poll_only_under_manual_progress)
{
	for (int manual = 0; manual <= 1; manual++) {
		start_ofi(2, .manual_progress = manual);
		lose_message();
		polls(LONG_WAIT, rank[1]);
		expect_findings(manual ? "" : "error lost-message provider");
	}
}

TEST(datagram_may_be_lost)
{
	start_ofi(2, .type = OFI_EP_DGRAM);
	lose_message();
	all_poll(LONG_WAIT);
	expect_no_findings();

	start_verbs(.type = VERBS_QPT_UC);
	lose_message();
	all_poll(LONG_WAIT);
	expect_no_findings();
}

TEST(receive_was_cancelled)
{
	start_ofi(2);
	cancels(post_receive(rank[1]));
	complete(post_send(rank[0], rank[1]));
	all_poll(LONG_WAIT);
	expect_no_findings();
}

TEST(either_tape_stops)
{
	for (int side = 0; side <= 1; side++) {
		start_ofi(2);
		lose_message();
		all_poll(LONG_WAIT);
		rank[side]->process->tape_stops = true;
		expect_findings("warning incomplete-tape system");
		expect_causes("gap");
	}
}

TEST(either_tape_is_missing)
{
	for (int side = 0; side <= 1; side++) {
		start_ofi(2);
		lose_message();
		all_poll(LONG_WAIT);
		rank[side]->process->has_no_tape = true;
		expect_no_findings();
	}
}
