/* Blocks agree however a payload is cut, and place a wrong byte. */
#include "check/model/blocks.h"
#include "expect.h"
#include "format/pattern.h"

#include <sys/param.h>

enum { SIZE = 300 * 1000, ROUNDS = 200 };

static unsigned char bytes[SIZE];

struct summed {
	struct content content;
	uint32_t blocks[MAX_BLOCKS];
};

/* In three segments, cut at random. */
static const struct content *sum(struct summed *summed, bool remote, uint64_t addr, size_t len)
{
	size_t first = next_random() % (len + 1),
	       second = first + next_random() % (len - first + 1);
	struct iovec segments[] = {
		{bytes, first}, {bytes + first, second - first}, {bytes + second, len - second}};
	struct payload payload = {segments, 3, 0, len, NULL};

	summed->content =
		(struct content){.addr = addr,
				 .len = len,
				 .sum = remote ? range_sum(addr, &payload, summed->blocks)
					       : message_sum(&payload, summed->blocks),
				 .block_count = (uint32_t)(remote ? range_block_count(addr, len)
								  : message_block_count(len)),
				 .blocks = summed->blocks};
	EXPECT(summed->content.block_count <= MAX_BLOCKS);
	return &summed->content;
}

static void wrong_byte_is_placed(bool remote)
{
	struct comparison (*compare)(const struct content *, const struct content *,
				     const struct content *) =
		remote ? compare_ranges : compare_messages;
	size_t len = 1 + next_random() % (SIZE >> next_random() % 12), wrong = next_random() % len;
	uint64_t addr = remote ? next_random() >> 16 : 0;
	struct summed sent, found;

	sum(&sent, remote, addr, len);
	EXPECT(sum(&found, remote, addr, len)->sum == sent.content.sum);
	/* A reader that took too much still agrees on the whole blocks. */
	EXPECT(!compare(&sent.content, sum(&found, remote, addr, SIZE), NULL).bad);
	bytes[wrong] ^= 1;

	struct comparison result = compare(&sent.content, sum(&found, remote, addr, len), NULL);

	EXPECT(result.bad == 1 && result.first_bad <= wrong && wrong < result.first_bad_end);
}

/* The recorder has vector code of its own for these, which must agree with the library. */
static void leaves_are_as_specified(const struct hasher *variant)
{
	enum { MOST = 40 };
	size_t count = 1 + next_random() % MOST;
	const unsigned char *data = bytes + next_random() % 1000;
	uint64_t addr = MIN(next_random() >> next_random() % 64 & -(uint64_t)RANGE_LEAF,
			    -(uint64_t)MOST * RANGE_LEAF);
	int shift = 9 + (int)(next_random() % 6);
	uint32_t blocks[MOST] = {0}, expected[MOST] = {0};

	variant->leaves(data, count, addr, shift, blocks);
	for (uint64_t at = addr; count--; at += RANGE_LEAF, data += RANGE_LEAF)
		expected[(at >> shift) - (addr >> shift)] +=
			(uint32_t)(hasher_portable.bytes(data, RANGE_LEAF) *
					   (2 * (at / RANGE_LEAF) + 1) >>
				   32);
	EXPECT(!memcmp(blocks, expected, sizeof(blocks)));
}

static void every_hasher_agrees(void)
{
	size_t size = next_random() % ((size_t)2 * HASH_FEW);

	EXPECT(hash_bytes(bytes, size) == hasher_portable.bytes(bytes, size));
	leaves_are_as_specified(&hasher_portable);
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2"))
		leaves_are_as_specified(&hasher_avx2);
	if (__builtin_cpu_supports("avx512f"))
		leaves_are_as_specified(&hasher_avx512f);
#endif
}

static void patterns_name_themselves(void)
{
	uint64_t label = label_make(next_random() >> 5, 1 + next_random() % PATTERN_SHADES);
	uint64_t other = label_make(label >> 4, label_shade(label) % PATTERN_SHADES + 1);
	size_t first = 0;

	pattern_fill(bytes, 100, label, 0);
	pattern_fill(bytes + 100, 900, label, 100);
	EXPECT(pattern_label(bytes + 96, 96) == label);
	EXPECT(pattern_compare(bytes, 1000, other, 0, &first) == 1000);
	pattern_fill(bytes + 777, 223, other, 777);
	EXPECT(pattern_compare(bytes, 1000, label, 0, &first) == 223 && first == 777);
}

/* Whatever the length and the start, a byte is what it would be if it were made alone. */
static void every_byte_of_a_pattern_counts(void)
{
	uint64_t label = label_make(next_random() >> 5, 1 + next_random() % PATTERN_SHADES);
	size_t len = 1 + next_random() % 9000, offset = next_random() % 100,
	       at = next_random() % len, first = 0;
	static unsigned char payload[9000];
	unsigned char alone;

	pattern_fill(payload, len, label, offset);
	pattern_fill(&alone, 1, label, offset + at);
	EXPECT(payload[at] == alone && !pattern_compare(payload, len, label, offset, &first));
	payload[at] ^= 1;
	EXPECT(pattern_compare(payload, len, label, offset, &first) == 1 && first == at);

	len = 2 * PATTERN_GROUP + len % (PATTERN_SHORT - 2 * PATTERN_GROUP);
	pattern_fill(payload, len, label, 0);
	EXPECT(pattern_is_whole(payload, len));
	payload[at % len] ^= 1;
	EXPECT(!pattern_is_whole(payload, len));
}

int main(void)
{
	for (size_t i = 0; i < SIZE; i++)
		bytes[i] = (unsigned char)next_random();
	for (int round = 0; round < ROUNDS; round++) {
		wrong_byte_is_placed(round % 2);
		patterns_name_themselves();
		every_byte_of_a_pattern_counts();
		every_hasher_agrees();
	}
	return 0;
}
