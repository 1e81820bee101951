/* Whose fault wrong bytes are, by what is known of their source. */
#include "builder/run.h"

enum { LEN = 8 * KIB, CLEARED = 0, REFILLED = 7 };

#define send_long(...) post_send(rank[0], rank[1], .len = LEN, __VA_ARGS__)
#define receive_long() post_receive(rank[1], .len = LEN)

static void change_in_flight(struct post *send, uint64_t seed, int64_t until_reaped)
{
	changes_source(send, seed);
	arrive(send, receive_long(), .read_late = true);
	pass(until_reaped);
	complete(send);
}

TEST(source_changed_in_flight)
{
	start_ofi(2);
	change_in_flight(send_long(), REFILLED, 0);
	expect_findings("error buffer-reuse application");
	expect_text("the data is wrong from the block of bytes 0 to 1023");
	expect_text("Keep the 8192 B at 0x");

	start_verbs();
	change_in_flight(send_long(.summed_head = KIB), CLEARED, 0);
	expect_findings("error buffer-reuse application");
}

TEST(completion_is_read_seconds_later)
{
	start_ofi(2);
	change_in_flight(send_long(), REFILLED, 5 * SECOND);
	expect_findings("error buffer-reuse application");

	start_ofi(2);
	struct post *send = send_long();

	arrive(send, receive_long(), .flip = 3000);
	pass(5 * SECOND);
	complete(send);
	expect_findings("error data-mismatch provider");
	expect_text("still as posted");
}

TEST(source_changed_after_the_provider_took_it)
{
	start_ofi(2);
	struct post *send = send_long();

	arrive(send, receive_long());
	changes_source(send, REFILLED);
	complete(send);
	exits(rank[1], 1);
	expect_no_text("changed the buffer");
	expect_payloads(1, 0, 0);
}

TEST(nothing_is_known_of_the_source)
{
	for (uint64_t seed = CLEARED; seed <= REFILLED; seed += REFILLED) {
		start_ofi(2);
		change_in_flight(send_long(.summed_once = true), seed, 0);
		expect_findings("error data-mismatch unknown");
		expect_text("does, record with --recheck");
	}

	start_verbs();
	arrive(send_long(.unsignalled = true), receive_long(), .flip = 5);
	expect_findings("error data-mismatch unknown");
	expect_text("a completion of its own");
}

TEST(head_of_the_source_speaks_for_itself)
{
	start_ofi(2);
	deliver(send_long(.summed_head = KIB), receive_long(), .flip = 5);
	expect_findings("error data-mismatch provider");

	start_ofi(2);
	deliver(send_long(.summed_head = KIB), receive_long(), .flip = 3000);
	expect_findings("error data-mismatch unknown");

	start_ofi(2);
	deliver(send_long(.summed_head = KIB), receive_long(), .only = 4096);
	expect_findings("error data-mismatch provider");
}

TEST(inject_frees_its_source)
{
	start_ofi(2);
	struct post *send = post_send(rank[0], rank[1], .inject = true);

	changes_source(send, REFILLED);
	arrive(send, post_receive(rank[1]), .read_late = true);
	expect_findings("error data-mismatch provider");
}

TEST(destination_holds_what_it_held_before)
{
	start_ofi(2);
	struct post *first = receive_long();

	deliver(send_long(), first);
	deliver(send_long(.summed_once = true),
		post_receive(rank[1], .buffer = first->options.buffer), .only = 4096);
	expect_findings("error data-mismatch provider");
}

static void send_and_poll(bool polls_its_own)
{
	start_ofi(2, .manual_progress = true);
	struct endpoint *other = another_endpoint(rank[0]);

	other->domain = 0;
	open_ofi(other, .manual_progress = true);

	struct post *send = send_long(.summed_once = true);

	polls(MILLISECOND, polls_its_own ? rank[0] : other);
	arrive(send, receive_long(), .flip = 5);
	pass(2 * MILLISECOND);
	add_record(rank[0], CALL_ABSENCE);
	complete(send);
}

TEST(provider_had_no_call_in_which_to_read_the_source)
{
	send_and_poll(false);
	expect_findings("error data-mismatch provider");
	expect_text("no call in that domain");

	send_and_poll(true);
	expect_findings("error data-mismatch unknown");
}

/* The poll that gave the completion may have begun before the message arrived. */
TEST(one_poll_may_have_read_the_source)
{
	start_ofi(2, .manual_progress = true);
	change_in_flight(send_long(.summed_once = true), CLEARED, MILLISECOND);
	expect_findings("error data-mismatch unknown");
}

static void send_twice_from_one_buffer(int status)
{
	start_verbs();
	struct post *first = send_long(.unsignalled = true),
		    *second = send_long(.buffer = first->options.buffer);

	arrive(first, receive_long(), .read_late = true);
	deliver(second, receive_long());
	exits(rank[1], status);
}

TEST(one_buffer_for_two_sends)
{
	send_twice_from_one_buffer(1);
	expect_findings("error buffer-reuse application");
	expect_text("posted from that buffer again");

	send_twice_from_one_buffer(0);
	expect_no_findings();
}

static struct post *change_a_write(void)
{
	start_ofi(2);
	struct post *write =
		post_write(rank[0], registers(rank[1]), .len = LEN, .flags = OFI_DELIVERY_COMPLETE);

	changes_source(write, REFILLED);
	land(write, .read_late = true);
	complete(write);
	return write;
}

TEST(source_of_an_announced_write)
{
	struct post *write = change_a_write();

	message(rank[0], rank[1], .data = LEN);
	look_at(write, 0);
	exits(rank[1], 1);
	expect_findings("error buffer-reuse application");
}

TEST(source_of_a_write_whose_length_no_message_gives)
{
	for (int status = 0; status <= 1; status++) {
		struct post *write = change_a_write();

		message(rank[0], rank[1]);
		look_at(write, 0);
		exits(rank[1], status);
		if (status)
			expect_findings("error buffer-reuse application");
		else
			expect_no_findings();
	}
}

TEST(source_of_a_write_that_nothing_announces)
{
	change_a_write();
	exits(rank[1], 1);
	expect_text("nothing shows which bytes landed");

	change_a_write();
	expect_no_findings();
}
