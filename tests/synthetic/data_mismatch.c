/* Messages whose bytes differ, and the races and gaps that excuse them. */
#include "builder/run.h"

enum { LEN = 8 * KIB };

static void corrupt_message(void)
{
	struct post *receive = post_receive(rank[1], .len = LEN);

	deliver(post_send(rank[0], rank[1], .len = LEN), receive, .flip = 3000);
}

TEST(placed_to_the_block)
{
	start_ofi(2);
	message(rank[0], rank[1], .len = LEN);
	corrupt_message();
	expect_findings("error data-mismatch provider");
	expect_causes("message-differs");
	expect_payloads(1, 1, 0);
	expect_damage("unknown at 2048");
	expect_text("cannot tell stale data from corrupt data");
}

TEST(on_a_qp)
{
	start_verbs();
	corrupt_message();
	expect_findings("error data-mismatch provider");
	expect_text("over mlx5_0");
}

TEST(repeats_fold_by_site)
{
	start_ofi(2);
	for (int i = 0; i < 3; i++)
		corrupt_message();
	struct post *receive = post_receive(rank[1]);

	deliver(post_send(rank[0], rank[1]), receive, .flip = 1);
	expect_findings("error data-mismatch provider x3, error data-mismatch provider");
	expect_causes("message-differs, message-differs");
}

TEST(placed_to_the_byte)
{
	start_ofi(2);
	struct post *receive = post_receive(rank[1], .len = LEN, .with_bytes = true);

	deliver(post_send(rank[0], rank[1], .len = LEN, .with_bytes = true), receive, .flip = 3000);
	expect_damage("corrupt at 3000");
	expect_text("1 byte wrong in all");
}

TEST(tail_of_zeros)
{
	start_ofi(2);
	struct post *receive = post_receive(rank[1], .len = LEN);

	deliver(post_send(rank[0], rank[1], .len = LEN), receive, .only = 4096);
	expect_damage("stale at 4096");
	expect_text("zeros");
}

static struct post *receive_into_a_used_buffer(void)
{
	struct post *first = post_receive(rank[1], .len = LEN);

	deliver(post_send(rank[0], rank[1], .len = LEN), first);
	return post_receive(rank[1], .buffer = first->options.buffer);
}

TEST(tail_of_the_previous_message)
{
	start_ofi(2);
	struct post *receive = receive_into_a_used_buffer();

	deliver(post_send(rank[0], rank[1], .len = LEN), receive, .only = 4096);
	expect_damage("stale at 4096");
	expect_text("what the buffer held before");
}

TEST(bad_block_amid_good_ones)
{
	start_ofi(2);
	struct post *receive = receive_into_a_used_buffer();

	deliver(post_send(rank[0], rank[1], .len = LEN), receive, .flip = 3000);
	expect_damage("corrupt at 2048");
}

static void expect_a_race(void)
{
	expect_no_findings();
	expect_unverified("1 another operation raced with it");
}

TEST(two_receives_share_a_buffer)
{
	start_ofi(2);
	struct post *receive = post_receive(rank[1]);

	post_receive(rank[1], .buffer = receive->options.buffer);
	deliver(post_send(rank[0], rank[1]), receive, .flip = 5);
	expect_a_race();
}

TEST(source_is_posted_again_with_other_bytes)
{
	start_ofi(2);
	struct post *first = post_send(rank[0], rank[1], .tag = 1),
		    *second =
			    post_send(rank[0], rank[1], .tag = 2, .buffer = first->options.buffer);

	deliver(first, post_receive(rank[1], .tag = 1), .flip = 5);
	deliver(second, post_receive(rank[1], .tag = 2));
	expect_a_race();
}

TEST(source_that_is_posted_again_after_its_completion_is_no_excuse)
{
	start_ofi(2);
	struct post *first = post_send(rank[0], rank[1], .tag = 1);

	complete(first);
	post_send(rank[0], rank[1], .tag = 2, .buffer = first->options.buffer);
	arrive(first, post_receive(rank[1], .tag = 1), .flip = 5);
	expect_findings("error data-mismatch provider");
}

TEST(source_is_also_a_receive_buffer)
{
	start_ofi(2);
	struct buffer *buffer = post_receive(rank[0])->options.buffer;
	struct post *receive = post_receive(rank[1]);

	deliver(post_send(rank[0], rank[1], .buffer = buffer), receive, .flip = 5);
	expect_a_race();
}

TEST(peer_writes_into_the_receive_buffer)
{
	start_ofi(2);
	struct region *region = registers(rank[1], .len = 64);
	struct post *receive = post_receive(rank[1], .buffer = region->buffer);

	complete(post_write(rank[0], region));
	deliver(post_send(rank[0], rank[1]), receive, .flip = 5);
	expect_a_race();
}

TEST(sender_without_a_tape_may_have_sent_it)
{
	start_ofi(3);
	rank[2]->process->has_no_tape = true;
	complete(post_send(rank[0], rank[1]));
	message(rank[2], rank[1]);
	expect_no_findings();
	expect_unverified("another explanation");
}

TEST(sender_whose_tape_stops_may_have_sent_it)
{
	start_ofi(2);
	complete(post_send(rank[0], rank[1]));
	rank[0]->process->tape_stops = true;
	message(rank[0], rank[1]);
	expect_findings("warning incomplete-tape system");
	expect_causes("gap");
	expect_payloads(0, 0, 1);
}

static struct post *complete_on_delivery(struct post **receive)
{
	start_ofi(2);
	*receive = post_receive(rank[1], .len = 4096);

	struct post *send =
		post_send(rank[0], rank[1], .len = 4096, .flags = OFI_DELIVERY_COMPLETE);

	complete(send);
	return send;
}

/* The sender may have told the receiver by other means, which then used its buffer. */
TEST(buffer_that_changes_after_a_promise_of_delivery)
{
	struct post *receive, *send = complete_on_delivery(&receive);

	arrive(send, receive, .flip = 3000);
	expect_no_findings();
	expect_payloads(0, 0, 1);

	send = complete_on_delivery(&receive);
	polls(MILLISECOND, rank[1]);
	arrive(send, receive, .flip = 3000);
	expect_findings("error data-mismatch provider");
}

TEST(source_that_is_found_changed_after_its_arrival)
{
	start_ofi(2);
	struct post *receive = post_receive(rank[1], .len = 4096);
	struct post *send = post_send(rank[0], rank[1], .len = 4096);

	arrive(send, receive, .flip = 3000);
	complete(send)->source_sum = sum_from_hash(1);
	expect_findings("error buffer-reuse application");
}
