/* One-sided operations that nothing orders, each with its twin that something does. */
#include "builder/run.h"

enum { LEN = 4 * KIB, WORD = 8 };

static struct region *start(uint64_t order, uint64_t ordered_size)
{
	start_ofi(2, .order = order, .ordered_size = ordered_size);
	return registers(rank[1]);
}

static void data_then_flag(struct region *region, int status)
{
	struct post *data = post_write(rank[0], region, .len = LEN);
	struct post *flag = post_write(rank[0], region, .len = WORD, .offset = LEN);

	complete(data);
	complete(flag);
	exits(rank[0], status);
}

TEST(flag_behind_data_is_named_only_after_a_bad_ending)
{
	data_then_flag(start(0, 0), 1);
	expect_findings("warning ordering-hazard application");
	expect_causes("flag-unordered");
	expect_text("FI_ORDER_WAW");
	data_then_flag(start(0, 0), 0);
	expect_no_findings();
}

TEST(order_holds_within_its_size)
{
	data_then_flag(start(OFI_ORDER_WAW, LEN), 1);
	expect_no_findings();
	data_then_flag(start(OFI_ORDER_WAW, LEN - 1), 1);
	expect_causes("flag-unordered");
}

TEST(order_of_atomics_says_nothing_of_writes)
{
	data_then_flag(start(OFI_ORDER_RMA_WAW, 0), 1);
	expect_no_findings();
	data_then_flag(start(OFI_ORDER_ATOMIC_WAW, 0), 1);
	expect_causes("flag-unordered");
}

TEST(relaxed_region_withdraws_the_order_of_a_qp)
{
	for (int relaxed = 0; relaxed < 2; relaxed++) {
		start_verbs();
		data_then_flag(registers(rank[1], .relaxed = relaxed), 1);
		expect_causes(relaxed ? "flag-unordered" : "");
	}
}

TEST(delivery_orders_a_flag)
{
	struct region *region = start(0, 0);

	complete(post_write(rank[0], region, .len = LEN, .flags = OFI_DELIVERY_COMPLETE));
	complete(post_write(rank[0], region, .len = WORD, .offset = LEN));
	exits(rank[1], 1);
	expect_no_findings();
}

static void flush_then_flag(struct region *region)
{
	complete(post_write(rank[0], region, .len = LEN));
	complete(post_read(rank[0], region, .len = WORD, .offset = 2UL * LEN));
	complete(post_write(rank[0], region, .len = WORD, .offset = LEN));
	exits(rank[1], 1);
}

TEST(read_flushes_only_what_the_order_covers)
{
	flush_then_flag(start(OFI_ORDER_RAW, LEN));
	expect_no_findings();
	flush_then_flag(start(OFI_ORDER_RAW, KIB));
	expect_causes("flag-unordered");
	flush_then_flag(start(0, 0));
	expect_causes("flag-unordered");
}

TEST(missing_data_folds_under_its_hazard)
{
	struct region *region = start(0, 0);

	data_then_flag(region, 0);
	takes_snapshot(region, OCCASION_ENDING, 0);
	exits(rank[1], 1);
	expect_findings("warning ordering-hazard application");
	expect_text("it fits that rank 1 may have got stale data");
}

TEST(random_updates_are_no_flags)
{
	struct region *region = start(0, 0);

	for (uint64_t i = 0; i < 50; i++)
		complete(post_write(rank[0], region, .len = WORD, .offset = i * 37 % 50 * WORD));
	exits(rank[1], 1);
	expect_no_findings();
}

static void post_atomic(struct region *region, uint64_t op)
{
	struct post *post = post_write(rank[0], region, .len = WORD);

	post->record->head.call = CALL_ATOMIC;
	post->record->datatype = OFI_UINT64;
	post->record->op = op;
	post->record->sum = post->record->blocks = 0;
	complete(post)->flags = OFI_ATOMIC | OFI_WRITE;
}

static void two_atomics(uint64_t order, uint64_t second)
{
	struct region *region = start(order, 0);

	post_atomic(region, OFI_SUM);
	post_atomic(region, second);
	exits(rank[1], 1);
}

TEST(atomics_collide_unless_they_commute)
{
	two_atomics(0, OFI_ATOMIC_WRITE);
	expect_causes("overlap-unordered");
	two_atomics(0, OFI_SUM);
	expect_no_findings();
	two_atomics(OFI_ORDER_ATOMIC_WAW, OFI_ATOMIC_WRITE);
	expect_no_findings();
}

static void read_after_two_writes(struct region *region, bool older_wins, int status)
{
	struct post *first = post_write(rank[0], region, .len = LEN);
	struct post *second = post_write(rank[0], region, .len = LEN);

	land(older_wins ? second : first);
	land(older_wins ? first : second);
	complete(first);
	complete(second);
	pass(50 * MILLISECOND);

	struct post *read = post_read(rank[0], region, .len = LEN);

	land(read);
	complete(read);
	exits(rank[0], status);
}

TEST(read_brings_the_older_write)
{
	read_after_two_writes(start(0, 0), true, 1);
	expect_findings("error data-mismatch application");
	expect_causes("older-write");
	read_after_two_writes(start(0, 0), true, 0);
	expect_findings("warning data-mismatch application");
	read_after_two_writes(start(0, 0), false, 0);
	expect_no_findings();
}

TEST(older_write_against_the_granted_order_is_not_the_programs_fault)
{
	read_after_two_writes(start(OFI_ORDER_WAW | OFI_ORDER_RAW, 0), true, 1);
	expect_findings("error data-mismatch unknown");
}

TEST(completion_before_the_target_made_a_call)
{
	for (int status = 0; status < 2; status++) {
		start_ofi(2, .manual_progress = true);
		complete(post_write(rank[0], registers(rank[1]), .len = LEN));
		pass(MILLISECOND);
		add_record(rank[1], CALL_ABSENCE);
		polls(MILLISECOND, rank[1]);
		exits(rank[1], status);
		expect_causes(status ? "delivery-not-asked" : "");
	}
}
