/* XXH3 with the widest vectors that this CPU has. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

enum { RANGE_LEAF = 512, HASH_FEW = 128 };

struct hasher {
	uint64_t (*bytes)(const void *data, size_t size);
	/* As if the pieces, up to the first empty one, stood side by side. */
	uint64_t (*pieces)(struct iovec (*next)(void *argument), void *argument);
	/* Adds whole leaves to blocks of 2^shift bytes, the first of which holds that address. */
	void (*leaves)(const void *data, size_t count, uint64_t addr, int shift, uint32_t *blocks);
};

/* The factor is odd and follows the leaf's place, so that swapped leaves do not cancel. */
static inline uint32_t leaf_value(uint64_t hash, uint64_t addr)
{
	return (uint32_t)(hash * (addr / RANGE_LEAF * 2 + 1) >> 32);
}

extern const struct hasher hasher_portable, hasher_avx2, hasher_avx512f, *hasher;

/* For up to HASH_FEW, which take no vectors. */
uint64_t hash_few(const void *data, size_t size);

static inline uint64_t hash_bytes(const void *data, size_t size)
{
	return size <= HASH_FEW ? hash_few(data, size) : hasher->bytes(data, size);
}
