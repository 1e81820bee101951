#include "format/packer.h"

#include "base/speed.h"

#include <sys/param.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

/* A bit for each word that differs, from WORD_result on. Bits past the count mean nothing. */
typedef uint64_t comparison(const uint64_t *words, const uint64_t *previous, unsigned count);

static inline unsigned char *put_number(unsigned char *out, uint64_t value)
{
	for (; __builtin_expect(value >= 0x80, false); value >>= 7)
		*out++ = (unsigned char)(value | 0x80);
	*out++ = (unsigned char)value;
	return out;
}

static inline unsigned char *put_difference(unsigned char *out, uint64_t difference)
{
	return put_number(out, difference << 1 ^ (0 - (difference >> 63)));
}

/* A record without strings may stop early, and its other words are then zero. */
static unsigned words_in(const struct call_layout *row, const struct record *record)
{
	return MIN(row->words, record->size / 8);
}

static inline bool strings_fit(const struct record *record, unsigned count, uint64_t strings)
{
	size_t needed = (size_t)count * 8;

	for (; strings; strings &= strings - 1) {
		uint64_t field = record_words(record)[__builtin_ctzll(strings)];

		needed += (uint32_t)field;
		if ((field >> 32) + (uint32_t)field > record->size)
			return false;
	}
	return needed <= record->size;
}

static inline uint64_t compare_words(const uint64_t *words, const uint64_t *previous,
				     unsigned count)
{
	uint64_t changed = 0;

#pragma GCC unroll 4
	for (unsigned word = count; word-- > WORD_result;)
		changed = 2 * changed + (words[word] != previous[word]);
	return changed << WORD_result;
}

/* A string has no history, so its bit says that it is not empty. */
static ALWAYS_INLINE unsigned char *put_record(unsigned char *out, struct last_record *last,
					       const struct record *record, const uint64_t *words,
					       uint64_t changed, int64_t since)
{
	uint64_t sums = last->sums, strings = last->strings, *previous = last->words;

	out = put_number(out, record->call);
	out = put_number(out, changed >> WORD_result);
	out = put_difference(out, (uint64_t)record->time - (uint64_t)since);
	for (; changed; changed &= changed - 1) {
		unsigned word = (unsigned)__builtin_ctzll(changed);
		uint64_t value = words[word];

		if (sums >> word & 1) {
			out = mempcpy(out, &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
		} else if (__builtin_expect(strings >> word & 1, false)) {
			struct bytes bytes = record_bytes(record, value);

			out = mempcpy(put_number(out, bytes.size), bytes.data, bytes.size);
			continue;
		} else {
			out = put_difference(out, value - previous[word]);
		}
		previous[word] = value;
	}
	return out;
}

/* For a record of another size than the last of its call. NULL if it is not well formed. */
static SIDE_PATH unsigned char *put_unlike(unsigned char *out, struct packer *packer,
					   const struct layout *layout, const struct record *record,
					   size_t room, int64_t since)
{
	if (record->call >= layout->count)
		return NULL;

	const struct call_layout *row = &layout->calls[record->call];
	struct last_record *last = &packer->last[record->call];
	unsigned count = words_in(row, record);
	uint64_t *whole = packer->padded;

	if (record->size > MIN(room, RECORD_MAX_SIZE) || record->size % 8 ||
	    record->size < sizeof(*record))
		return NULL;

	uint64_t present = UINT64_MAX >> (64 - count);

	if (!strings_fit(record, count, row->strings & present))
		return NULL;
	if (!packer->sizes[record->call]) {
		*last = (struct last_record){.sums = row->sums, .strings = row->strings};
		packer->has_facts |= row->fact;
	}

	unsigned compared = MAX(count, (unsigned)last->count);

	memset(mempcpy(whole, record, (size_t)count * 8), 0, (size_t)(compared - count) * 8);
	packer->sizes[record->call] = record->size;
	last->count = count;
	last->used = row->used & present;
	return put_record(out, last, record, whole,
			  compare_words(whole, last->words, compared) & row->used, since);
}

static ALWAYS_INLINE void take(struct packer *packer, const struct layout *layout,
			       struct bytes records, size_t until, comparison *compare)
{
	const unsigned char *at = records.data + packer->taken, *end = records.data + records.size;
	const unsigned char *stop =
		records.data +
		MIN(until, records.size - MIN(records.size, sizeof(struct record) - 1));
	unsigned char *out = packer->coded + packer->coded_size;
	int64_t time = packer->time;

	while (at < stop) {
		const struct record *record = (const struct record *)at;
		size_t size = record->size, room = (size_t)(end - at);
		unsigned call = record->call;
		unsigned char *next = NULL;

		if (__builtin_expect(call < LAYOUT_MAX_CALLS && size &&
					     size == packer->sizes[call] &&
					     size + (size_t)PACKER_OVERREACH * 8 <= room,
				     true)) {
			struct last_record *last = &packer->last[call];

			/* Or the compiler would work its place out again for each member. */
			__asm__("" : "+r"(last));

			unsigned count = (unsigned)last->count;
			uint64_t changed =
				compare(record_words(record), last->words, count) & last->used;

			if (__builtin_expect(!(changed & last->strings), true) ||
			    strings_fit(record, count, changed & last->strings))
				next = put_record(out, last, record, record_words(record), changed,
						  time);
		} else {
			next = put_unlike(out, packer, layout, record, room, time);
		}
		if (!next || next > packer->coded + CHUNK_MAX_CODED)
			break;
		out = next;
		time = record->time;
		at += size;
	}
	packer->taken = (size_t)(at - records.data);
	packer->coded_size = (size_t)(out - packer->coded);
	packer->time = time;
}

#ifdef __x86_64__
#define WITH_AVX2 __attribute__((target("avx2,bmi,bmi2")))

static WITH_AVX2 inline uint64_t equal_four(const uint64_t *words, const uint64_t *previous,
					    unsigned at)
{
	__m256i equal = _mm256_cmpeq_epi64(_mm256_loadu_si256((const void *)(words + at)),
					   _mm256_loadu_si256((const void *)(previous + at)));

	return (uint64_t)_mm256_movemask_pd(_mm256_castsi256_pd(equal)) << at;
}

static WITH_AVX2 inline uint64_t compare_vectors(const uint64_t *words, const uint64_t *previous,
						 unsigned count)
{
	enum { ALWAYS_UP_TO = WORD_result + 12 };
	_Static_assert(ALWAYS_UP_TO <= HEAD_WORDS + PACKER_OVERREACH, "that may be read");
	uint64_t equal = 0;

#pragma GCC unroll 3
	for (unsigned at = WORD_result; at < ALWAYS_UP_TO; at += 4)
		equal |= equal_four(words, previous, at);
#pragma GCC unroll 13
	for (unsigned at = ALWAYS_UP_TO; at < RECORD_MAX_WORDS && at < count; at += 4)
		equal |= equal_four(words, previous, at);
	return ~equal;
}

static WITH_AVX2 HOT_PATH void take_with_avx2(struct packer *packer, const struct layout *layout,
					      struct bytes records, size_t until)
{
	take(packer, layout, records, until, compare_vectors);
}
#endif

SIDE_PATH void packer_take(struct packer *packer, const struct layout *layout, struct bytes records,
			   size_t until)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) {
		take_with_avx2(packer, layout, records, until);
		return;
	}
#endif
	take(packer, layout, records, until, compare_words);
}

void packer_start(struct packer *packer)
{
	memset(packer, 0, offsetof(struct packer, last));
}
