/* Quick ways to large tapes. */
#include "world.h"

enum { CALLS = 600000, SIZE = 4096, WINDOW = 32, ROUNDS = 24 };

static bool calls(const char *provider)
{
	struct fid_cntr *counter;

	world_start(provider, (struct setup){.ranks = 1, .no_endpoint = true});
	MUST(fi_cntr_open(world.domain, &(struct fi_cntr_attr){0}, &counter, NULL));
	for (int i = 0; i < CALLS; i++)
		MUST(fi_cntr_set(counter, (uint64_t)random()));
	return false;
}

/* 3 MB from rank 0 to rank 1, which no compression shrinks. */
static bool messages(const char *provider)
{
	static unsigned char buffers[WINDOW][SIZE];

	world_start(provider, (struct setup){0});
	for (int round = 0; round < ROUNDS; round++) {
		for (int i = 0; i < WINDOW; i++) {
			for (int at = 0; at < SIZE; at++)
				buffers[i][at] = (unsigned char)random();
			POST(world.rank ? fi_recv(world.main.ep, buffers[i], SIZE, NULL,
						  FI_ADDR_UNSPEC, &contexts[i])
					: fi_send(world.main.ep, buffers[i], SIZE, NULL,
						  world.other, &contexts[i]));
		}
		queue_await(world.rank ? world.main.rx : world.main.tx, (round + 1) * WINDOW);
	}
	return false;
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"calls", calls}, {"messages", messages}, {0}}, count,
		     arguments);
}
