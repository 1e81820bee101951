/* Spare blocks of one size. Each thread has a stock, and the stocks even out through a depot. */
#pragma once

#include "base/vector.h"

#include <pthread.h>
#include <string.h>

enum { STOCK_BATCH = 256 };

struct depot {
	size_t block_size;
	pthread_mutex_t mutex;
	VECTOR(void *) blocks;
	VECTOR(void *) slabs;
	size_t slab_size, slab_used; /* of the last */
};

struct stock {
	struct depot *depot;
	size_t count;
	void *blocks[2 * STOCK_BATCH];
};

void depot_start(struct depot *depot, size_t block_size);
void depot_free(struct depot *depot);
void stock_refill(struct stock *stock);
void stock_drain(struct stock *stock);

#ifdef FABTAPE_SANITIZED
/* So that a later use, or a leak, is caught. */
static inline void *stock_take(struct stock *stock)
{
	return allocate(1, stock->depot->block_size);
}

static inline void stock_give(struct stock *stock, void *block)
{
	(void)stock;
	free(block);
}
#else
/* Zeroed. */
static inline void *stock_take(struct stock *stock)
{
	if (!stock->count)
		stock_refill(stock);
	for (size_t at = 0; stock->count > 2 && at < stock->depot->block_size; at += 64)
		__builtin_prefetch((char *)stock->blocks[stock->count - 3] + at, 1);
	return memset(stock->blocks[--stock->count], 0, stock->depot->block_size);
}

static inline void stock_give(struct stock *stock, void *block)
{
	if (stock->count == countof(stock->blocks))
		stock_drain(stock);
	stock->blocks[stock->count++] = block;
}
#endif
