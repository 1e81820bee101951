/* A second thread that comes at any moment is kept out while the first is inside. */
#include "runtime/biased_lock.h"
#include "tests/format/expect.h"

#include <pthread.h>

enum { LOCKS = 200, ADDITIONS = 20000 };

unsigned fork_generation = 1;

static struct guarded {
	struct biased_lock lock;
	volatile unsigned count;
} guarded[LOCKS];

static pthread_barrier_t both;

static void *add(void *unused)
{
	for (struct guarded *each = guarded; each < guarded + LOCKS; each++) {
		pthread_barrier_wait(&both);
		for (int i = 0; i < ADDITIONS; i++) {
			struct lock *held = biased_lock_take(&each->lock);

			EXPECT(held);
			each->count++;
			lock_release(held);
		}
	}
	return unused;
}

int main(void)
{
	pthread_t other;

	biased_locks_prepare();
	pthread_barrier_init(&both, NULL, 2);
	EXPECT(!pthread_create(&other, NULL, add, NULL));
	add(NULL);
	pthread_join(other, NULL);
	for (size_t i = 0; i < LOCKS; i++)
		EXPECT(guarded[i].count == 2 * ADDITIONS);
	return 0;
}
