/* Runs that are busy enough for every pass of the model to be shared out among threads. */
#include "builder/run.h"

enum { PROCESSES = 12, ROUNDS = 150 };

static struct endpoint *peer_of(unsigned index, unsigned round)
{
	return rank[(index + 1 + round % (PROCESSES - 1)) % PROCESSES];
}

static void exchange_messages(unsigned round)
{
	for (unsigned i = 0; i < PROCESSES; i++)
		message(rank[i], peer_of(i, round), .tag = round + 1, .len = 64 << round % 3);
}

/* Each replaces the write of another process, and a third reads that back. */
static void write_and_read(struct region **regions, unsigned round)
{
	for (unsigned i = 0; i < PROCESSES; i++) {
		struct post *write = post_write(peer_of(i, round), regions[i], .len = 256,
						.flags = OFI_DELIVERY_COMPLETE);

		land(write);
		complete(write);

		struct post *read = post_read(peer_of(i, round + 1), regions[i], .len = 256);

		land(read);
		complete(read);
	}
}

static void run_all_kinds(void)
{
	struct region *regions[PROCESSES];

	for (unsigned i = 0; i < PROCESSES; i++)
		regions[i] = registers(rank[i]);
	for (unsigned round = 0; round < ROUNDS; round++) {
		exchange_messages(round);
		write_and_read(regions, round);
		deregisters(registers(rank[round % PROCESSES]));
	}
}

static void corrupt_one_from_each(void)
{
	for (unsigned i = 0; i < PROCESSES; i++) {
		struct post *receive = post_receive(peer_of(i, 0), .len = 4096);

		deliver(post_send(rank[i], peer_of(i, 0), .len = 4096), receive, .flip = 3000);
	}
}

TEST(busy_run_on_one_host)
{
	start_ofi(PROCESSES);
	run_all_kinds();
	corrupt_one_from_each();
	run_all_kinds();
	expect_findings("error data-mismatch provider x12");
	expect_payloads(10800, 12, 0);
}

TEST(busy_run_on_many_hosts)
{
	start_ofi(PROCESSES);
	for (unsigned i = 0; i < PROCESSES; i++)
		rank[i]->process->host = (struct host){i / 2, i / 2 * MILLISECOND, i & ~1U};
	run_all_kinds();
	corrupt_one_from_each();
	pass(SECOND);
	run_all_kinds();
	expect_findings("error data-mismatch provider x12");
}
