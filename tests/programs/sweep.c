/* Bandwidth benchmarks of one-sided operations. The slow one has a real pause. */
#include <unistd.h>

#include "world.h"

enum { SMALLEST = 1024, LARGEST = 16384, HOLE = 4096, REPEATS = 40 };

static char local[LARGEST], segment[LARGEST];
static struct window target;

static void transfer(bool reads, size_t size)
{
	struct lane *lane = &world.main;
	int done = lane->tx->completed;

	if (reads)
		POST(fi_read(lane->ep, local, size, NULL, world.other, target.addr, target.key,
			     contexts));
	else
		POST(fi_write(lane->ep, local, size, NULL, world.other, target.addr, target.key,
			      contexts));
	queue_await(lane->tx, done + 1);
}

static void run_sweep(bool reads, size_t hole)
{
	for (size_t size = SMALLEST; size <= LARGEST; size *= 2) {
		for (int i = 0; i < REPEATS; i++) {
			if (size == hole && i == REPEATS / 2)
				usleep(1200000);
			transfer(reads, size);
		}
	}
}

static bool sweep_with(const char *provider, size_t hole)
{
	world_start(provider, (struct setup){.caps = FI_RMA, .tx_flags = FI_DELIVERY_COMPLETE});
	target = expose(segment, sizeof(segment));
	warm_up();
	if (!world.rank) {
		run_sweep(false, 0);
		run_sweep(true, hole);
	}
	return false;
}

static bool even(const char *provider)
{
	return sweep_with(provider, 0);
}

static bool hole(const char *provider)
{
	return sweep_with(provider, HOLE);
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"even", even}, {"hole", hole}, {0}}, count, arguments);
}
