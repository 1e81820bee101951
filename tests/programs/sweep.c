/* Bandwidth benchmarks of one-sided operations. The slow ones have real pauses. */
#include <unistd.h>

#include "world.h"

enum { SMALLEST = 1024, LARGEST = 16384, HOLE = 4096, REPEATS = 40, SLOW_PEER = 2 };

static char local[LARGEST], segment[LARGEST];
static struct window targets[MAX_RANKS];

static void start(const char *provider, int ranks)
{
	world_start(
		provider,
		(struct setup){.ranks = ranks, .caps = FI_RMA, .tx_flags = FI_DELIVERY_COMPLETE});

	struct window next = expose(segment, sizeof(segment));

	for (int rank = 0; rank < ranks; rank++)
		targets[(rank + 1) % ranks] =
			*(const struct window *)share(&next, sizeof(next), rank);
}

static void transfer(bool reads, size_t size, int rank)
{
	struct lane *lane = &world.main;
	int done = lane->tx->completed;

	if (reads)
		POST(fi_read(lane->ep, local, size, NULL, lane->peers[rank], targets[rank].addr,
			     targets[rank].key, contexts));
	else
		POST(fi_write(lane->ep, local, size, NULL, lane->peers[rank], targets[rank].addr,
			      targets[rank].key, contexts));
	queue_await(lane->tx, done + 1);
}

static void run_sweep(bool reads, size_t hole, unsigned nap)
{
	for (size_t size = SMALLEST; size <= LARGEST; size *= 2) {
		for (int i = 0; i < REPEATS; i++) {
			if (size == hole && i == REPEATS / 2)
				usleep(1200000);
			if (nap)
				usleep(nap);
			transfer(reads, size, 1);
		}
	}
}

static bool sweep_with(const char *provider, size_t hole, unsigned nap)
{
	start(provider, 2);
	warm_up();
	if (!world.rank) {
		run_sweep(false, 0, 0);
		run_sweep(true, hole, nap);
	}
	return false;
}

static bool even(const char *provider)
{
	return sweep_with(provider, 0, 0);
}

static bool hole(const char *provider)
{
	return sweep_with(provider, HOLE, 0);
}

static bool slow_reads(const char *provider)
{
	return sweep_with(provider, 0, 20000);
}

static bool collapse(const char *provider)
{
	start(provider, 2);
	warm_up();
	for (double end = seconds() + 0.5;
	     !world.rank && (seconds() < end || world.main.tx->completed < 1000);)
		transfer(false, HOLE, 1);
	for (int i = 0; !world.rank && i < 100; i++) {
		usleep(20000);
		transfer(false, HOLE, 1);
	}
	return false;
}

static bool slow_peer(const char *provider)
{
	start(provider, 5);
	for (int i = 0; !world.rank && i < REPEATS * 4; i++)
		transfer(false, HOLE, i % 4 + 1);
	for (double end = seconds() + 3; world.rank == SLOW_PEER && seconds() < end; usleep(40000))
		poll_main();
	return false;
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"even", even},
					 {"hole", hole},
					 {"slow_reads", slow_reads},
					 {"collapse", collapse},
					 {"slow_peer", slow_peer},
					 {0}},
		     count, arguments);
}
