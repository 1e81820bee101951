/*
 * XXH3 of as many leaves as a vector has lanes, for hash_variant.c. The library ends each hash with
 * scalar code, which takes as long as all the stripes of so short an input. Here those ends run
 * side by side.
 */
#pragma once

#include "format/hash.h"

#include <immintrin.h>
#include <string.h>

#ifdef __AVX512F__
enum { LANES = 8 };
#define WIDE(name, ...) (lanes) _mm512_##name(__VA_ARGS__)
typedef __m512i native;
#else
enum { LANES = 4 };
#define WIDE(name, ...) (lanes) _mm256_##name(__VA_ARGS__)
typedef __m256i native;
#endif

typedef uint64_t lanes __attribute__((vector_size(LANES * 8)));

/* As the specification of XXH3 has them. */
enum {
	STRIPE = 64,
	STRIPES = RANGE_LEAF / STRIPE,
	KEY_STEP = 8,
	LAST_KEY_AT = sizeof(XXH3_kSecret) - STRIPE - 7,
	MERGING_KEY_AT = 11,
	AVALANCHE_SHIFT = 37,
};
#define AVALANCHE_FACTOR UINT64_C(0x165667919e3779f9)

/* So far ahead, as the library does. */
enum { PREFETCHED = 1024 };

/* Or the compiler would load it twice, or put all additions behind all multiplications. */
#define IN_REGISTER(vector) __asm__("" : "+v"(vector))

static inline lanes lanes_at(const void *bytes)
{
	lanes value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

static inline lanes multiply_halves(lanes a, lanes b)
{
	return WIDE(mul_epu32, (native)a, (native)b);
}

/* Only its low half counts. The port for shifts is also the one that multiplies. */
static inline lanes high_half(lanes a)
{
	return WIDE(shuffle_epi32, (native)a, 0xf5);
}

/* The upper half of each product, exclusive or its lower half. */
static inline lanes multiply_and_fold(lanes a, lanes b)
{
	lanes a_high = high_half(a), b_high = high_half(b), low = multiply_halves(a, b);
	lanes first = multiply_halves(a_high, b) + (low >> 32);
	lanes second = multiply_halves(a, b_high) + (first & UINT32_MAX);

	return (multiply_halves(a_high, b_high) + (first >> 32) + (second >> 32)) ^
	       (second << 32 | (low & UINT32_MAX));
}

/* One part of each stripe. A leaf is never scrambled, so its words change lanes only once. */
static inline lanes accumulate(const unsigned char *leaf, size_t part)
{
	static const uint64_t start[] = XXH3_INIT_ACC;
	lanes products = lanes_at((const char *)start + part), words = {0};

#pragma GCC unroll 8
	for (size_t i = 0; i < STRIPES; i++) {
		size_t key_at = i + 1 < STRIPES ? i * KEY_STEP : LAST_KEY_AT;
		lanes data = lanes_at(leaf + i * STRIPE + part);

		IN_REGISTER(data);
		if (!part)
			__builtin_prefetch(leaf + i * STRIPE + PREFETCHED);

		lanes keyed = data ^ lanes_at(XXH3_kSecret + key_at + part);

		products += multiply_halves(keyed, high_half(keyed));
		words += data;
		IN_REGISTER(products);
		IN_REGISTER(words);
	}
	return (products + WIDE(shuffle_epi32, (native)words, 0x4e)) ^
	       lanes_at(XXH3_kSecret + MERGING_KEY_AT + part);
}

/* The terms of two leaves' hashes: in the even lanes for the first, and in the odd for the second.
 */
static inline lanes terms_of_two(const unsigned char *leaves)
{
	lanes terms = {0};

#pragma GCC unroll 2
	for (size_t part = 0; part < STRIPE; part += sizeof(lanes)) {
		native first = (native)accumulate(leaves, part),
		       second = (native)accumulate(leaves + RANGE_LEAF, part);

		terms += multiply_and_fold(WIDE(unpacklo_epi64, first, second),
					   WIDE(unpackhi_epi64, first, second));
	}
	return terms;
}

/* Adds up neighbouring pairs of lanes. Those of `a` come first. */
static inline lanes halve(lanes a, lanes b)
{
#ifdef __AVX512F__
	return WIDE(shuffle_i64x2, (native)a, (native)b, 0x88) +
	       WIDE(shuffle_i64x2, (native)a, (native)b, 0xdd);
#else
	return WIDE(permute2x128_si256, (native)a, (native)b, 0x20) +
	       WIDE(permute2x128_si256, (native)a, (native)b, 0x31);
#endif
}

static inline lanes terms_of_four(const unsigned char *leaves)
{
	lanes first = terms_of_two(leaves);

	return halve(first, terms_of_two(leaves + (size_t)2 * RANGE_LEAF));
}

static inline lanes values_side_by_side(const unsigned char *leaves, uint64_t addr)
{
	static const uint64_t odd_numbers[] = {1, 3, 5, 7, 9, 11, 13, 15};
	lanes hashes = terms_of_four(leaves);

	if (LANES == 8)
		hashes = halve(hashes, terms_of_four(leaves + (size_t)4 * RANGE_LEAF));
	hashes += RANGE_LEAF * XXH_PRIME64_1;
	hashes = (hashes ^ hashes >> AVALANCHE_SHIFT) * AVALANCHE_FACTOR;
	return (hashes ^ hashes >> 32) * (lanes_at(odd_numbers) + addr / RANGE_LEAF * 2) >> 32;
}

/* The first leaf lies at that offset from the start of the blocks. */
static inline void add_values(lanes values, uint64_t offset, int shift, uint32_t *blocks)
{
	uint64_t each[LANES];

	if (offset >> shift == (offset + (uint64_t)(LANES - 1) * RANGE_LEAF) >> shift) {
		for (size_t pairs = LANES / 2; pairs > 1; pairs /= 2)
			values = halve(values, values);
		blocks[offset >> shift] += (uint32_t)(values[0] + values[1]);
		return;
	}
	memcpy(each, &values, sizeof(each));
	/* Taking them from the register would keep the vector units from the next leaves. */
	__asm__("" : "+m"(each));
#pragma GCC unroll 8
	for (size_t i = 0; i < LANES; i++)
		blocks[(offset + i * RANGE_LEAF) >> shift] += (uint32_t)each[i];
}
