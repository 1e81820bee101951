#include "format/packer.h"

#include "base/speed.h"

#include <sys/param.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

/* A bit for each word that differs, from WORD_result on. Bits past the count mean nothing. */
typedef uint64_t comparison(const uint64_t *words, const uint64_t *previous, unsigned count);

struct ends {
	unsigned char *fields, *times, *bytes;
};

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
static ALWAYS_INLINE void put_record(struct ends *out, struct last_record *last,
				     const struct record *record, const uint64_t *words,
				     uint64_t changed, int64_t since)
{
	out->fields = put_number(put_number(out->fields, record->call), changed >> WORD_result);
	out->times = put_difference(out->times, (uint64_t)record->time - (uint64_t)since);
	for (; changed; changed &= changed - 1) {
		unsigned word = (unsigned)__builtin_ctzll(changed);
		uint64_t value = words[word];

		if (last->sums >> word & 1) {
			out->bytes =
				mempcpy(out->bytes, &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
		} else if (__builtin_expect((last->strings >> word & 1) != 0, false)) {
			struct bytes bytes = record_bytes(record, value);

			out->fields = put_number(out->fields, bytes.size);
			out->bytes = mempcpy(out->bytes, bytes.data, bytes.size);
			continue;
		} else if (part_of_difference(word) == PART_TIMES) {
			out->times = put_difference(out->times, value - last->words[word]);
		} else {
			out->fields = put_difference(out->fields, value - last->words[word]);
		}
		last->words[word] = value;
	}
}

static inline struct ends ends_of(struct packer *packer)
{
	return (struct ends){packer->coded + sizeof(part_sizes) + packer->part_size[PART_FIELDS],
			     packer->times + packer->part_size[PART_TIMES],
			     packer->bytes + packer->part_size[PART_BYTES]};
}

static inline void set_ends(struct packer *packer, struct ends ends)
{
	packer->part_size[PART_FIELDS] = (size_t)(ends.fields - packer->coded) - sizeof(part_sizes);
	packer->part_size[PART_TIMES] = (size_t)(ends.times - packer->times);
	packer->part_size[PART_BYTES] = (size_t)(ends.bytes - packer->bytes);
}

static size_t coded_size(const struct packer *packer)
{
	return sizeof(part_sizes) + packer->part_size[PART_FIELDS] + packer->part_size[PART_TIMES] +
	       packer->part_size[PART_BYTES];
}

/*
 * Takes the next record, whatever it is. Only one that stops earlier than the last of its call can
 * grow by over a third, so here alone the chunk is checked to have room for all that may follow.
 */
static SIDE_PATH bool take_any(struct packer *packer, const struct layout *layout,
			       struct bytes records)
{
	const struct record *record = (const struct record *)(records.data + packer->taken);
	size_t room = MIN(records.size, CHUNK_INPUT_SIZE) - packer->taken;

	if (record->call >= layout->count || record->size > MIN(room, RECORD_MAX_SIZE) ||
	    record->size % 8 || record->size < sizeof(*record) ||
	    coded_size(packer) + room + room / 3 + 2 * sizeof(packer->padded) > CHUNK_MAX_CODED)
		return false;

	const struct call_layout *row = &layout->calls[record->call];
	struct last_record *last = &packer->last[record->call];
	unsigned count = words_in(row, record);
	uint64_t *whole = packer->padded, present = UINT64_MAX >> (64 - count);

	if (!strings_fit(record, count, row->strings & present))
		return false;
	if (!packer->sizes[record->call]) {
		*last = (struct last_record){.sums = row->sums, .strings = row->strings};
		packer->has_facts |= row->fact;
	}

	unsigned compared = MAX(count, (unsigned)last->count);
	struct ends out = ends_of(packer);

	memset(mempcpy(whole, record, (size_t)count * 8), 0, (size_t)(compared - count) * 8);
	packer->sizes[record->call] = record->size;
	last->count = count;
	last->used = row->used & present;
	put_record(&out, last, record, whole,
		   compare_words(whole, last->words, compared) & row->used, packer->time);
	set_ends(packer, out);
	packer->taken += record->size;
	packer->time = record->time;
	return true;
}

/* Takes records for as long as each has the size of the last of its call, which was well formed. */
static ALWAYS_INLINE void take_alike(struct packer *packer, struct bytes records, size_t until,
				     comparison *compare)
{
	const unsigned char *at = records.data + packer->taken, *stop = records.data + until;
	const unsigned char *end = records.data + MIN(records.size, CHUNK_INPUT_SIZE);
	struct ends out = ends_of(packer);
	int64_t time = packer->time;

	while (at < stop) {
		const struct record *record = (const struct record *)at;
		size_t size = record->size, call = record->call;

		if (call >= LAYOUT_MAX_CALLS || !size || size != packer->sizes[call] ||
		    size + (size_t)PACKER_OVERREACH * 8 > (size_t)(end - at))
			break;

		struct last_record *last = &packer->last[call];

		/* Or the compiler would work its place out again for each member. */
		__asm__("" : "+r"(last));

		unsigned count = (unsigned)last->count;
		uint64_t changed = compare(record_words(record), last->words, count) & last->used;

		if (__builtin_expect((changed & last->strings) != 0, false) &&
		    !strings_fit(record, count, changed & last->strings))
			break;
		put_record(&out, last, record, record_words(record), changed, time);
		time = record->time;
		at += size;
	}
	set_ends(packer, out);
	packer->taken = (size_t)(at - records.data);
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

/* The late words of a long record seldom change. The last group is moved up to end with them. */
static WITH_AVX2 inline bool is_rest_equal(const uint64_t *words, const uint64_t *previous,
					   size_t at, size_t count)
{
	__m256i differences = _mm256_loadu_si256((const void *)(words + count - 4)) ^
			      _mm256_loadu_si256((const void *)(previous + count - 4));

	for (; at + 4 < count; at += 4)
		differences |= _mm256_loadu_si256((const void *)(words + at)) ^
			       _mm256_loadu_si256((const void *)(previous + at));
	return _mm256_testz_si256(differences, differences);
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
	if (count <= ALWAYS_UP_TO || is_rest_equal(words, previous, ALWAYS_UP_TO, count))
		return ~equal & ((UINT64_C(1) << ALWAYS_UP_TO) - 1);
	for (unsigned at = ALWAYS_UP_TO; at < count; at += 4)
		equal |= equal_four(words, previous, at);
	return ~equal;
}

static WITH_AVX2 HOT_PATH void take_alike_with_avx2(struct packer *packer, struct bytes records,
						    size_t until)
{
	take_alike(packer, records, until, compare_vectors);
}
#endif

static void take_alike_somehow(struct packer *packer, struct bytes records, size_t until)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) {
		take_alike_with_avx2(packer, records, until);
		return;
	}
#endif
	take_alike(packer, records, until, compare_words);
}

SIDE_PATH void packer_take(struct packer *packer, const struct layout *layout, struct bytes records,
			   size_t until)
{
	until = MIN(until, records.size - MIN(records.size, sizeof(struct record) - 1));
	do
		take_alike_somehow(packer, records, until);
	while (packer->taken < until && take_any(packer, layout, records));
}

size_t packer_finish(struct packer *packer)
{
	const size_t *sizes = packer->part_size;

	memcpy(packer->coded,
	       (part_sizes){(uint32_t)sizes[PART_FIELDS], (uint32_t)sizes[PART_TIMES]},
	       sizeof(part_sizes));
	memcpy(mempcpy(ends_of(packer).fields, packer->times, sizes[PART_TIMES]), packer->bytes,
	       sizes[PART_BYTES]);
	return coded_size(packer);
}

void packer_start(struct packer *packer)
{
	memset(packer, 0, offsetof(struct packer, last));
}
