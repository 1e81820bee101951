/* Misuse of libfabric, and uses that only look like it. */
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "world.h"

enum { SIZE = 4096, THREADS = 2 };

static char memory[2][SIZE];
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static bool takes_turns;

/* No software provider asks for FI_CONTEXT, so the program opens its endpoint with that mode. */
static bool shared_context(const char *provider)
{
	world_start(provider, (struct setup){.no_endpoint = true});
	world.info->mode |= FI_CONTEXT;
	lane_open(&world.main);
	for (int i = 0; i < 2; i++) {
		if (world.rank)
			POST(fi_recv(world.main.ep, memory[i], SIZE, NULL, FI_ADDR_UNSPEC,
				     contexts));
		else
			POST(fi_send(world.main.ep, memory[i], SIZE, NULL, world.main.peers[1],
				     &contexts[i]));
	}
	queue_await(world.rank ? world.main.rx : world.main.tx, 2);
	return false;
}

static bool past_the_region(const char *provider)
{
	world_start(provider, (struct setup){.caps = FI_RMA, .tx_flags = FI_DELIVERY_COMPLETE});

	struct window target = expose(memory[0], SIZE);

	if (!world.rank) {
		POST(fi_write(world.main.ep, memory[1], 100, NULL, world.other,
			      target.addr + SIZE - 60, target.key, contexts));
		queue_await(world.main.tx, 1);
	}
	return world.main.tx->failed;
}

/* A blocking read stays in the library, so the overlap does not depend on luck. */
static void *read_queue(void *unused)
{
	struct fi_cq_tagged_entry entry;

	for (int i = 0; i < 5; i++) {
		if (takes_turns)
			pthread_mutex_lock(&turn);
		fi_cq_sread(world.main.rx->cq, &entry, 1, NULL, 40);
		if (takes_turns)
			pthread_mutex_unlock(&turn);
	}
	return unused;
}

static bool threads(const char *provider, enum fi_threading threading)
{
	pthread_t readers[THREADS];

	world_start(provider, (struct setup){.threading = threading, .wait = FI_WAIT_UNSPEC});
	for (int i = 0; i < THREADS && !world.rank; i++)
		pthread_create(&readers[i], NULL, read_queue, NULL);
	for (int i = 0; i < THREADS && !world.rank; i++)
		pthread_join(readers[i], NULL);
	return false;
}

static bool threads_at_once(const char *provider)
{
	return threads(provider, FI_THREAD_DOMAIN);
}

static bool threads_in_turn(const char *provider)
{
	takes_turns = true;
	return threads(provider, FI_THREAD_DOMAIN);
}

static bool safe_threads(const char *provider)
{
	return threads(provider, FI_THREAD_SAFE);
}

/* The program is right: it asks for delivery, and its target makes no call for a while. */
static bool absent_target(const char *provider)
{
	world_start(provider, (struct setup){.tx_flags = FI_DELIVERY_COMPLETE});
	warm_up();
	if (world.rank)
		POST(fi_recv(world.main.ep, memory[0], 64, NULL, FI_ADDR_UNSPEC, contexts));
	meet_idle();
	usleep(world.rank ? 600000 : 5000);
	if (world.rank)
		POST(fi_recv(world.main.ep, memory[1], 64, NULL, FI_ADDR_UNSPEC, &contexts[1]));
	else
		POST(fi_send(world.main.ep, memory[0], 64, NULL, world.other, contexts));
	queue_await(world.rank ? world.main.rx : world.main.tx, 1);
	return false;
}

static void await_step(const _Atomic int *steps, int wanted)
{
	for (double end = seconds() + PATIENCE_SECONDS; *steps < wanted && seconds() < end;)
		sched_yield();
}

/* The target spins outside the library, and polls as soon as the sender has its completion. */
static bool briefly_absent_target(const char *provider)
{
	enum { ROUNDS = 20 };
	_Atomic int *steps = mmap(NULL, sizeof(*steps), PROT_READ | PROT_WRITE,
				  MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	world_start(provider, (struct setup){.tx_flags = FI_DELIVERY_COMPLETE});
	warm_up();

	struct queue *queue = world.rank ? world.main.rx : world.main.tx;

	for (int round = 0; round < ROUNDS; round++) {
		if (world.rank) {
			POST(fi_recv(world.main.ep, memory[0], 64, NULL, FI_ADDR_UNSPEC, contexts));
			++*steps;
			await_step(steps, 2 * round + 2);
			queue_await(queue, round + 1);
		} else {
			await_step(steps, 2 * round + 1);
			POST(fi_send(world.main.ep, memory[0], 64, NULL, world.other, contexts));
			queue_await(queue, round + 1);
			++*steps;
		}
	}
	return false;
}

/* The receiver makes no call meanwhile, so the provider never comes to read the source. */
static bool awaited_source(const char *provider, bool frees)
{
	enum { LARGE = 1 << 20 };
	char *buffer =
		mmap(NULL, LARGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct fi_cq_tagged_entry entry;

	world_start(provider, (struct setup){0});
	warm_up();
	if (world.rank)
		POST(fi_recv(world.main.ep, buffer, LARGE, NULL, FI_ADDR_UNSPEC, contexts));
	meet_idle();
	if (!world.rank) {
		POST(fi_send(world.main.ep, buffer, LARGE, NULL, world.other, contexts));
		if (frees)
			mprotect(buffer, LARGE, PROT_NONE);
		for (int i = 0; i < 3000; i++, usleep(300))
			fi_cq_read(world.main.tx->cq, &entry, 1);
	}
	meet_idle();
	_exit(1);
}

static bool freed_source(const char *provider)
{
	return awaited_source(provider, true);
}

static bool kept_source(const char *provider)
{
	return awaited_source(provider, false);
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"shared_context", shared_context},
					 {"past_the_region", past_the_region},
					 {"threads_at_once", threads_at_once},
					 {"threads_in_turn", threads_in_turn},
					 {"safe_threads", safe_threads},
					 {"absent_target", absent_target},
					 {"briefly_absent_target", briefly_absent_target},
					 {"freed_source", freed_source},
					 {"kept_source", kept_source},
					 {0}},
		     count, arguments);
}
