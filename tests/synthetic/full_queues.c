/* CQs, send queues and receive queues that are too small for what they are given. */
#include "builder/run.h"

enum { DEPTH = 4, CONTEXT = 77 };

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

TEST(send_queue_holds_all_that_is_ever_sent)
{
	start_verbs(.max_send_wr = DEPTH);
	for (int i = 0; i < DEPTH; i++)
		message(rank[0], rank[1], .unsignalled = true);
	expect_no_findings();
}

static struct request_record *refuse(struct post *post)
{
	struct request_record *record = (struct request_record *)post->record;

	record->head.result = -ENOMEM;
	return record;
}

static struct region *fill_send_queue(struct post **writes, bool unsignalled)
{
	start_verbs(.max_send_wr = DEPTH);
	struct region *region = registers(rank[1]);

	for (int i = 0; i < DEPTH; i++)
		writes[i] = post_write(rank[0], region, .unsignalled = unsignalled);
	return region;
}

static void complete_all(struct post **writes)
{
	for (int i = 0; i < DEPTH; i++)
		complete(writes[i]);
}

TEST(program_fails_at_a_full_send_queue)
{
	struct post *writes[DEPTH];
	struct region *region = fill_send_queue(writes, false);
	struct request_record *first_of_three = refuse(post_write(rank[0], region));

	first_of_three->count = 3;
	exits(rank[0], 1);
	expect_findings("error queue-overflow application");
	expect_causes("send-queue-full");
	expect_text("its send queue of 4 was full");
	expect_text("Raise cap.max_send_wr from 4 to at least 7");
}

TEST(program_polls_and_tries_again)
{
	for (int status = 0; status <= 1; status++) {
		struct post *writes[DEPTH];
		struct region *region = fill_send_queue(writes, false);

		refuse(post_write(rank[0], region, .context = CONTEXT));
		complete_all(writes);
		complete(post_write(rank[0], region, .context = CONTEXT));
		exits(rank[0], status);
		expect_no_findings();
	}
}

TEST(program_posts_as_much_as_fits)
{
	struct post *writes[DEPTH];
	struct region *region = fill_send_queue(writes, false);

	refuse(post_write(rank[0], region));
	complete_all(writes);
	expect_no_findings();
}

TEST(program_waits_for_the_refused_request)
{
	struct post *writes[DEPTH];

	fill_send_queue(writes, false);
	post_receive(rank[1]);
	refuse(post_send(rank[0], rank[1]));
	complete_all(writes);
	all_poll(LONG_WAIT);
	kill_all();
	expect_findings("error queue-overflow application");
	expect_causes("send-queue-full");
}

TEST(program_tries_again_without_polling)
{
	struct post *writes[DEPTH];
	struct region *region = fill_send_queue(writes, false);
	struct request_record *tries = refuse(post_write(rank[0], region));

	tries->head.repeats = 1000;
	tries->head.span = LONG_WAIT;
	pass(LONG_WAIT);
	kill_all();
	expect_findings("error queue-overflow application");
	expect_text("its CQ was not polled between the tries");
}

TEST(unsignalled_work_fills_the_queue_for_good)
{
	struct post *writes[DEPTH];
	struct region *region = fill_send_queue(writes, true);

	refuse(post_write(rank[0], region));
	exits(rank[0], 1);
	expect_findings("error queue-overflow application");
	expect_causes("none-signalled");
	expect_text("IBV_SEND_SIGNALED on at least one request in 4");
}

TEST(queue_is_full_because_its_first_send_is_stuck)
{
	start_verbs(.max_send_wr = DEPTH);
	for (int i = 0; i < DEPTH; i++)
		post_send(rank[0], rank[1]);
	refuse(post_send(rank[0], rank[1]));
	all_poll(LONG_WAIT);
	kill_all();
	expect_findings("error stall application");
	expect_causes("no-receive");
}

static void fill_receive_queue(struct post **receives, bool srq, int refused)
{
	start_verbs(.max_recv_wr = DEPTH, .srq = srq);
	for (int i = 0; i < DEPTH; i++)
		receives[i] = post_receive(rank[1]);
	while (refused--)
		refuse(post_receive(rank[1]));
}

TEST(program_fails_at_a_full_receive_queue)
{
	struct post *receives[DEPTH];

	for (int srq = 0; srq <= 1; srq++) {
		fill_receive_queue(receives, srq, 1);
		exits(rank[1], 1);
		expect_findings("error queue-overflow application");
		expect_causes("receive-queue-full");
		expect_text(srq ? "attr.max_wr from 4" : "cap.max_recv_wr from 4");
	}
	fill_receive_queue(receives, false, 1);
	deliver(post_send(rank[0], rank[1]), receives[0]);
	exits(rank[1], 1);
	expect_no_findings();
}

TEST(refused_receives_are_missed_later)
{
	for (int refused = 1; refused <= 3; refused += 2) {
		struct post *receives[DEPTH];

		fill_receive_queue(receives, false, refused);
		for (int i = 0; i < DEPTH; i++)
			deliver(post_send(rank[0], rank[1]), receives[i]);
		post_send(rank[0], rank[1]);
		all_poll(LONG_WAIT);
		kill_all();
		expect_findings(
			refused > 1
				? "error queue-overflow application"
				: "error stall application, warning queue-overflow application");
		expect_text("no receive was left for it");
	}
}

TEST(request_is_too_large_for_its_slot)
{
	for (int gives_up = 0; gives_up <= 1; gives_up++) {
		start_verbs();
		refuse(post_send(rank[0], rank[1], .len = 900))->send_flags |= VERBS_SEND_INLINE;
		if (!gives_up)
			message(rank[0], rank[1], .len = 900);
		exits(rank[0], gives_up);
		expect_causes(gives_up ? "request-too-large" : "");
		if (gives_up)
			expect_text("cap.max_inline_data of 900 or more");
	}
}
