/* Compiled once for each width of vector, under the name HASHER. */
#include "base/speed.h"
#include "format/hash.h"

#define XXH_INLINE_ALL
#define XXH_NO_INLINE_HINTS 1
#include <xxhash.h>

#ifdef __AVX2__
#include "format/wide_leaves.h"
#endif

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

static HOT_PATH void add_leaves(const void *data, size_t count, uint64_t addr, int shift,
				uint32_t *blocks)
{
	const unsigned char *leaf = data;
	uint64_t offset = addr & ((UINT64_C(1) << shift) - 1);

#ifdef __AVX2__
	for (const size_t size = (size_t)LANES * RANGE_LEAF; count >= LANES;
	     count -= LANES, leaf += size, addr += size, offset += size)
		add_values(values_side_by_side(leaf, addr), offset, shift, blocks);
#endif
	for (; count; count--, leaf += RANGE_LEAF, addr += RANGE_LEAF, offset += RANGE_LEAF)
		blocks[offset >> shift] += leaf_value(XXH3_64bits(leaf, RANGE_LEAF), addr);
}

const struct hasher HASHER = {hash_one, hash_pieces, add_leaves};
