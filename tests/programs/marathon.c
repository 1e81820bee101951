/* Long runs: for the flight recorder, and for the benchmarks. */
#include <stdio.h>
#include <stdlib.h>

#include "world.h"

enum { WINDOW = 50, FOR_EVER = 50 };

static uint64_t numbers[WINDOW];

static int rounds_or(int usual)
{
	const char *rounds = getenv("ROUNDS");

	return rounds ? (int)strtol(rounds, NULL, 10) : usual;
}

static void pass_window(int round)
{
	for (int i = 0; i < WINDOW; i++) {
		numbers[i] = (uint64_t)round * WINDOW + (uint64_t)i;
		if (world.rank)
			POST(fi_recv(world.main.ep, &numbers[i], 8, NULL, FI_ADDR_UNSPEC,
				     &contexts[i]));
		else
			POST(fi_send(world.main.ep, &numbers[i], 8, NULL, world.other,
				     &contexts[i]));
	}
	queue_await(world.rank ? world.main.rx : world.main.tx, (round + 1) * WINDOW);
}

/* Regions come and go, and in the end rank 1 waits for the receive that it posted first of all. */
static bool churn(const char *provider)
{
	static uint64_t farewell;
	struct fid_mr *region;

	world_start(provider, (struct setup){.caps = FI_TAGGED});
	if (world.rank)
		POST(fi_trecv(world.main.ep, &farewell, 8, NULL, FI_ADDR_UNSPEC, 0x77, 0,
			      &contexts[WINDOW]));
	for (int round = 0; round < 1000; round++) {
		for (int i = 0; i < WINDOW; i++) {
			MUST(fi_mr_reg(world.domain, &numbers[i], 8, FI_SEND, 0, 1, 0, &region,
				       NULL));
			MUST(fi_close(&region->fid));
		}
		pass_window(round);
		meet_polling();
	}
	if (!world.rank)
		puts("waiting");
	POLL_UNTIL(false, FOR_EVER);
	return true;
}

static bool writes(const char *provider)
{
	static uint64_t target[WINDOW];

	world_start(provider, (struct setup){.caps = FI_RMA, .tx_flags = FI_DELIVERY_COMPLETE});

	struct window window = expose(target, sizeof(target));

	for (int round = 0; !world.rank && round < rounds_or(2000); round++) {
		for (int i = 0; i < WINDOW; i++)
			POST(fi_write(world.main.ep, &numbers[i], 8, NULL, world.other,
				      window.addr + 8 * (uint64_t)i, window.key, &contexts[i]));
		queue_await(world.main.tx, (round + 1) * WINDOW);
	}
	return false;
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"churn", churn}, {"writes", writes}, {0}}, count,
		     arguments);
}
