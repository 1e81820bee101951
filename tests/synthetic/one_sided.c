/* Announced writes and their promises, and reads. */
#include "builder/run.h"

enum { LEN = 16 * KIB, ON_TIME = 8880 };

/* The target looks at the write on a message that gives its length. */
static void announce(struct endpoint *from, struct endpoint *to, struct post *write, uint64_t flags)
{
	message(from, to, .data = LEN, .flags = flags);
	look_at(write, 0);
}

/* That the right bytes follow shows that the source had them. */
static void overtake(struct post *write, uint64_t flags)
{
	announce(rank[0], rank[1], write, flags);
	land(write);
	look_at(write, 1);
}

static struct post *delivered_write(struct region *region)
{
	struct post *write =
		post_write(rank[0], region, .len = LEN, .flags = OFI_DELIVERY_COMPLETE);

	complete(write);
	return write;
}

TEST(delivered_write_is_in_place)
{
	start_ofi(2);
	struct post *write = delivered_write(registers(rank[1]));

	land(write);
	announce(rank[0], rank[1], write, 0);
	expect_no_findings();
	expect_payloads(2, 0, 0);
}

TEST(late_tail)
{
	start_ofi(2, .mr_mode = OFI_MR_VIRT_ADDR);
	struct post *write = delivered_write(registers(rank[1]));

	land(write, .only = ON_TIME);
	announce(rank[0], rank[1], write, 0);
	pass(MILLISECOND);
	land(write);
	look_at(write, 1);
	expect_findings("error data-mismatch provider");
	expect_causes("write-differs");
	expect_damage("stale at 8704");
	expect_text("FI_DELIVERY_COMPLETE and its completion had been read");
	expect_text("the right bytes were there");
}

static struct post *write_over_an_earlier_one(void)
{
	start_ofi(2);
	struct region *region = registers(rank[1]);

	land(delivered_write(region));
	message(rank[0], rank[1]);
	return delivered_write(region);
}

TEST(earlier_write_still_stands_there)
{
	struct post *write = write_over_an_earlier_one();

	land(write, .only = 8192);
	announce(rank[0], rank[1], write, 0);
	expect_damage("stale at 8192");
	expect_text("in its place stand the bytes of rank 0");
}

TEST(corrupt_write)
{
	struct post *write = write_over_an_earlier_one();

	land(write, .flip = 3000);
	announce(rank[0], rank[1], write, 0);
	expect_findings("error data-mismatch provider");
	expect_damage("corrupt at 2560");
}

TEST(target_may_have_changed_a_write_of_unknown_length)
{
	start_ofi(2);
	struct post *write = delivered_write(registers(rank[1]));

	land(write, .flip = 3000);
	message(rank[0], rank[1]);
	look_at(write, 0);
	expect_no_findings();
	expect_unverified("another explanation");
}

TEST(later_look_convicts_a_write_of_unknown_length)
{
	start_ofi(2);
	struct region *region = registers(rank[1]);
	struct post *write = delivered_write(region);

	fill(region->buffer, 1);
	land(write, .only = ON_TIME);
	message(rank[0], rank[1]);
	look_at(write, 0);
	land(write);
	look_at(write, 1);
	expect_damage("stale at 8704");
}

TEST(write_of_another_process_races)
{
	start_ofi(3);
	struct region *region = registers(rank[1]);
	struct post *write = delivered_write(region),
		    *rival = post_write(rank[2], region, .len = 64);

	land(write);
	message(rank[0], rank[1], .data = LEN);
	land(rival);
	look_at(write, 0);
	expect_no_findings();
	expect_payloads(1, 0, 2);
}

static void start_replay(size_t count)
{
	start_ofi(count);
	for (size_t i = 0; i < count; i++)
		has_setting(rank[i], "FABTAPE_REPLAYS", "tapes");
}

static struct post *labelled_write(struct region *region)
{
	struct post *write =
		post_write(rank[0], region, .len = LEN, .flags = OFI_DELIVERY_COMPLETE);

	write->record->label = 1;
	complete(write);
	return write;
}

/* A replay looks at a write of its own accord, and finds all of it wrong. */
static struct record *audit_fails(const struct post *write)
{
	struct inspection_record *inspection =
		RECORD(write->region->endpoint, inspection, CALL_INSPECTION);

	inspection->label = 1;
	inspection->wrong = inspection->len = LEN;
	inspection->purpose = PURPOSE_AUDIT;
	return &inspection->head;
}

static void audit_over_a_buried_write(bool it_has_landed)
{
	start_replay(3);
	struct region *region = registers(rank[1]);
	struct post *buried =
		post_write(rank[2], region, .len = LEN, .flags = OFI_DELIVERY_COMPLETE);

	delivered_write(region);
	if (it_has_landed)
		complete(buried);
	struct post *write = labelled_write(region);

	if (!it_has_landed)
		complete(buried);
	audit_fails(write);
}

TEST(buried_write_may_land_last)
{
	audit_over_a_buried_write(false);
	expect_no_findings();
	expect_unverified("raced");
}

TEST(buried_write_that_has_landed_is_no_excuse)
{
	audit_over_a_buried_write(true);
	expect_findings("error data-mismatch provider");
}

TEST(audit_races_with_a_write_that_is_posted_before_it_ends)
{
	start_replay(2);
	struct region *region = registers(rank[1]);

	audit_fails(labelled_write(region))->span = MILLISECOND;
	delivered_write(region);
	pass(MILLISECOND);
	expect_no_findings();
	expect_unverified("raced");
}

TEST(unannounced_write_is_unverified)
{
	start_ofi(2);
	delivered_write(registers(rank[1]));
	expect_no_findings();
	expect_unverified("1 a write whose place was not summed");
}

TEST(hazard_though_the_write_was_in_place)
{
	start_ofi(2);
	struct post *write = post_write(rank[0], registers(rank[1]), .len = LEN);

	complete(write);
	land(write);
	announce(rank[0], rank[1], write, 0);
	expect_findings("warning ordering-hazard application");
	expect_causes("write-unordered");
	expect_text("without FI_DELIVERY_COMPLETE");
	expect_text("not granted FI_ORDER_SAW");
	expect_payloads(2, 0, 0);
}

TEST(message_overtakes_the_write)
{
	start_ofi(2);
	struct post *write =
		post_write(rank[0], registers(rank[1]), .len = LEN, .flags = OFI_DELIVERY_COMPLETE);

	announce(rank[0], rank[1], write, 0);
	complete(write);
	expect_findings("error data-mismatch application, warning ordering-hazard application");
	expect_causes("write-unordered, write-unordered");
	expect_text("before the write's completion was read");
	expect_damage("stale at 0");
}

TEST(unrelated_message_is_no_hazard)
{
	start_ofi(2);
	struct post *write = post_write(rank[0], registers(rank[1]), .len = LEN);

	message(rank[0], rank[1]);
	message(rank[0], rank[1]);
	look_at(write, 0);
	expect_no_findings();
}

TEST(promise_of_order)
{
	start_ofi(2, .order = OFI_ORDER_SAW);
	overtake(post_write(rank[0], registers(rank[1]), .len = LEN), 0);
	expect_findings("error data-mismatch provider");
	expect_text("granted FI_ORDER_SAW");
}

TEST(no_order_between_two_endpoints)
{
	start_ofi(2, .order = OFI_ORDER_SAW);
	struct endpoint *second = open_ofi(another_endpoint(rank[0]), .order = OFI_ORDER_SAW);
	struct post *write = post_write(rank[0], registers(rank[1]), .len = LEN);

	land(write);
	announce(second, rank[1], write, 0);
	expect_findings("warning ordering-hazard application");
	expect_text("between two endpoints");
}

TEST(promise_of_a_fence)
{
	start_ofi(2);
	overtake(post_write(rank[0], registers(rank[1]), .len = LEN),
		 OFI_FENCE | OFI_DELIVERY_COMPLETE);
	expect_findings("error data-mismatch provider");
	expect_text("fenced");
}

TEST(promise_of_a_read_behind_the_write)
{
	start_ofi(2, .order = OFI_ORDER_RAW);
	struct region *region = registers(rank[1]);
	struct post *write = post_write(rank[0], region, .len = LEN);

	complete(post_read(rank[0], region, .offset = LEN));
	overtake(write, 0);
	expect_findings("error data-mismatch provider");
	expect_text("a read that is ordered behind the write");
}

TEST(promise_of_a_completion_at_the_target)
{
	start_ofi(2);
	struct post *write = post_write(rank[0], registers(rank[1]), .len = LEN, .data = 7);

	land(write, .only = ON_TIME);
	notify(write, NULL);
	look_at(write, 0);
	land(write);
	look_at(write, 1);
	expect_findings("error data-mismatch provider");
	expect_text("a completion at the destination");
}

TEST(write_with_immediate_data_uses_up_a_receive)
{
	start_verbs();
	struct post *receive = post_receive(rank[1]),
		    *write = post_write(rank[0], registers(rank[1]), .len = LEN, .data = 7);

	land(write);
	notify(write, receive);
	look_at(write, 0);
	complete(write);
	expect_no_findings();
	expect_payloads(1, 0, 0);
}

TEST(promise_of_one_qp)
{
	start_verbs();
	struct post *write =
		post_write(rank[0], registers(rank[1]), .len = LEN, .unsignalled = true);

	overtake(write, 0);
	expect_findings("error data-mismatch provider");
	expect_text("one QP");
}

static void announce_on_a_second_qp(bool completed)
{
	start_verbs();
	struct endpoint *from = open_qp(another_endpoint(rank[0])),
			*to = open_qp(another_endpoint(rank[1]));

	connects_qp(from, to);
	connects_qp(to, from);
	struct post *write = post_write(rank[0], registers(rank[1]), .len = LEN);

	if (completed)
		complete(write);
	announce(from, to, write, 0);
}

TEST(second_qp)
{
	announce_on_a_second_qp(false);
	expect_findings("error data-mismatch application, warning ordering-hazard application");
	expect_text("Send on the QP of the write");

	announce_on_a_second_qp(true);
	expect_findings("error data-mismatch unknown");
	expect_text("acknowledged");
}

static void write_and_read_back(uint64_t flip)
{
	start_ofi(2);
	struct region *region = registers(rank[1]);

	land(delivered_write(region));
	struct post *read = post_read(rank[0], region, .len = LEN);

	land(read, .flip = flip);
	complete(read);
}

TEST(read_verifies_a_write_and_itself)
{
	write_and_read_back(0);
	expect_no_findings();
	expect_payloads(2, 0, 0);
}

TEST(read_that_differs_may_show_the_targets_own_change)
{
	write_and_read_back(3000);
	expect_no_findings();
	expect_payloads(0, 0, 2);
}

TEST(read_in_a_replay_must_bring_what_was_written)
{
	start_replay(2);
	struct region *region = registers(rank[1]);

	complete(post_read(rank[0], region, .len = LEN));
	struct post *read = post_read(rank[0], region, .len = LEN);

	land(read, .flip = 3000);
	complete(read);
	expect_findings("error data-mismatch provider");
	expect_causes("read-differs");
	expect_payloads(1, 1, 0);
}

/* The target's provider moves data only inside calls, and it makes none until after the write. */
static struct post *write_to_an_absent_target(const char *provider)
{
	start_ofi(2, .provider = provider, .manual_progress = true);
	struct post *write = delivered_write(registers(rank[1]));

	pass(MILLISECOND);
	add_record(rank[1], CALL_ABSENCE);
	return write;
}

TEST(early_completion)
{
	write_to_an_absent_target("tcp;ofi_rxm");
	expect_findings("warning early-completion provider");
	expect_causes("target-made-no-call");
	expect_text("rank 1 made no call");
}

TEST(early_completion_that_does_harm)
{
	struct post *write = write_to_an_absent_target("tcp;ofi_rxm");

	announce(rank[0], rank[1], write, 0);
	expect_findings("error early-completion provider, error data-mismatch provider");
	expect_causes("target-made-no-call, write-differs");
	expect_damage("stale at 0");
}

TEST(early_completion_corrupts_nothing)
{
	struct post *write = write_to_an_absent_target("tcp;ofi_rxm");

	land(write, .flip = 3000);
	announce(rank[0], rank[1], write, 0);
	expect_findings("error data-mismatch provider, warning early-completion provider");
}

TEST(adapter_needs_no_calls_of_the_target)
{
	write_to_an_absent_target("efa");
	expect_no_findings();
}

TEST(target_may_have_been_inside_a_poll)
{
	start_ofi(2, .manual_progress = true);
	delivered_write(registers(rank[1]));
	polls(MILLISECOND, rank[1]);
	expect_no_findings();
}

TEST(target_has_a_second_thread)
{
	write_to_an_absent_target("tcp");
	rank[1]->process->thread = 2;
	polls(MILLISECOND, rank[1]);
	expect_no_findings();
}

TEST(look_at_its_start_does_not_verify_a_write)
{
	start_ofi(2);
	struct post *write = delivered_write(registers(rank[1]));

	land(write, .only = ON_TIME);
	message(rank[0], rank[1]);
	write->options.len = 8 * KIB;
	look_at(write, 0);
	expect_no_findings();
	expect_unverified("not told the length");
}
