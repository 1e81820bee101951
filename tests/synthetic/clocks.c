/* Runs on several hosts, whose clocks differ. */
#include "builder/run.h"

static const int64_t wall_errors[] = {-40 * SECOND, -MILLISECOND, 0, MILLISECOND, 40 * SECOND};

static void move_to_host(struct endpoint *endpoint, unsigned number, int64_t wall_error)
{
	endpoint->process->host = (struct host){.number = number, .wall_error = wall_error};
}

static void exchange(struct endpoint *first, struct endpoint *second)
{
	message(first, second);
	message(second, first);
}

static void corrupt_message(struct endpoint *from, struct endpoint *to)
{
	struct post *receive = post_receive(to);

	deliver(post_send(from, to), receive, .flip = 5);
}

static void start_on_two_hosts(int64_t wall_error)
{
	start_ofi(2);
	move_to_host(rank[1], 1, wall_error);
	exchange(rank[0], rank[1]);
}

TEST(healthy_and_corrupt_messages)
{
	for (size_t i = 0; i < countof(wall_errors); i++) {
		start_on_two_hosts(wall_errors[i]);
		corrupt_message(rank[0], rank[1]);
		exchange(rank[0], rank[1]);
		expect_findings("error data-mismatch provider");
		expect_payloads(4, 1, 0);
	}
}

TEST(messages_go_one_way_only)
{
	for (size_t i = 0; i < countof(wall_errors); i++) {
		start_verbs();
		move_to_host(rank[1], 1, wall_errors[i]);
		message(rank[0], rank[1]);
		corrupt_message(rank[0], rank[1]);
		message(rank[0], rank[1]);
		expect_findings("error data-mismatch provider");
		expect_payloads(2, 1, 0);
	}
}

TEST(lost_message)
{
	for (size_t i = 0; i < countof(wall_errors); i++) {
		start_on_two_hosts(wall_errors[i]);
		post_receive(rank[1]);
		complete(post_send(rank[0], rank[1]));
		all_poll(LONG_WAIT);
		expect_findings("error lost-message provider");
	}
}

TEST(late_tail)
{
	for (size_t i = 0; i < countof(wall_errors); i++) {
		start_on_two_hosts(wall_errors[i]);
		struct region *region = registers(rank[1]);

		exchange(rank[1], rank[0]);
		struct post *write =
			post_write(rank[0], region, .len = 16384, .flags = OFI_DELIVERY_COMPLETE);

		complete(write);
		land(write, .only = 8880);
		message(rank[0], rank[1], .data = 16384);
		look_at(write, 0);
		expect_findings("error data-mismatch provider");
		expect_damage("stale at 8704");
	}
}

TEST(region_is_closed_just_after_a_write_fails)
{
	for (size_t i = 0; i < countof(wall_errors); i++) {
		start_on_two_hosts(wall_errors[i]);
		struct region *region = registers(rank[1]);

		exchange(rank[1], rank[0]);
		fail(post_write(rank[0], region), EIO);
		deregisters(region);
		expect_findings("note error-completion unknown");
	}
}

TEST(receive_in_time_is_not_late)
{
	for (size_t i = 0; i < countof(wall_errors); i++) {
		start_verbs();
		move_to_host(rank[1], 1, wall_errors[i]);
		for (int round = 0; round < 3; round++) {
			exchange(rank[0], rank[1]);
			all_poll(50 * MILLISECOND);
		}
		expect_no_findings();
		expect_payloads(6, 0, 0);
	}
}

TEST(ring_over_four_hosts)
{
	start_ofi(8);
	for (unsigned i = 0; i < 8; i++)
		move_to_host(rank[i], i / 2, wall_errors[(i / 2 + 3) % 5]);
	for (int i = 0; i < 16; i++)
		exchange(rank[i % 8], rank[(i + 1) % 8]);
	corrupt_message(rank[5], rank[6]);
	expect_findings("error data-mismatch provider");
	expect_payloads(32, 1, 0);
	expect_runs("1 1 1 1 1 1 1 1");
}

TEST(drift_in_a_short_run)
{
	start_on_two_hosts(SECOND);
	rank[1]->process->host.drift = 50;
	for (int i = 0; i < 100; i++) {
		all_poll(10 * MILLISECOND);
		exchange(rank[0], rank[1]);
	}
	corrupt_message(rank[1], rank[0]);
	expect_findings("error data-mismatch provider");
	expect_payloads(202, 1, 0);
}

/* Each round writes one place anew, so a wrong order between the hosts would show. */
static void write_and_announce(struct region *region, struct endpoint *from)
{
	struct post *write = post_write(from, region, .len = 1024);

	land(write);
	complete(write);
	message(from, region->endpoint, .data = 1024);
	look_at(write, 0);
}

static void run_for_ten_minutes(double drift)
{
	start_verbs();
	rank[1]->process->host = (struct host){1, SECOND, drift};
	struct region *regions[] = {registers(rank[0]), registers(rank[1])};

	for (int minute = 0; minute < 10; minute++) {
		pass(60 * SECOND);
		for (int i = 0; i < 4; i++)
			write_and_announce(regions[i % 2], rank[1 - i % 2]);
	}
}

TEST(drift_that_messages_bound_on_both_sides)
{
	for (int drift = -50; drift <= 50; drift += 100) {
		run_for_ten_minutes(drift);
		expect_no_findings();
		expect_payloads(80, 0, 0);

		run_for_ten_minutes(drift);
		corrupt_message(rank[0], rank[1]);
		corrupt_message(rank[1], rank[0]);
		expect_findings("error data-mismatch provider x2");
	}
}

/* Nothing comes back after the start, so a long flight and a clock that runs ahead look alike. */
static void send_one_way_for_ten_minutes(double drift)
{
	start_verbs();
	rank[1]->process->host = (struct host){1, SECOND, drift};
	exchange(rank[0], rank[1]);
	for (int minute = 0; minute < 10; minute++) {
		pass(60 * SECOND);
		message(rank[0], rank[1]);
	}
}

TEST(drifting_clocks_with_long_silences)
{
	for (int drift = -50; drift <= 50; drift += 100) {
		send_one_way_for_ten_minutes(drift);
		expect_no_findings();
		expect_payloads(12, 0, 0);

		for (int from = 0; from <= 1; from++) {
			send_one_way_for_ten_minutes(drift);
			pass(300 * SECOND);
			corrupt_message(rank[from], rank[1 - from]);
			expect_findings("error data-mismatch provider");
			expect_payloads(12, 1, 0);
		}
	}
}

static void pause_and_talk_again(int64_t pause, int exchanges)
{
	start_on_two_hosts(SECOND);
	pass(pause);
	for (int i = 0; i < exchanges; i++) {
		exchange(rank[0], rank[1]);
		pass(MILLISECOND);
	}
}

TEST(messages_narrow_the_bounds_after_a_pause)
{
	pause_and_talk_again(20 * SECOND, 10);

	struct region *region = registers(rank[1]);

	deregisters(region);
	pass(300 * MICROSECOND);
	fail(post_write(rank[0], region), EIO);
	exits(rank[0], 1);
	expect_causes("region-closed, other-error");
}

TEST(host_that_talks_to_nobody_costs_nothing)
{
	start_on_two_hosts(SECOND);
	start_process()->process->host.number = 2;
	for (int i = 0; i < 100000; i++)
		exchange(rank[0], rank[1]);
	expect_heap_below(48 * MIB);
}
