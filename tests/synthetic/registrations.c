/* Wrong bytes that a registration of pages that the program no longer has can explain. */
#include "builder/run.h"

enum { LEN = 8 * KIB, FIRST = 1, SECOND_FILL = 2 };

/* The second send from the buffer brings the bytes of the first. */
static void send_old_bytes(struct buffer *buffer, const struct region *renewed)
{
	struct post *first = post_send(rank[0], rank[1], .buffer = buffer, .seed = FIRST);

	deliver(first, post_receive(rank[1]));
	if (renewed) {
		deregisters(renewed);
		registers(rank[0], .buffer = buffer);
	}

	struct post *second = post_send(rank[0], rank[1], .buffer = buffer, .seed = SECOND_FILL);

	complete(second);
	arrive(first, post_receive(rank[1]));
}

TEST(adapter_sends_from_the_old_pages)
{
	start_verbs();
	send_old_bytes(new_buffer(rank[0], 64), NULL);
	expect_findings("error data-mismatch application");
	expect_causes("stale-registration");
	expect_damage("stale at 0");
	expect_text("sent from the same buffer");
	expect_text("pinned the pages of the source");
}

TEST(only_an_older_registration_that_is_used_explains_it)
{
	for (int local = 0; local <= 1; local++) {
		for (int renews = 0; renews <= 1; renews++) {
			start_ofi(2, .mr_mode = local ? OFI_MR_LOCAL : 0);
			const struct region *region = registers(rank[0], .len = 64);

			send_old_bytes(region->buffer, renews ? region : NULL);
			expect_findings(local && !renews ? "error data-mismatch unknown"
							 : "error data-mismatch provider");
			expect_damage("stale at 0");
		}
	}
}

TEST(receive_buffer_stays_as_it_was)
{
	start_verbs();
	struct post *receive = post_receive(rank[1]), *send = post_send(rank[0], rank[1]);

	memset(send->sent, 0, send->options.len);
	arrive(send, receive);
	expect_findings("error data-mismatch unknown");
	expect_causes("stale-registration");
	expect_text("pinned the pages of the destination");
}

TEST(pages_are_replaced_whole)
{
	for (uint64_t only = 2 * KIB; only <= 4 * KIB; only *= 2) {
		start_verbs();
		struct post *receive = post_receive(rank[1], .len = LEN);

		deliver(post_send(rank[0], rank[1], .len = LEN), receive, .only = only);
		expect_causes(only == 4 * KIB ? "stale-registration" : "message-differs");
	}
}

TEST(buffer_is_refilled_and_sent_again)
{
	start_verbs();
	struct buffer *buffer = new_buffer(rank[0], 64);

	message(rank[0], rank[1], .buffer = buffer, .seed = FIRST);
	message(rank[0], rank[1], .buffer = buffer, .seed = SECOND_FILL);
	message(rank[0], rank[1], .buffer = buffer, .seed = FIRST);
	expect_no_findings();
}
