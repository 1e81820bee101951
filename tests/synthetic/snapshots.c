/* Writes and reads against the sums of their region. */
#include "builder/run.h"

enum { LEN = 16 * KIB };

#define delivered(region, ...) \
	finish(post_write(rank[0], region, .flags = OFI_DELIVERY_COMPLETE, __VA_ARGS__))

static struct post *finish(struct post *write)
{
	land(write);
	complete(write);
	return write;
}

static void closes_region(const struct region *region)
{
	takes_snapshot(region, OCCASION_CLOSE, 0);
	deregisters(region);
}

static struct region *damaged_region(uint64_t offset, uint64_t byte)
{
	start_ofi(2);
	struct region *region = registers(rank[1]);

	delivered(region, .len = LEN, .offset = offset);
	region->buffer->bytes[offset + byte] ^= 1;
	return region;
}

TEST(close_verifies_the_last_write_to_each_range)
{
	start_ofi(2);
	struct region *region = registers(rank[1]);

	delivered(region, .len = LEN);
	delivered(region, .len = LEN);
	delivered(region, .len = LEN, .offset = LEN + 24);
	closes_region(region);
	expect_no_findings();
	expect_payloads(2, 0, 1);
}

TEST(difference_after_a_good_ending_is_only_unverified)
{
	closes_region(damaged_region(0, 5000));
	expect_no_findings();
	expect_payloads(0, 0, 1);
	expect_unverified("its target may have stored");
}

TEST(difference_after_a_bad_ending_is_a_suspect)
{
	takes_snapshot(damaged_region(0, 5000), OCCASION_ENDING, 0);
	exits(rank[1], 1);
	expect_findings("warning data-mismatch unknown");
	expect_causes("write-differs");
	expect_text("bytes 4608 to 5119");
	expect_payloads(0, 0, 1);
}

TEST(suspect_yields_to_an_error)
{
	struct region *region = damaged_region(0, 5000);
	struct post *receive = post_receive(rank[1]);

	deliver(post_send(rank[0], rank[1]), receive, .flip = 3);
	closes_region(region);
	exits(rank[1], 1);
	expect_findings("error data-mismatch provider");
	expect_causes("message-differs");
}

TEST(edge_shows_damage_in_a_shared_leaf)
{
	for (uint64_t offset = 1040; offset <= 1048; offset += 8) {
		takes_snapshot(damaged_region(offset, 0), OCCASION_ENDING, offset);
		exits(rank[1], 1);
		expect_findings("warning data-mismatch unknown");
		expect_text("bytes 0 to ");
	}
}

TEST(neighbour_in_a_shared_leaf_is_no_damage)
{
	takes_snapshot(damaged_region(1048, (uint64_t)-1), OCCASION_ENDING, 1048);
	exits(rank[1], 1);
	expect_no_findings();
	expect_payloads(1, 0, 0);
}

TEST(receive_into_the_range_explains_it)
{
	start_ofi(2);
	struct region *region = registers(rank[1]);

	delivered(region, .len = LEN);
	deliver(post_send(rank[0], rank[1], .len = KIB),
		post_receive(rank[1], .buffer = region->buffer, .len = KIB));
	closes_region(region);
	exits(rank[1], 1);
	expect_no_findings();
	expect_unverified("raced");
}

TEST(write_still_in_flight_is_no_suspect)
{
	start_ofi(2);
	struct region *region = registers(rank[1]);

	post_write(rank[0], region, .len = LEN);
	takes_snapshot(region, OCCASION_ENDING, 0);
	exits(rank[1], 1);
	expect_no_findings();
}

static struct region *read_once(uint64_t flip)
{
	start_ofi(2);
	struct region *region = registers(rank[1]);

	fill(region->buffer, 1);
	takes_snapshot(region, OCCASION_REGISTRATION, 0);

	struct post *read = post_read(rank[0], region, .len = LEN);

	land(read, .flip = flip);
	complete(read);
	return region;
}

TEST(registration_verifies_a_read)
{
	read_once(0);
	expect_payloads(1, 0, 0);
}

TEST(read_differs_from_memory_that_stayed)
{
	closes_region(read_once(700));
	exits(rank[0], 1);
	expect_findings("warning data-mismatch unknown");
	expect_causes("read-differs");
}

TEST(read_of_memory_that_changed_is_no_suspect)
{
	struct region *region = read_once(700);

	fill(region->buffer, 2);
	closes_region(region);
	exits(rank[0], 1);
	expect_no_findings();
	expect_payloads(0, 0, 1);
}

TEST(look_without_a_length_is_a_suspect_after_a_bad_ending)
{
	for (int status = 0; status < 2; status++) {
		start_ofi(2);
		struct post *write = delivered(registers(rank[1]), .len = LEN);

		write->region->buffer->bytes[5000] ^= 1;
		message(rank[0], rank[1]);
		look_at(write, 0);
		exits(rank[1], status);
		expect_findings(status ? "warning data-mismatch unknown" : "");
	}
}
