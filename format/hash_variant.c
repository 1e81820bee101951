/* Compiled once for each width of vector, under the name HASHER. */
#include "base/speed.h"
#include "format/hash.h"

#define XXH_INLINE_ALL
#define XXH_NO_INLINE_HINTS 1
#include <xxhash.h>

static HOT_PATH uint64_t hash_one(const void *data, size_t size)
{
	return XXH3_64bits(data, size);
}

static HOT_PATH uint64_t hash_pieces(struct iovec (*next)(void *argument), void *argument)
{
	XXH3_state_t state;

	XXH3_INITSTATE(&state);
	XXH3_64bits_reset(&state);
	for (struct iovec piece; (piece = next(argument)).iov_len;)
		XXH3_64bits_update(&state, piece.iov_base, piece.iov_len);
	return XXH3_64bits_digest(&state);
}

static HOT_PATH void hash_leaves(const void *data, size_t count, uint64_t *hashes)
{
	for (size_t i = 0; i < count; i++)
		hashes[i] = XXH3_64bits((const char *)data + i * RANGE_LEAF, RANGE_LEAF);
}

const struct hasher HASHER = {hash_one, hash_pieces, hash_leaves};
