/* Many more processes or threads than there are CPUs, and what decides their order. */
#include "world.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { PROCESSES = 40, THREADS = 1000, SENDS_PER_THREAD = 10, THREAD_STACK = 256 * 1024 };
enum { MOST_TRIES = 10000 };

struct request {
	struct fi_context2 context;
	atomic_bool done;
	uint64_t word;
};

static pthread_barrier_t all_threads;

/* Each sends one message to each. */
static bool processes(const char *provider)
{
	static uint64_t in[PROCESSES], out[PROCESSES];

	world_start(provider, (struct setup){.ranks = PROCESSES});
	for (int step = 1; step < PROCESSES; step++)
		POST(fi_recv(world.main.ep, &in[step], sizeof(*in), NULL, FI_ADDR_UNSPEC,
			     &contexts[step]));
	for (int step = 1; step < PROCESSES; step++) {
		out[step] = (uint64_t)world.rank * PROCESSES + (uint64_t)step;
		POST(fi_send(world.main.ep, &out[step], sizeof(*out), NULL,
			     world.main.peers[(world.rank + step) % PROCESSES],
			     &contexts[PROCESSES + step]));
	}
	POLL_UNTIL(world.main.tx->completed + world.main.rx->completed == 2 * (PROCESSES - 1),
		   PATIENCE_SECONDS);
	return world.main.rx->completed != PROCESSES - 1;
}

static bool reap(const struct queue *queue)
{
	struct fi_cq_tagged_entry entry;
	bool came = fi_cq_read(queue->cq, &entry, 1) == 1;

	if (came)
		((struct request *)entry.op_context)->done = true;
	return came;
}

static void make_progress(double deadline)
{
	require(seconds() < deadline ? 0 : -FI_ETIMEDOUT, "a completion");
	if (!reap(world.main.tx) && !reap(world.main.rx))
		sched_yield();
}

static void *converse(void *argument)
{
	uint64_t tag = (uintptr_t)argument;
	double deadline = seconds() + 4 * PATIENCE_SECONDS;

	reap(world.main.tx);
	pthread_barrier_wait(&all_threads);
	for (uint64_t round = 0; round < SENDS_PER_THREAD; round++) {
		struct request in = {0}, out = {.word = tag * SENDS_PER_THREAD + round};

		while (fi_trecv(world.main.ep, &in.word, sizeof(in.word), NULL, FI_ADDR_UNSPEC, tag,
				0, &in))
			make_progress(deadline);
		while (fi_tsend(world.main.ep, &out.word, sizeof(out.word), NULL, world.other, tag,
				&out))
			make_progress(deadline);
		while (!in.done || !out.done)
			make_progress(deadline);
	}
	return NULL;
}

/* They share one endpoint, and each sends to itself under a tag of its own. */
static bool threads(const char *provider)
{
	static pthread_t handles[THREADS];
	pthread_attr_t attributes;

	world_start(provider, (struct setup){.ranks = 1,
					     .caps = FI_TAGGED,
					     .threading = FI_THREAD_SAFE,
					     .knows_itself = true});
	pthread_barrier_init(&all_threads, NULL, THREADS);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK);
	for (uintptr_t i = 0; i < THREADS; i++)
		MUST(-pthread_create(&handles[i], &attributes, converse, (void *)i));
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(handles[i], NULL);
	return false;
}

/* Its first transmit is refused while the provider connects, and it posts a receive meanwhile. */
static bool make_contact(const char *provider, bool writes)
{
	static uint64_t out[4], in[4], spare;

	world_start(provider, (struct setup){.caps = FI_RMA, .tx_flags = FI_DELIVERY_COMPLETE});

	struct window window = expose(in, sizeof(in));
	long result = -FI_EAGAIN;

	if (world.rank && !writes)
		MUST(fi_recv(world.main.ep, in, sizeof(in), NULL, FI_ADDR_UNSPEC, &contexts[0]));
	meet_idle();
	for (int tries = 0; !world.rank && result == -FI_EAGAIN && tries < MOST_TRIES; tries++) {
		result = writes ? fi_write(world.main.ep, out, sizeof(out), NULL, world.other,
					   window.addr, window.key, &contexts[0])
				: fi_send(world.main.ep, out, sizeof(out), NULL, world.other,
					  &contexts[0]);
		if (!tries)
			MUST(fi_recv(world.main.ep, &spare, sizeof(spare), NULL, FI_ADDR_UNSPEC,
				     &contexts[1]));
		POLL_UNTIL(false, 0.001);
	}
	if (!world.rank)
		queue_await(world.main.tx, 1);
	meet_polling();
	return false;
}

static bool first_send(const char *provider)
{
	return make_contact(provider, false);
}

static bool first_write(const char *provider)
{
	return make_contact(provider, true);
}

/* The last rank sends first. */
static bool anybody(const char *provider)
{
	static uint64_t word;

	world_start(provider, (struct setup){.ranks = 3, .caps = FI_DIRECTED_RECV});
	for (int sender = 2; sender > 0; sender--) {
		word = (uint64_t)sender;
		meet_polling();
		if (world.rank == sender) {
			POST(fi_send(world.main.ep, &word, sizeof(word), NULL, world.main.peers[0],
				     &contexts[0]));
			queue_await(world.main.tx, 1);
		} else if (!world.rank) {
			MUST(fi_recv(world.main.ep, &word, sizeof(word), NULL, FI_ADDR_UNSPEC,
				     &contexts[0]));
			queue_await(world.main.rx, 3 - sender);
		}
	}
	meet_polling();
	return false;
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"processes", processes},
					 {"threads", threads},
					 {"anybody", anybody},
					 {"first_send", first_send},
					 {"first_write", first_write},
					 {0}},
		     count, arguments);
}
