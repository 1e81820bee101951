/* Which message completed which receive. */
#include "builder/run.h"

TEST(healthy_messages_in_both_apis)
{
	start_ofi(2);
	message(rank[0], rank[1]);
	message(rank[1], rank[0], .len = 100000, .tag = 5, .data = 9);
	message(rank[0], rank[0], .inject = true);
	expect_no_findings();
	expect_payloads(3, 0, 0);

	start_verbs();
	message(rank[0], rank[1], .unsignalled = true);
	message(rank[0], rank[1], .len = 100000, .data = 9);
	expect_no_findings();
	expect_payloads(2, 0, 0);
}

TEST(messages_overtake_each_other)
{
	start_ofi(2);
	struct post *first = post_send(rank[0], rank[1]), *second = post_send(rank[0], rank[1]);

	deliver(second, post_receive(rank[1]));
	deliver(first, post_receive(rank[1]));
	expect_no_findings();
	expect_payloads(2, 0, 0);
}

TEST(equal_payloads_are_told_apart_by_tag)
{
	start_ofi(2);
	struct post *lost = post_send(rank[0], rank[1], .seed = 1, .tag = 1);

	complete(lost);
	post_receive(rank[1], .tag = 1);
	message(rank[0], rank[1], .seed = 1, .tag = 2);
	all_poll(LONG_WAIT);
	expect_findings("error lost-message provider");
	expect_text("fi_tsend of 64 B with tag 0x1");
}

TEST(equal_payloads_from_two_senders)
{
	start_ofi(3);
	struct post *first = post_send(rank[0], rank[2], .seed = 1),
		    *second = post_send(rank[1], rank[2], .seed = 1);

	deliver(second, post_receive(rank[2]));
	deliver(first, post_receive(rank[2]));
	expect_no_findings();
	expect_payloads(2, 0, 0);
}

static struct completion_record *one_of_two_equal_messages_arrives(void)
{
	start_ofi(3);
	complete(post_send(rank[0], rank[2], .seed = 1));
	struct post *second = post_send(rank[1], rank[2], .seed = 1),
		    *receive = post_receive(rank[2]);

	post_receive(rank[2]);
	return deliver(second, receive);
}

TEST(nobody_is_named_for_one_of_two_equal_messages)
{
	one_of_two_equal_messages_arrives();
	all_poll(LONG_WAIT);
	expect_no_findings();
	expect_payloads(1, 0, 1);
}

TEST(source_address_tells_equal_messages_apart)
{
	struct completion_record *entry = one_of_two_equal_messages_arrives();

	entry->head.call = CALL_CQ_ENTRY_FROM;
	entry->peer = rank[1]->number;
	all_poll(LONG_WAIT);
	expect_findings("error lost-message provider");
	expect_text("from rank 0 that never reached rank 2");
}

TEST(corrupt_message_gives_back_a_send_that_arrives_later)
{
	start_ofi(2);
	struct post *good = post_send(rank[0], rank[1], .len = 4096),
		    *bad = post_send(rank[0], rank[1], .len = 4096);

	deliver(bad, post_receive(rank[1], .len = 4096), .flip = 3000);
	deliver(good, post_receive(rank[1], .len = 4096));
	expect_payloads(1, 1, 0);
	expect_damage("unknown at 2048");
}

TEST(wildcard_and_directed_receives)
{
	start_ofi(3, .caps = OFI_DIRECTED_RECV);
	struct post *directed = post_receive(rank[2], .tag = 0x10, .ignore = 0xf, .from = rank[1]),
		    *other = post_send(rank[0], rank[2], .tag = 0x13, .seed = 1);

	deliver(post_send(rank[1], rank[2], .tag = 0x13, .seed = 1), directed);
	deliver(other, post_receive(rank[2], .tag = 0x13));
	expect_no_findings();
	expect_payloads(2, 0, 0);
}

TEST(multi_receive)
{
	start_ofi(2);
	struct post *receive = post_receive(rank[1], .len = 192, .flags = OFI_MULTI_RECV);

	deliver(post_send(rank[0], rank[1]), receive);
	deliver(post_send(rank[0], rank[1]), receive, .flip = 5);
	deliver(post_send(rank[0], rank[1]), receive);
	expect_findings("error data-mismatch provider");
	expect_payloads(2, 1, 0);
}

TEST(multi_receive_buffer_is_given_back_without_a_message)
{
	start_ofi(2);
	struct post *receive = post_receive(rank[1], .len = 100, .flags = OFI_MULTI_RECV);

	deliver(post_send(rank[0], rank[1]), receive);
	complete(receive)->flags = OFI_MULTI_RECV;
	complete(post_send(rank[0], rank[1]));
	all_poll(LONG_WAIT);
	expect_no_findings();
	expect_payloads(1, 0, 1);
}

TEST(peek_leaves_the_message)
{
	start_ofi(2);
	fail(post_receive(rank[1], .tag = 1, .flags = OFI_PEEK), ENOMSG);
	struct post *send = post_send(rank[0], rank[1], .tag = 1);

	complete(post_receive(rank[1], .tag = 1, .flags = OFI_PEEK | OFI_CLAIM, .context = 8));
	deliver(send, post_receive(rank[1], .tag = 1, .flags = OFI_CLAIM, .context = 8));
	expect_no_findings();
	expect_payloads(1, 0, 0);
}

TEST(completion_without_a_length)
{
	start_ofi(2, .cq_format = OFI_CQ_FORMAT_CONTEXT);
	message(rank[0], rank[1]);
	struct post *receive = post_receive(rank[1], .len = 4096);

	deliver(post_send(rank[0], rank[1], .len = 100), receive);
	expect_no_findings();
	expect_payloads(1, 0, 1);
	expect_unverified("not told the length");
}

TEST(recorded_without_sums)
{
	start_ofi(2);
	struct post *receive = post_receive(rank[1]), *send = post_send(rank[0], rank[1]);

	send->record->sum = SUM_OFF;
	deliver(send, receive, .flip = 5)->sum = SUM_OFF;
	expect_no_findings();
	expect_unverified("1 recorded without checksums");
}

TEST(shared_receive_queue)
{
	start_verbs(.srq = true);
	struct endpoint *second = open_qp(another_endpoint(rank[1]), .srq = true),
			*third = open_qp(start_process());

	connects_qp(second, third);
	connects_qp(third, second);
	message(rank[0], rank[1], .seed = 1);
	struct post *receive = post_receive(second);

	deliver(post_send(third, second, .seed = 1), receive, .flip = 5);
	expect_payloads(1, 1, 0);
	expect_text("rank 2 at");
}

TEST(datagram_on_a_qp)
{
	start_verbs(.type = VERBS_QPT_UD);
	struct post *receive = post_receive(rank[1], .len = GRH_SIZE + 64);

	deliver(post_send(rank[0], rank[1]), receive);
	expect_no_findings();
	expect_payloads(1, 0, 0);
}

TEST(corrupt_message_behind_many_unmatched)
{
	start_ofi(2);
	for (int i = 0; i < 5000; i++)
		complete(post_send(rank[0], rank[1], .tag = 1));
	struct post *receive = post_receive(rank[1], .tag = 2);

	deliver(post_send(rank[0], rank[1], .tag = 2), receive, .flip = 5);
	expect_findings("error data-mismatch provider");
	expect_payloads(0, 1, 5000);
}
