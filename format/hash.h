/* XXH3 with the widest vectors that this CPU has. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

enum { RANGE_LEAF = 512 };

struct hasher {
	uint64_t (*bytes)(const void *data, size_t size);
	/* As if the pieces, up to the first empty one, stood side by side. */
	uint64_t (*pieces)(struct iovec (*next)(void *argument), void *argument);
	/* A hash for each of so many leaves in a row. */
	void (*leaves)(const void *data, size_t count, uint64_t *hashes);
};

extern const struct hasher *hasher;

static inline uint64_t hash_bytes(const void *data, size_t size)
{
	return hasher->bytes(data, size);
}
