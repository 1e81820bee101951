/* Sends on a reliable QP that find no receive. */
#include "builder/run.h"

#define LONGEST_TIMER (655360 * MICROSECOND)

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

static void start_with_timer(uint64_t code)
{
	start_verbs(.unconnected = true);
	connects_qp(rank[0], rank[1]);
	connects_qp(rank[1], rank[0])->min_rnr_timer = code;
}

/* Two receives are used up, and the receiver posts one for each completion that it reads. */
static struct post *outrun_receiver(struct post **next)
{
	struct post *receives[] = {post_receive(rank[1]), post_receive(rank[1])}, *sends[3];

	for (int i = 0; i < 3; i++) {
		sends[i] = post_send(rank[0], rank[1]);
		if (i < 2)
			complete(sends[i]);
	}
	polls(3 * MILLISECOND, rank[0]);
	arrive(sends[0], receives[0]);
	*next = post_receive(rank[1]);
	arrive(sends[1], receives[1]);
	post_receive(rank[1]);
	return sends[2];
}

TEST(short_miss_costs_the_whole_timer)
{
	struct post *receive;

	start_with_timer(0);
	struct post *send = outrun_receiver(&receive);

	all_poll(LONGEST_TIMER - 3 * MILLISECOND);
	deliver(send, receive);
	expect_findings("warning receiver-not-ready application");
	expect_text("held up for 655.4 ms");
	expect_text("the most was 2");
	expect_text("min_rnr_timer to 12");

	start_with_timer(12);
	send = outrun_receiver(&receive);
	all_poll(MILLISECOND);
	deliver(send, receive);
	expect_no_findings();
}

TEST(long_timer_without_a_miss)
{
	start_with_timer(0);
	struct post *receive = post_receive(rank[1]), *send = post_send(rank[0], rank[1]);

	all_poll(LONGEST_TIMER);
	deliver(send, receive);
	expect_no_findings();
}

TEST(sender_gives_up_before_the_timer_runs_out)
{
	for (int arrives = 0; arrives <= 1; arrives++) {
		struct post *receive;

		start_with_timer(0);
		struct post *send = outrun_receiver(&receive);

		all_poll(LONGEST_TIMER / 2);
		if (arrives) {
			polls(LONGEST_TIMER / 2, rank[1]);
			arrive(send, receive);
		}
		exits(rank[0], 1);
		polls(LONG_WAIT, rank[1]);
		exits(rank[1], 1);
		expect_findings("error receiver-not-ready application");
		expect_text("each miss costs 655.4 ms");
	}
}
