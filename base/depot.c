#include "base/depot.h"

#include <sys/param.h>

enum { CACHE_LINE = 64, LARGEST_SLAB = 8 << 20 };

void depot_start(struct depot *depot, size_t block_size)
{
	*depot =
		(struct depot){roundup(block_size, CACHE_LINE), .mutex = PTHREAD_MUTEX_INITIALIZER};
}

void depot_free(struct depot *depot)
{
	vector_each(slab, &depot->slabs)
		free(*slab);
	vector_free(&depot->slabs);
	vector_free(&depot->blocks);
}

static void carve_batch(struct depot *depot, void **blocks)
{
	size_t size = STOCK_BATCH * depot->block_size;

	if (depot->slab_used + size > depot->slab_size) {
		depot->slab_size = MAX(MIN(4 * depot->slab_size, LARGEST_SLAB), size);
		depot->slab_used = 0;
		vector_push(&depot->slabs, allocate_pages(depot->slab_size));
	}
	/* The lowest is taken first. */
	for (size_t i = STOCK_BATCH; i--; depot->slab_used += depot->block_size)
		blocks[i] = (char *)depot->slabs.items[depot->slabs.count - 1] + depot->slab_used;
}

void stock_refill(struct stock *stock)
{
	struct depot *depot = stock->depot;

	pthread_mutex_lock(&depot->mutex);
	if (depot->blocks.count)
		memcpy(stock->blocks, depot->blocks.items + (depot->blocks.count -= STOCK_BATCH),
		       STOCK_BATCH * sizeof(void *));
	else
		carve_batch(depot, stock->blocks);
	pthread_mutex_unlock(&depot->mutex);
	stock->count = STOCK_BATCH;
}

void stock_drain(struct stock *stock)
{
	struct depot *depot = stock->depot;

	stock->count -= STOCK_BATCH;
	pthread_mutex_lock(&depot->mutex);
	vector_reserve(&depot->blocks, depot->blocks.count + STOCK_BATCH);
	memcpy(depot->blocks.items + depot->blocks.count, stock->blocks + stock->count,
	       STOCK_BATCH * sizeof(void *));
	depot->blocks.count += STOCK_BATCH;
	pthread_mutex_unlock(&depot->mutex);
}
