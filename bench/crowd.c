/* Many more processes or threads than there are CPUs, each with little to do. */
#include "tests/programs/world.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { PROCESSES = 40, THREADS = 1000, SENDS_PER_THREAD = 10, THREAD_STACK = 256 * 1024 };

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

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"processes", processes}, {"threads", threads}, {0}},
		     count, arguments);
}
