/*
 * Long active messages, as GASNet sends them: a write, its completion, and then a header on another
 * endpoint that names the destination and has the length as its CQ data.
 */
#include "world.h"

enum { SIZE = 64 * 1024, ROUNDS = 6 };

struct header {
	uint64_t handler, destination;
};

static unsigned char source[SIZE], segment[SIZE];
static struct lane bell;

static void send_long_message(unsigned round, const struct window *target)
{
	struct header header = {1, target->pointer};

	fill(source, SIZE, round);
	POST(fi_write(world.main.ep, source, SIZE, NULL, world.other, target->addr, target->key,
		      &contexts[0]));
	queue_await(world.main.tx, (int)round + 1);
	while (fi_senddata(bell.ep, &header, sizeof(header), NULL, SIZE, bell.peers[1],
			   &contexts[1]) == -FI_EAGAIN)
		queue_poll(bell.tx);
	while (bell.tx->completed <= (int)round)
		queue_poll(bell.tx);
}

/* The target computes for a while, and then looks at its doorbell before its other queues. */
static bool handle_long_message(unsigned round)
{
	static struct header header;

	MUST(fi_recv(bell.ep, &header, sizeof(header), NULL, FI_ADDR_UNSPEC, &contexts[1]));
	for (usleep(20000); !queue_poll(bell.rx); usleep(2000))
		poll_main();

	size_t wrong = count_wrong(segment, SIZE, round);

	if (wrong)
		printf("round %u: %zu of %d bytes are wrong\n", round, wrong, SIZE);
	return wrong;
}

static bool exchange(const char *provider, uint64_t flags, bool target_fills)
{
	bool failed = false;

	world_start(provider, (struct setup){.caps = FI_RMA, .tx_flags = flags});

	struct window target = expose(segment, SIZE);

	warm_up();
	lane_open(&bell);
	for (unsigned round = 0; round < ROUNDS; round++) {
		if (target_fills)
			fill(segment, SIZE, round + 100);
		meet_idle();
		if (world.rank)
			failed |= handle_long_message(round);
		else
			send_long_message(round, &target);
		POLL_UNTIL(false, target_fills ? 0.2 : 0.01);
		meet_idle();
	}
	return failed;
}

static bool early(const char *provider)
{
	return exchange(provider, 0, false);
}

static bool safe(const char *provider)
{
	return exchange(provider, FI_DELIVERY_COMPLETE, false);
}

static bool refilled(const char *provider)
{
	return exchange(provider, FI_DELIVERY_COMPLETE, true);
}

/* Every third header follows a write, and all have CQ data of zero. */
static bool mostly_empty(const char *provider)
{
	world_start(provider, (struct setup){.caps = FI_RMA, .tx_flags = FI_DELIVERY_COMPLETE});

	struct window target = expose(segment, SIZE);
	struct header header = {1, target.pointer};
	int posts = 0;

	for (int round = 0; round < ROUNDS; round++) {
		fill(source, SIZE, (unsigned)round);
		if (world.rank) {
			MUST(fi_recv(world.main.ep, &header, sizeof(header), NULL, FI_ADDR_UNSPEC,
				     &contexts[0]));
			queue_await(world.main.rx, round + 1);
		} else {
			if (round % 3 == 0) {
				POST(fi_write(world.main.ep, source, SIZE, NULL, world.other,
					      target.addr, target.key, &contexts[0]));
				queue_await(world.main.tx, ++posts);
			}
			POST(fi_senddata(world.main.ep, &header, sizeof(header), NULL, 0,
					 world.other, &contexts[0]));
			queue_await(world.main.tx, ++posts);
		}
		meet_polling();
	}
	return false;
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"early", early},
					 {"safe", safe},
					 {"refilled", refilled},
					 {"mostly_empty", mostly_empty},
					 {0}},
		     count, arguments);
}
