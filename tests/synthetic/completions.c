/* Completions that are wrong, come twice or bring an error, and those that never come by design. */
#include "builder/run.h"

static struct completion_record *deliver_one(uint64_t tag, uint64_t data)
{
	struct post *receive = post_receive(rank[1], .tag = tag, .ignore = tag ? 0xf : 0);

	return deliver(post_send(rank[0], rank[1], .tag = tag, .data = data), receive);
}

TEST(wrong_data)
{
	start_ofi(2);
	deliver_one(0, 0xabc)->data = 0;
	expect_findings("error completion-mismatch provider");
	expect_causes("data-differs");
	expect_text("CQ data 0xabc as 0x0");
	expect_payloads(1, 0, 0);

	start_verbs();
	deliver_one(0, 0xabc)->data = 0xabd;
	expect_findings("error completion-mismatch provider");
}

TEST(wrong_tag)
{
	start_ofi(2);
	deliver_one(0x11, 0)->tag = 0x12;
	expect_findings("error completion-mismatch provider");
	expect_causes("tag-differs");
	expect_text("tag 0x11 as 0x12");
}

static void cut_message(uint64_t type)
{
	start_ofi(2, .type = type);
	struct post *receive = post_receive(rank[1], .len = 2048);

	deliver(post_send(rank[0], rank[1], .len = 4096), receive);
}

TEST(wrong_length)
{
	cut_message(OFI_EP_RDM);
	expect_findings("error completion-mismatch provider");
	expect_causes("length-differs");
	expect_text("length 4096 as 2048");
}

TEST(datagram_is_cut_to_fit)
{
	cut_message(OFI_EP_DGRAM);
	expect_no_findings();
}

TEST(injected_transmit_loses_its_context)
{
	start_ofi(2);
	complete(post_send(rank[0], rank[1], .flags = OFI_INJECT))->context = 0;
	expect_findings("error completion-mismatch provider");
	expect_causes("context-lost");
	expect_text("without its context");
}

static void complete_twice(void)
{
	struct post *receive = post_receive(rank[1]), *send = post_send(rank[0], rank[1]);

	deliver(send, receive);
	complete(send);
}

TEST(duplicate)
{
	start_ofi(2);
	complete_twice();
	expect_findings("error duplicate-completion provider");
	expect_causes("completed-twice");
	expect_text("had already completed");

	start_verbs();
	complete_twice();
	expect_findings("error duplicate-completion provider");
}

TEST(completion_of_nothing)
{
	start_ofi(2);
	complete(post_send(rank[0], rank[1]))->context = 0xbad;
	expect_findings("error duplicate-completion provider");
	expect_causes("no-operation");
	expect_text("no open operation");
}

TEST(completion_that_was_not_asked_for)
{
	start_ofi(2, .selective = true);
	complete(post_send(rank[0], rank[1]));
	expect_no_findings();

	start_verbs();
	complete(post_send(rank[0], rank[1], .unsignalled = true));
	expect_findings("error duplicate-completion provider");
}

TEST(selective_completion_is_awaited_only_if_asked_for)
{
	for (int asks = 0; asks <= 1; asks++) {
		start_ofi(2, .selective = true);
		struct post *receive = post_receive(rank[1]);

		arrive(post_send(rank[0], rank[1], .flags = asks ? OFI_COMPLETION : 0), receive);
		all_poll(LONG_WAIT);
		expect_findings(asks ? "error stall provider" : "");
		expect_payloads(1, 0, 0);
	}
}

TEST(counter_ends_a_write)
{
	for (uint64_t counted = 0; counted <= 1; counted++) {
		start_ofi(2, .selective = true, .counter = true);
		post_write(rank[0], registers(rank[1]));
		reads_counter(rank[0], counted);
		struct poll_record *reads = starts_polling(rank[0], rank[0]->counter, LONG_WAIT);

		reads->head.call = CALL_CNTR_READ;
		reads->head.result = 0;
		reads->value = counted;
		polls(LONG_WAIT, rank[1]);
		exits(rank[0], 1);
		expect_causes(counted ? "too-few-operations" : "not-delivered");
	}
}

static void truncate_message(void)
{
	start_ofi(2);
	struct post *receive = post_receive(rank[1]);

	complete(post_send(rank[0], rank[1], .len = 100));
	fail(receive, OFI_ETRUNC)->olen = 36;
}

TEST(error_and_a_bad_end)
{
	truncate_message();
	exits(rank[1], 1);
	expect_findings("error error-completion application");
	expect_causes("truncated");
	expect_text("36 B did not fit");
	expect_text("fi_send of 100 B to rank 1");
	expect_text("at least 100 B, or send at most 64 B");
	expect_unverified("1 truncated");
}

TEST(truncated_message_of_a_sender_without_a_tape)
{
	start_ofi(2);
	rank[0]->process->has_no_tape = true;
	fail(post_receive(rank[1]), OFI_ETRUNC)->olen = 36;
	exits(rank[1], 1);
	expect_text("at least 100 B in place of 64 B");
	expect_no_text("this is the message");
}

static void receive_from_a_stranger(uint64_t flip)
{
	start_ofi(2, .caps = OFI_SOURCE_ERR);
	struct post *receive = post_receive(rank[1]);
	struct completion_record *entry =
		deliver(post_send(rank[0], rank[1]), receive, .flip = flip);

	entry->head.call = CALL_CQ_ERROR;
	entry->err = EADDRNOTAVAIL;
}

TEST(unknown_source_is_a_delivery)
{
	receive_from_a_stranger(0);
	expect_no_findings();
	expect_payloads(1, 0, 0);

	receive_from_a_stranger(5);
	expect_findings("error data-mismatch provider");

	start_ofi(2, .caps = OFI_SOURCE_ERR);
	fail(post_send(rank[0], rank[1]), EADDRNOTAVAIL);
	exits(rank[0], 1);
	expect_findings("error error-completion unknown");
}

TEST(error_and_recovery)
{
	truncate_message();
	expect_findings("note error-completion application");
}

TEST(error_of_unknown_cause)
{
	start_ofi(2);
	fail(post_send(rank[0], rank[1]), EIO);
	is_killed(rank[0], SIGTERM);
	expect_findings("error error-completion unknown");
	expect_causes("other-error");
	expect_text("FI_EIO");
}

TEST(cancel_is_no_error)
{
	start_ofi(2);
	struct post *send = post_send(rank[0], rank[1]);

	cancels(send);
	fail(send, ECANCELED);
	exits(rank[0], 1);
	expect_no_findings();

	start_ofi(2);
	fail(post_receive(rank[0]), ECANCELED);
	expect_no_findings();
}

TEST(cancel_that_nobody_asked_for)
{
	start_ofi(2);
	fail(post_send(rank[0], rank[1]), ECANCELED);
	exits(rank[0], 1);
	expect_findings("error error-completion unknown");
	expect_causes("cancelled");
}

TEST(error_in_an_event_queue)
{
	start_ofi(2);
	struct event_record *event = RECORD(rank[0], event, CALL_EQ_ERROR);

	event->other = rank[0]->id;
	event->err = ECONNREFUSED;
	exits(rank[0], 1);
	expect_findings("error error-completion unknown");
	expect_text("event queue of rank 0 reported FI_ECONNREFUSED");
}

TEST(flushes_belong_to_the_first_error)
{
	start_verbs();
	exits(rank[1], 0);
	struct post *first = post_send(rank[0], rank[1]), *second = post_send(rank[0], rank[1]);

	fail(first, VERBS_WC_RETRY_EXC_ERR);
	fail(second, VERBS_WC_WR_FLUSH_ERR);
	exits(rank[0], 1);
	expect_findings("error error-completion unknown");
	expect_causes("timed-out");
	expect_text("rank 1 had destroyed its QP or was gone");
	expect_text("flushed 1 request");
}

TEST(program_drains_its_qp)
{
	start_verbs();
	struct post *send = post_send(rank[0], rank[1]);

	moves_qp(rank[0], VERBS_QPS_ERR);
	fail(send, VERBS_WC_WR_FLUSH_ERR);
	exits(rank[0], 1);
	expect_no_findings();
}

TEST(peer_has_drained_its_qp)
{
	start_verbs();
	moves_qp(rank[1], VERBS_QPS_ERR);
	fail(post_send(rank[0], rank[1]), VERBS_WC_RETRY_EXC_ERR);
	exits(rank[0], 1);
	expect_findings("error error-completion unknown");
	expect_text("rank 1 had put its QP in the error state");
}

TEST(second_end_to_fail_is_a_consequence)
{
	start_verbs();
	struct post *receive = post_receive(rank[1]),
		    *send = post_send(rank[0], rank[1], .len = 100);

	fail(receive, VERBS_WC_LOC_LEN_ERR);
	fail(send, VERBS_WC_REM_INV_REQ_ERR);
	exits(rank[0], 1);
	exits(rank[1], 1);
	expect_findings("error error-completion application, note error-completion unknown");
	expect_causes("truncated, other-error");
}

TEST(asynchronous_events)
{
	start_verbs();
	gets_async_event(rank[0], VERBS_EVENT_COMM_EST, rank[0]->id);
	gets_async_event(rank[0], VERBS_EVENT_PORT_ERR, 0);
	gets_async_event(rank[1], VERBS_EVENT_QP_ACCESS_ERR, rank[1]->id);
	exits(rank[0], 1);
	exits(rank[1], 1);
	expect_findings("error error-completion unknown, note error-completion unknown");
	expect_causes("other-error, other-error");
	expect_text("device of rank 0 reported IBV_EVENT_PORT_ERR");
}

TEST(data_comes_without_its_flag)
{
	for (int status = 0; status <= 1; status++) {
		start_ofi(2);
		struct post *receive = post_receive(rank[1]);

		deliver(post_send(rank[0], rank[1], .data = 41), receive)->flags &=
			~OFI_REMOTE_CQ_DATA;
		exits(rank[1], status);
		expect_findings(status ? "error completion-mismatch provider"
				       : "warning completion-mismatch provider");
		expect_causes("data-unflagged");
		expect_text("CQ data 0x29 without FI_REMOTE_CQ_DATA");
		expect_payloads(1, 0, 0);
	}

	start_ofi(2, .cq_format = OFI_CQ_FORMAT_MSG);
	struct post *receive = post_receive(rank[1]);

	deliver(post_send(rank[0], rank[1], .data = 41), receive)->flags &= ~OFI_REMOTE_CQ_DATA;
	expect_no_findings();
}
