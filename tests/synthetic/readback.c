/* What the recorder's own reads show. */
#include "builder/run.h"

enum { LEN = 4 * KIB };

static struct region *start(bool on_verbs)
{
	if (on_verbs)
		start_verbs();
	else
		start_ofi(2);
	record_with_readback();
	return registers(rank[1]);
}

static struct post *write_with(struct region *region, uint64_t flip)
{
	struct post *write =
		post_write(rank[0], region, .len = LEN, .flags = OFI_DELIVERY_COMPLETE);

	land(write, .flip = flip);
	complete(write);
	return write;
}

TEST(verifies_every_write_and_read)
{
	struct region *region = start(false);

	for (int i = 0; i < 3; i++)
		reads_back(write_with(region, 0));
	fill(region->buffer, 7);

	struct post *read = post_read(rank[0], region, .len = LEN);

	reads_back(read);
	land(read);
	complete(read);
	expect_no_findings();
	expect_payloads(4, 0, 0);
}

TEST(damage_is_a_warning_though_the_run_ends_well)
{
	reads_back(write_with(start(false), 1000));
	expect_findings("warning data-mismatch unknown");
	expect_text("bytes 512 to 1023");
	expect_payloads(0, 0, 1);
}

TEST(suspect_is_not_verified_by_a_later_sum)
{
	struct region *region = start(false);

	reads_back(write_with(region, 1000));
	region->buffer->bytes[1000] ^= 0x80;
	takes_snapshot(region, OCCASION_ENDING, 0);
	expect_findings("warning data-mismatch unknown");
	expect_payloads(0, 0, 1);
}

TEST(damage_is_an_error_if_the_target_stood_still)
{
	for (int threaded = 0; threaded < 2; threaded++) {
		struct region *region = start(false);

		starts_polling(rank[1], rank[1]->cq, 10 * MILLISECOND)->head =
			(struct record){sizeof(struct poll_record), CALL_CQ_SREAD, .time = now(),
					.result = -EAGAIN, .span = 10 * MILLISECOND};
		reads_back(write_with(region, 1000));
		pass(11 * MILLISECOND);
		exits(rank[1], 0)->stores_alone = !threaded;
		expect_findings(threaded ? "warning data-mismatch unknown"
					 : "error data-mismatch provider");
	}
}

TEST(second_read_differs)
{
	struct post *read = post_read(rank[0], start(false), .len = LEN);

	reads_back(read);
	land(read, .flip = 9);
	complete(read);
	expect_findings("warning data-mismatch unknown");
	expect_causes("read-differs");
}

TEST(write_of_another_process_explains_it)
{
	start_ofi(3);
	record_with_readback();

	struct region *region = registers(rank[1]);
	struct post *write = write_with(region, 0),
		    *rival = post_write(rank[2], region, .len = LEN);

	land(rival);
	complete(rival);
	reads_back(write);
	expect_no_findings();
	expect_unverified("raced");
}

/* As perftest does. The read-backs are recorded at the one completion. */
static void stream(uint64_t second_seed, bool fenced)
{
	struct region *region = start(true);
	struct post *first =
			    post_write(rank[0], region, .len = LEN, .seed = 1, .unsignalled = true),
		    *second = post_write(rank[0], region, .len = LEN, .seed = second_seed);

	land(first, .flip = 1000);
	reads_back(first)->unsure = !fenced;
	land(second);
	reads_back(second)->unsure = !fenced;
	complete(second);
}

TEST(later_write_behind_a_fence_is_no_rival)
{
	stream(2, true);
	expect_findings("warning data-mismatch unknown");
	expect_payloads(1, 0, 1);
}

TEST(without_a_fence_only_an_equal_write_is_no_rival)
{
	stream(1, false);
	expect_findings("warning data-mismatch unknown");
	stream(2, false);
	expect_no_findings();
	expect_unverified("raced");
}

TEST(write_that_was_left_out_says_so)
{
	write_with(start(false), 0);
	expect_unverified("could not be read back");
}
