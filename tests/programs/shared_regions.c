/* Registers one buffer many times over. It needs region_cache.c, and fails without it. */
#include "world.h"

#include <pthread.h>

enum { PAGE = 4096, THREADS = 3, ROUNDS = 20000 };

static _Alignas(PAGE) unsigned char segment[PAGE], source[PAGE];

static struct fid_mr *enrol(size_t size, uint64_t access)
{
	struct fid_mr *mr;

	MUST(fi_mr_reg(world.domain, segment, size, access, 0, 99, 0, &mr, NULL));
	return mr;
}

/* The first request is for less than the second, and is closed before the write. */
static bool outlives_first_close(const char *provider)
{
	static uint64_t header;

	world_start(provider, (struct setup){.caps = FI_RMA, .tx_flags = FI_DELIVERY_COMPLETE});

	struct fid_mr *first = enrol(PAGE / 8, FI_REMOTE_READ);
	struct window target = expose(segment, PAGE);
	bool failed = target.key != fi_mr_key(first);

	MUST(fi_close(&first->fid));
	warm_up();
	if (world.rank) {
		POST(fi_recv(world.main.ep, &header, sizeof(header), NULL, FI_ADDR_UNSPEC,
			     contexts));
		queue_await(world.main.rx, 1);
		return failed || count_wrong(segment, PAGE, 1);
	}
	fill(source, PAGE, 1);
	POST(fi_write(world.main.ep, source, PAGE, NULL, world.other, target.addr, target.key,
		      contexts));
	queue_await(world.main.tx, 1);
	POST(fi_senddata(world.main.ep, &target.pointer, sizeof(target.pointer), NULL, PAGE,
			 world.other, contexts));
	queue_await(world.main.tx, 2);
	return failed || world.main.tx->failed;
}

static void *churn(void *unused)
{
	for (int round = 0; round < ROUNDS; round++)
		MUST(fi_close(&enrol(PAGE, FI_REMOTE_WRITE)->fid));
	return unused;
}

static bool threads(const char *provider)
{
	pthread_t started[THREADS];

	world_start(provider,
		    (struct setup){.ranks = 1, .threading = FI_THREAD_SAFE, .no_endpoint = true});
	for (int i = 0; i < THREADS; i++)
		MUST(-pthread_create(&started[i], NULL, churn, NULL));
	for (int i = 0; i < THREADS; i++)
		pthread_join(started[i], NULL);
	return false;
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"outlives_first_close", outlives_first_close},
					 {"threads", threads},
					 {0}},
		     count, arguments);
}
