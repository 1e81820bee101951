/* Compiled once for each width of vector, under the name HASHER. */
#include "format/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static uint64_t hash_one(const void *data, size_t size)
{
	return XXH3_64bits(data, size);
}

static uint64_t hash_pieces(const struct iovec *pieces, size_t count)
{
	XXH3_state_t state;

	XXH3_INITSTATE(&state);
	XXH3_64bits_reset(&state);
	for (size_t i = 0; i < count; i++)
		XXH3_64bits_update(&state, pieces[i].iov_base, pieces[i].iov_len);
	return XXH3_64bits_digest(&state);
}

const struct hasher HASHER = {hash_one, hash_pieces};
