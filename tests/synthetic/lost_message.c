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

TEST(closing_hides_no_loss)
{
	start_ofi(2);

	struct post *receive = post_receive(rank[1]);

	complete(post_send(rank[0], rank[1]));
	all_poll(LONG_WAIT);
	closes(rank[1]);
	fail(receive, ECANCELED);
	expect_findings("error lost-message provider");
}

#define A_WHILE (200 * MILLISECOND)

static struct post *get_stuck(void)
{
	start_ofi(2);
	post_receive(rank[1]);

	struct post *send = post_send(rank[0], rank[1]);

	all_poll(A_WHILE);
	return send;
}

static void wait_until_killed(void)
{
	all_poll(LONG_WAIT);
	kill_all();
}

TEST(loss_explains_the_waits_of_both_sides)
{
	finds_source(get_stuck(), STILL_AS_POSTED);
	wait_until_killed();
	expect_findings("error lost-message provider");
	expect_text("never completed");
	expect_text("its source was still as posted");
}

TEST(nothing_is_known_of_a_stuck_source)
{
	get_stuck();
	wait_until_killed();
	expect_findings("error lost-message unknown");
	expect_text("are not freed before the send is over");

	start_ofi(2);
	post_receive(rank[1]);
	post_send(rank[0], rank[1], .inject = true);
	wait_until_killed();
	expect_findings("error lost-message provider");
}

TEST(source_was_freed_in_flight)
{
	finds_source(get_stuck(), NO_LONGER_READABLE);
	wait_until_killed();
	expect_findings("error buffer-reuse application");
	expect_causes("source-freed");

	start_ofi(2);
	struct post *write = post_write(rank[0], registers(rank[1]));

	finds_source(write, NO_LONGER_READABLE);
	wait_until_killed();
	expect_findings("error buffer-reuse application");
}

TEST(changed_source_does_not_stop_a_message)
{
	finds_source(get_stuck(), NOT_AS_POSTED);
	wait_until_killed();
	expect_findings("error lost-message unknown, warning buffer-reuse application");
}

TEST(source_was_freed_after_giving_up)
{
	struct post *send = get_stuck();

	all_poll(LONG_WAIT);
	finds_source(send, STILL_AS_POSTED);
	finds_source(send, NO_LONGER_READABLE);
	wait_until_killed();
	expect_findings("error lost-message provider");
}

TEST(source_was_freed_before_its_receive_was_posted)
{
	start_ofi(2);
	struct post *send = post_send(rank[0], rank[1]);

	all_poll(LONG_WAIT);
	finds_source(send, STILL_AS_POSTED);
	post_receive(rank[1]);
	finds_source(send, NO_LONGER_READABLE);
	wait_until_killed();
	expect_findings("error buffer-reuse application");
}

TEST(source_was_freed_once_it_had_arrived)
{
	start_ofi(2);
	struct post *receive = post_receive(rank[1]), *send = post_send(rank[0], rank[1]);

	arrive(send, receive);
	finds_source(send, NO_LONGER_READABLE);
	all_poll(LONG_WAIT);
	complete(send);
	expect_no_findings();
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
