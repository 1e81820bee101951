/* Programs that hang until they are killed. Rank 0 says when all are stuck. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "world.h"

enum { FOR_EVER = 50, LARGE = 4 << 20 };

static char buffer[LARGE];

static void announce(void)
{
	meet_idle();
	if (!world.rank)
		puts("waiting");
}

static bool ring(const char *provider)
{
	world_start(provider,
		    (struct setup){.ranks = 5, .caps = FI_DIRECTED_RECV, .wait = FI_WAIT_UNSPEC});
	POST(fi_recv(world.main.ep, buffer, 64, NULL,
		     world.main.peers[(world.rank + 1) % world.ranks], contexts));
	announce();
	return fi_cq_sread(world.main.rx->cq, world.main.rx->log, 1, NULL, -1) != 1;
}

static bool send_large(void)
{
	POST(fi_send(world.main.ep, buffer, LARGE, NULL, world.other, contexts));
	announce();
	POLL_UNTIL(world.main.tx->completed, FOR_EVER);
	return true;
}

static bool no_receive(const char *provider)
{
	world_start(provider, (struct setup){0});
	warm_up();
	if (!world.rank)
		return send_large();
	announce();
	POLL_UNTIL(false, FOR_EVER);
	return true;
}

static bool computing_receiver(const char *provider)
{
	world_start(provider, (struct setup){0});
	warm_up();
	if (!world.rank)
		return send_large();
	POST(fi_recv(world.main.ep, buffer, LARGE, NULL, FI_ADDR_UNSPEC, contexts));
	announce();
	for (double end = seconds() + FOR_EVER; seconds() < end;)
		;
	return true;
}

/* Rank 1 exits with its endpoint open, and rank 0 then tries to reach it. */
static bool peer_gone(const char *provider)
{
	static uint64_t word;
	long result = -FI_EAGAIN;

	world_start(provider, (struct setup){0});
	meet_idle();
	if (world.rank)
		_exit(0);
	usleep(500000);
	POLL_UNTIL((result = fi_send(world.main.ep, &word, sizeof(word), NULL, world.other,
				     contexts)) != -FI_EAGAIN,
		   2);
	_exit(result != 0);
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"ring", ring},
					 {"no_receive", no_receive},
					 {"peer_gone", peer_gone},
					 {"computing_receiver", computing_receiver},
					 {0}},
		     count, arguments);
}
