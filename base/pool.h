/* Spare blocks of one size. All zeros is an empty pool. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

struct pool {
	void *first;
};

/* Zeroed. */
static inline void *pool_take(struct pool *pool, size_t size)
{
	void *block = pool->first;

	if (!block)
		return allocate(1, size);
	pool->first = *(void **)block;
	return memset(block, 0, size);
}

static inline void pool_give(struct pool *pool, void *block)
{
#ifdef FABTAPE_SANITIZED
	/* So that a later use is caught. */
	(void)pool;
	free(block);
#else
	*(void **)block = pool->first;
	pool->first = block;
#endif
}

static inline void pool_free(struct pool *pool)
{
	for (void *next; pool->first; pool->first = next) {
		next = *(void **)pool->first;
		free(pool->first);
	}
}
