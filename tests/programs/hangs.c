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

static bool await_message_from(int rank)
{
	POST(fi_recv(world.main.ep, buffer, 64, NULL, world.main.peers[rank], contexts));
	announce();
	return fi_cq_sread(world.main.rx->cq, world.main.rx->log, 1, NULL, -1) != 1;
}

static bool ring(const char *provider)
{
	world_start(provider,
		    (struct setup){.ranks = 5, .caps = FI_DIRECTED_RECV, .wait = FI_WAIT_UNSPEC});
	return await_message_from((world.rank + 1) % world.ranks);
}

/* A tree of 64 waits for its root, which has other things to do. */
static bool tree(const char *provider)
{
	enum { ROOT = 37 };

	world_start(provider, (struct setup){.ranks = MAX_RANKS,
					     .caps = FI_DIRECTED_RECV,
					     .wait = FI_WAIT_UNSPEC});
	if (world.rank != ROOT)
		return await_message_from((((world.rank ^ ROOT) - 1) / 2) ^ ROOT);
	announce();
	sleep(FOR_EVER);
	return true;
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

static bool wrong_queue(const char *provider)
{
	world_start(provider, (struct setup){0});
	warm_up();
	if (world.rank)
		POST(fi_recv(world.main.ep, buffer, 64, NULL, FI_ADDR_UNSPEC, contexts));
	meet_idle();
	if (!world.rank)
		POST(fi_inject(world.main.ep, buffer, 8, world.other));
	announce();
	for (double end = seconds() + FOR_EVER; world.rank && seconds() < end; usleep(50))
		queue_poll(world.main.tx);
	POLL_UNTIL(false, FOR_EVER);
	return true;
}

/* The message is too long for its receive, and the program takes FI_EAVAIL for "nothing yet". */
static bool unread_error(const char *provider)
{
	world_start(provider, (struct setup){0});
	warm_up();
	if (world.rank)
		POST(fi_recv(world.main.ep, buffer, 4, NULL, FI_ADDR_UNSPEC, contexts));
	else
		POST(fi_inject(world.main.ep, buffer, 40, world.other));
	announce();
	for (double end = seconds() + FOR_EVER; world.rank && seconds() < end; usleep(50))
		fi_cq_read(world.main.rx->cq, world.main.rx->log, 1);
	POLL_UNTIL(false, FOR_EVER);
	return true;
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"ring", ring},
					 {"tree", tree},
					 {"no_receive", no_receive},
					 {"computing_receiver", computing_receiver},
					 {"wrong_queue", wrong_queue},
					 {"unread_error", unread_error},
					 {0}},
		     count, arguments);
}
