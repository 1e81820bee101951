/* Eight ranks make a million healthy operations, and two of them a long active message now and
 * then. */
#include <stdio.h>

#include "world.h"

enum { RANKS = 8, ROUNDS = 250, BATCH = 250, SIZE = 64 * 1024, WRITER = 2, LONG_EVERY = 5 };

static unsigned char source[SIZE], segment[SIZE];
static int transmits, receives;

static void pass_batch(int round)
{
	static uint64_t in[BATCH], out[BATCH];

	for (int i = 0; i < BATCH; i++)
		POST(fi_trecv(world.main.ep, &in[i], 8, NULL, FI_ADDR_UNSPEC, 1, 0, &contexts[i]));
	meet_polling();
	for (int i = 0; i < BATCH; i++) {
		out[i] = (uint64_t)(round * BATCH + i) * RANKS + (uint64_t)world.rank;
		POST(fi_tsend(world.main.ep, &out[i], 8, NULL, world.other, 1,
			      &contexts[BATCH + i]));
	}
	queue_await(world.main.tx, transmits += BATCH);
	queue_await(world.main.rx, receives += BATCH);
	meet_polling();
}

static bool pass_long_message(unsigned round, const struct window *target)
{
	static uint64_t header;

	if (world.rank == WRITER) {
		header = target->pointer;
		fill(source, SIZE, round);
		POST(fi_write(world.main.ep, source, SIZE, NULL, world.other, target->addr,
			      target->key, contexts));
		queue_await(world.main.tx, ++transmits);
		POST(fi_senddata(world.main.ep, &header, sizeof(header), NULL, SIZE, world.other,
				 contexts));
		queue_await(world.main.tx, ++transmits);
	} else if (world.rank == WRITER + 1) {
		POST(fi_recv(world.main.ep, &header, sizeof(header), NULL, FI_ADDR_UNSPEC,
			     contexts));
		queue_await(world.main.rx, ++receives);
		return count_wrong(segment, SIZE, round);
	}
	return false;
}

static bool ring(const char *provider)
{
	bool failed = false;

	world_start(provider, (struct setup){.ranks = RANKS,
					     .caps = FI_TAGGED | FI_RMA,
					     .tx_flags = FI_DELIVERY_COMPLETE});

	struct window target = expose(segment, SIZE);

	for (int round = 0; round < ROUNDS; round++) {
		pass_batch(round);
		if (round % LONG_EVERY == 0)
			failed |= pass_long_message((unsigned)round, &target);
	}
	return failed;
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"ring", ring}, {0}}, count, arguments);
}
