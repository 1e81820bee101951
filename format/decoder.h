/* Turns a chunk back into records of this build's shapes. Times stay in ticks. */
#pragma once

#include "format/chunk.h"

struct decoder {
	const struct layout *layout;
	unsigned char *coded;
	struct rest {
		const unsigned char *at, *end;
	} rests[CHUNK_PARTS];
	unsigned last_part; /* zero where all is in one */
	bool broken;
	uint64_t unknown_calls;
	/* Each call's last record, whose first word takes unknown fields. Made on first sight of
	 * the call. */
	uint64_t *previous[LAYOUT_MAX_CALLS];
	int64_t time;
	struct record *record;
	size_t capacity;
};

/* Whether a whole chunk with the right checksum starts here. */
bool chunk_intact(struct bytes rest, struct chunk_header *header);
/* The caller frees the result, which ends with a NUL. */
unsigned char *chunk_unpack(const unsigned char *chunk, size_t *size);

void decoder_load(struct decoder *decoder, const struct layout *layout, const unsigned char *chunk);
/* NULL at the end of the chunk, or where it stops making sense. */
struct record *decoder_next(struct decoder *decoder);
void decoder_free(struct decoder *decoder);
