/* Correct, but it leaves a sanitizer much to misjudge. The tests build it with each of them. */
#include "world.h"

#include <pthread.h>

enum { SIZE = 4096, POISONED = 1024, THREADS = 4, ROUNDS = 20 };

/* NOLINTBEGIN(bugprone-reserved-identifier) */
void __asan_poison_memory_region(const volatile void *start, size_t size) __attribute__((weak));

#ifdef OWN_OPTIONS
const char *__asan_default_options(void)
{
	return OWN_OPTIONS;
}
#endif
/* NOLINTEND(bugprone-reserved-identifier) */

static struct fid_cntr *counter;

static void *count_one(void *result)
{
	MUST(fi_cntr_add(counter, 1));
	return result;
}

/* A thread takes over the ring of one that it has never met. */
static void count_in_threads(void)
{
	pthread_t threads[THREADS];

	MUST(fi_cntr_open(world.domain, &(struct fi_cntr_attr){0}, &counter, NULL));
	for (int round = 0; round < ROUNDS; round++) {
		for (int i = 0; i < THREADS; i++)
			MUST(-pthread_create(&threads[i], NULL, count_one, NULL));
		for (int i = 0; i < THREADS; i++)
			pthread_join(threads[i], NULL);
	}
}

/* As an allocator does, it poisons what it has not handed out of its registered memory. */
static bool correct(const char *provider)
{
	static char pool[SIZE];
	static void *pointer;

	world_start(provider, (struct setup){.caps = FI_RMA, .threading = FI_THREAD_SAFE});
	expose(pool, SIZE);
	if (__asan_poison_memory_region)
		__asan_poison_memory_region(pool + POISONED, SIZE - POISONED);
	if (world.rank) {
		POST(fi_recv(world.main.ep, &pointer, sizeof(pointer), NULL, FI_ADDR_UNSPEC,
			     contexts));
	} else {
		pointer = pool;
		POST(fi_send(world.main.ep, &pointer, sizeof(pointer), NULL, world.other,
			     contexts));
	}
	queue_await(world.rank ? world.main.rx : world.main.tx, 1);
	count_in_threads();
	return pointer != pool;
}

static bool overflows(const char *provider)
{
	char *volatile bytes = calloc(SIZE, 1);

	world_start(provider, (struct setup){.ranks = 1, .no_endpoint = true});
	memset(bytes, 0, SIZE + strlen(provider));
	free(bytes);
	return false;
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"correct", correct}, {"overflows", overflows}, {0}},
		     count, arguments);
}
