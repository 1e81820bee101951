/* Waiting for a counter. */
#include "builder/run.h"

static void write_to_rank_1(int count)
{
	struct region *region = registers(rank[1]);

	for (int i = 0; i < count; i++)
		complete(post_write(rank[0], region));
}

static void gives_up_on(struct endpoint *endpoint, uint64_t awaited, uint64_t reached)
{
	awaits_counter(endpoint, awaited, LONG_WAIT);
	reads_counter(endpoint, reached);
	exits(endpoint, 1);
}

TEST(remote_writes_need_a_capability)
{
	for (int granted = 0; granted <= 1; granted++) {
		start_ofi(2, .caps = granted ? OFI_RMA_EVENT : 0);
		binds_counter(rank[1], OFI_REMOTE_WRITE);
		write_to_rank_1(8);
		gives_up_on(rank[1], 8, 0);
		expect_findings(granted ? "error stall unknown" : "error stall application");
		expect_causes(granted ? "not-counted" : "counter-lacks-capability");
		expect_text("it awaited 8 on the counter, which reached 0");
		expect_text("FI_REMOTE_WRITE (8 writes from peers)");
	}
}

TEST(counter_is_bound_for_another_kind)
{
	start_ofi(2);
	binds_counter(rank[0], OFI_SEND);
	write_to_rank_1(3);
	gives_up_on(rank[0], 3, 0);
	expect_findings("error stall application");
	expect_causes("counter-unbound");
	expect_text("Bind the counter to the endpoint with FI_WRITE.");
}

TEST(spinning_on_a_counter_that_is_bound_to_nothing)
{
	start_ofi(2);
	binds_counter(rank[1], 0);
	write_to_rank_1(2);
	spins_on_counter(rank[1], 0, LONG_WAIT);
	kill_all();
	expect_causes("counter-unbound");
	expect_text("with FI_REMOTE_WRITE, and ask for FI_RMA_EVENT");
}

TEST(more_is_awaited_than_was_posted)
{
	start_ofi(2, .selective = true, .counter = true);
	struct post *receive = post_receive(rank[1]);

	arrive(post_send(rank[0], rank[1]), receive);
	awaits_counter(rank[0], 2, LONG_WAIT);
	exits(rank[0], 1);
	expect_findings("error stall application");
	expect_causes("too-few-operations");
	expect_text("Wait for 1, or post 1 more.");
}

TEST(peer_wrote_too_little)
{
	start_ofi(2, .caps = OFI_RMA_EVENT);
	binds_counter(rank[1], OFI_REMOTE_WRITE);
	write_to_rank_1(7);
	exits(rank[0], 0);
	gives_up_on(rank[1], 8, 7);
	expect_findings("error stall unknown");
	expect_causes("too-few-operations");
	expect_text("comes to only 7");
}

TEST(progress_loop_may_read_a_counter_that_has_counted_all)
{
	start_ofi(2, .caps = OFI_RMA_EVENT);
	binds_counter(rank[1], OFI_REMOTE_WRITE);
	write_to_rank_1(3);
	spins_on_counter(rank[1], 3, LONG_WAIT);
	kill_all();
	expect_no_findings();
}

TEST(timeout_that_the_program_survives)
{
	start_ofi(2);
	binds_counter(rank[1], OFI_REMOTE_WRITE);
	write_to_rank_1(8);
	awaits_counter(rank[1], 8, LONG_WAIT);
	expect_no_findings();
}

TEST(counted_receive_lacks_its_message)
{
	static const char *const causes[] = {"too-few-operations", "tag-differs", "not-counted"};

	for (int way = 0; way < 3; way++) {
		start_ofi(2);
		binds_counter(rank[1], OFI_RECV);
		post_receive(rank[1], .tag = 1);
		post_receive(rank[1], .tag = 2);
		complete(post_send(rank[0], rank[1], .tag = 1));
		if (way)
			complete(post_send(rank[0], rank[1], .tag = way == 1 ? 3 : 2,
					   .len = way == 2 ? 4096 : 0));
		exits(rank[0], 0);
		gives_up_on(rank[1], 2, 1);
		expect_findings(way ? "error stall application" : "error stall unknown");
		expect_causes(causes[way]);
	}
}

TEST(counter_speaks_for_a_queue_that_is_only_driven)
{
	start_ofi(2);
	for (int i = 0; i < 2; i++)
		binds_counter(rank[i], OFI_SEND | OFI_RECV);
	post_receive(rank[1]);
	post_send(rank[0], rank[1]);
	for (int i = 0; i < 2; i++) {
		reads_counter(rank[i], 1);
		starts_polling(rank[i], rank[i]->cq, LONG_WAIT)->count = 0;
	}
	pass(LONG_WAIT);
	kill_all();
	expect_findings("warning stall unknown x2");
	expect_causes("idle");
}

TEST(counter_falls_short_behind_a_refused_write)
{
	start_ofi(2);
	binds_counter(rank[0], OFI_WRITE);

	struct record *refused = &post_write(rank[0], registers(rank[1]))->record->head;

	refused->result = -EAGAIN;
	refused->repeats = 1000;
	refused->span = LONG_WAIT;
	all_poll(LONG_WAIT);
	awaits_counter(rank[0], 1, LONG_WAIT);
	kill_all();
	expect_causes("post-refused");
}
