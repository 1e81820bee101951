/*
 * Codes records as differences, each against the last record of its call in the chunk. It can take
 * them in slices, so that a thread packs while it has nothing else to do.
 */
#pragma once

#include "format/layout.h"

enum {
	/* The most records that a chunk is made from, as they stand in a ring. */
	CHUNK_INPUT_SIZE = 256 * 1024,
	CHUNK_MAX_CODED = CHUNK_INPUT_SIZE / 2 * 3,
	/* Words are compared in groups, which may reach this far past a record. */
	PACKER_OVERREACH = 8,
};

/*
 * What repeats, what is small but jitters, and what is mostly random. Kept apart, the first becomes
 * a few long matches and the last is skipped, so that LZ4 takes a fraction of the time.
 */
enum chunk_part { PART_FIELDS, PART_TIMES, PART_BYTES, CHUNK_PARTS };

/* Those of all parts but the last stand in front. */
typedef uint32_t part_sizes[CHUNK_PARTS - 1];

static inline enum chunk_part part_of_difference(unsigned word)
{
	return word == WORD_repeats || word == WORD_span ? PART_TIMES : PART_FIELDS;
}

struct last_record {
	/* The words that a record of its size has and its call uses, and those of two codings. */
	uint64_t used, sums, strings;
	uint64_t count; /* of its words; the rest are zero */
	uint64_t words[RECORD_MAX_WORDS + PACKER_OVERREACH];
};

struct packer {
	size_t taken, part_size[CHUNK_PARTS]; /* bytes of records, and what has become of them */
	int64_t time;
	bool has_facts;
	uint32_t sizes[LAYOUT_MAX_CALLS]; /* of each call's last record, or zero */
	struct last_record last[LAYOUT_MAX_CALLS];
	uint64_t padded[RECORD_MAX_WORDS]; /* too large for a traced program's stack */
	/* The parts are joined here, and the first is made in its place. */
	unsigned char coded[CHUNK_MAX_CODED];
	unsigned char times[CHUNK_INPUT_SIZE], bytes[CHUNK_MAX_CODED];
};

void packer_start(struct packer *packer);
/* Goes on with the records that begin before `until`, up to the first that is not well formed. */
void packer_take(struct packer *packer, const struct layout *layout, struct bytes records,
		 size_t until);
/* Returns the size of `coded`. */
size_t packer_finish(struct packer *packer);
