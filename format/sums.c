#include "format/sums.h"
#include "base/speed.h"

#include <string.h>
#include <sys/param.h>

static const char zeros[RANGE_LEAF];

struct iovec payload_take(struct payload *rest, size_t most)
{
	for (; rest->count && rest->len; rest->count--, rest->segments++) {
		const struct iovec *segment = rest->segments;

		if (rest->skip >= segment->iov_len) {
			rest->skip -= segment->iov_len;
			continue;
		}

		struct iovec piece = {(char *)segment->iov_base + rest->skip,
				      MIN(MIN(rest->len, most), segment->iov_len - rest->skip)};

		rest->skip += piece.iov_len;
		rest->len -= piece.iov_len;
		return piece;
	}
	return (struct iovec){0};
}

size_t payload_slice(const struct payload *payload, size_t offset, size_t len, struct iovec *pieces)
{
	struct payload rest = payload_part(payload, offset, len);
	size_t count = 0;

	for (struct iovec piece; (piece = payload_take(&rest, SIZE_MAX)).iov_len;)
		pieces[count++] = piece;
	return count;
}

static struct iovec fetch_piece(void *argument)
{
	struct payload *rest = argument;
	struct iovec piece = payload_take(rest, rest->fetch ? MAX_FETCH : SIZE_MAX);

	if (piece.iov_len)
		piece.iov_base = (void *)payload_bytes(rest, piece.iov_base, piece.iov_len);
	return piece;
}

static SIDE_PATH uint64_t hash_scattered(const struct payload *payload, size_t offset, size_t len)
{
	struct payload rest = payload_part(payload, offset, len);
	struct iovec first = payload_take(&rest, payload->fetch ? MAX_FETCH : SIZE_MAX);

	if (len && first.iov_len == len)
		return hash_bytes(payload_bytes(payload, first.iov_base, len), len);
	rest = payload_part(payload, offset, len);
	return hasher->pieces(fetch_piece, &rest);
}

static inline uint64_t hash_part(const struct payload *payload, size_t offset, size_t len)
{
	if (payload->count != 1 || !len || payload->fetch)
		return hash_scattered(payload, offset, len);
	return hash_bytes((char *)payload->segments->iov_base + payload->skip + offset, len);
}

uint64_t message_block_end(uint64_t start)
{
	uint64_t power = start ? UINT64_C(1) << (63 - __builtin_clzll(start)) : 0;
	uint64_t end = start + MAX(MESSAGE_FIRST_BLOCK, power / 2);

	return end > start ? end : UINT64_MAX;
}

size_t message_block_count(uint64_t len)
{
	size_t count = 0;

	if (len <= MESSAGE_FIRST_BLOCK)
		return 0;
	for (uint64_t start = 0; start < len; start = message_block_end(start))
		count++;
	return count;
}

uint32_t message_sum(const struct payload *payload, uint32_t *blocks)
{
	size_t count = 0;

	if (payload->len <= MESSAGE_FIRST_BLOCK)
		return sum_from_hash(hash_part(payload, 0, payload->len));
	for (uint64_t start = 0, end; start < payload->len; start = end) {
		end = MIN(message_block_end(start), payload->len);
		blocks[count++] = sum_from_hash(hash_part(payload, start, end - start));
	}
	return sum_bytes(blocks, count * sizeof(*blocks));
}

uint64_t range_block_size(uint64_t len)
{
	uint64_t size = RANGE_LEAF;

	while (size < len / RANGE_BLOCKS + (len % RANGE_BLOCKS != 0))
		size *= 2;
	return size;
}

size_t range_block_count(uint64_t addr, uint64_t len)
{
	uint64_t rest = range_block_size(len) - 1;
	int shift = __builtin_ctzll(rest + 1);

	return len ? ((len - 1) >> shift) + ((((len - 1) & rest) + (addr & rest)) >> shift) + 1 : 0;
}

static uint64_t leaf_size(uint64_t addr, uint64_t left)
{
	return MIN(left, RANGE_LEAF - addr % RANGE_LEAF);
}

void range_add(uint64_t addr, uint64_t len, uint64_t offset, const struct payload *part,
	       uint32_t *blocks)
{
	uint64_t size = range_block_size(len), base = addr & -size;
	int shift = __builtin_ctzll(size);

	for (uint64_t done = 0, step; done < part->len; done += step) {
		uint64_t at = addr + offset + done;

		step = leaf_size(at, part->len - done);
		if (step < RANGE_LEAF || part->count != 1) {
			blocks[(at - base) >> shift] += leaf_value(hash_part(part, done, step), at);
			continue;
		}
		step = MIN(part->len - done, part->fetch ? MAX_FETCH : SIZE_MAX) &
		       -(size_t)RANGE_LEAF;
		hasher->leaves(payload_bytes(part,
					     (char *)part->segments->iov_base + part->skip + done,
					     step),
			       step / RANGE_LEAF, at, shift, blocks + ((at - base) >> shift));
	}
}

uint32_t range_sum(uint64_t addr, const struct payload *payload, uint32_t *blocks)
{
	size_t size = range_block_count(addr, payload->len) * sizeof(*blocks);

	memset(blocks, 0, size);
	range_add(addr, payload->len, 0, payload, blocks);
	return sum_bytes(blocks, size);
}

static uint32_t zero_leaf(uint64_t addr, uint64_t size, uint64_t hash_of_whole)
{
	return leaf_value(size == RANGE_LEAF ? hash_of_whole : hash_bytes(zeros, size), addr);
}

void range_add_zeros(uint64_t addr, uint64_t len, uint64_t offset, uint64_t count, uint32_t *blocks)
{
	uint64_t size = range_block_size(len), whole = hash_bytes(zeros, RANGE_LEAF);
	int shift = __builtin_ctzll(size);

	for (uint64_t end = offset + count, leaf; offset < end; offset += leaf) {
		leaf = leaf_size(addr + offset, end - offset);
		blocks[(addr % size + offset) >> shift] += zero_leaf(addr + offset, leaf, whole);
	}
}

uint32_t range_zeros(uint64_t start, uint64_t end)
{
	uint64_t whole = hash_bytes(zeros, RANGE_LEAF);
	uint32_t sum = 0;

	for (uint64_t leaf; start < end; start += leaf) {
		leaf = leaf_size(start, end - start);
		sum += zero_leaf(start, leaf, whole);
	}
	return sum;
}

void range_cut_leaf(uint64_t edge, const unsigned char *leaf, uint8_t cuts[CUTS_PER_LEAF])
{
	uint64_t addr = edge - edge % RANGE_LEAF;

	for (size_t at = edge % CUT_STEP; at < RANGE_LEAF; at += CUT_STEP) {
		cuts[cut_index(at, false)] = cut_of_sum(leaf_value(hash_bytes(leaf, at), addr));
		cuts[cut_index(at, true)] =
			cut_of_sum(leaf_value(hash_bytes(leaf + at, RANGE_LEAF - at), addr));
	}
}
