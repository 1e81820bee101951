#include "format/chunk.h"

#include "format/hash.h"
#include <sys/param.h>

static unsigned char *put_number(unsigned char *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*out++ = (unsigned char)(value | 0x80);
	*out++ = (unsigned char)value;
	return out;
}

static unsigned char *put_difference(unsigned char *out, uint64_t difference)
{
	return put_number(out, difference << 1 ^ (0 - (difference >> 63)));
}

/* A record without strings may stop early, and its other words are then zero. */
static unsigned words_in(const struct call_layout *row, const struct record *record)
{
	return MIN(row->words, record->size / 8);
}

static bool well_formed(const struct layout *layout, const struct record *record, size_t room)
{
	if (room < sizeof(*record) || record->call >= layout->count)
		return false;

	const struct call_layout *row = &layout->calls[record->call];
	unsigned words = words_in(row, record);
	size_t needed = (size_t)words * 8;

	if (record->size > room || record->size > RECORD_MAX_SIZE || record->size % 8 ||
	    record->size < sizeof(*record))
		return false;
	for (uint64_t left = row->strings & UINT64_MAX >> (64 - words); left; left &= left - 1) {
		uint64_t field = record_words(record)[__builtin_ctzll(left)];

		needed += (uint32_t)field;
		if ((field >> 32) + (uint32_t)field > record->size)
			return false;
	}
	return needed <= record->size;
}

static unsigned char *put_record(unsigned char *out, struct history *history,
				 const struct call_layout *row, const struct record *record)
{
	const uint64_t *words = record_words(record);
	uint64_t *previous = history_words(history, record->call);
	uint64_t changed = 0, whole[RECORD_MAX_WORDS];
	unsigned count = words_in(row, record);

	if (count < history->words_in_use[record->call]) {
		memset(whole, 0, sizeof(whole));
		words = memcpy(whole, words, (size_t)count * 8);
		count = history->words_in_use[record->call];
	}
	history->words_in_use[record->call] = (uint8_t)words_in(row, record);
/* A string has no history, so its bit says that it is not empty. */
#pragma GCC unroll 4
	for (unsigned word = count; word-- > WORD_result;)
		changed = 2 * changed + (words[word] != previous[word]);
	changed = changed << WORD_result & row->used;
	out = put_number(out, record->call);
	out = put_number(out, changed >> WORD_result);
	out = put_difference(out, (uint64_t)record->time - (uint64_t)history->time);
	history->time = record->time;
	for (; changed; changed &= changed - 1) {
		int word = __builtin_ctzll(changed);

		if (row->strings >> word & 1) {
			struct bytes bytes = record_bytes(record, words[word]);

			out = mempcpy(put_number(out, bytes.size), bytes.data, bytes.size);
			continue;
		}
		if (row->sums >> word & 1)
			out = mempcpy(out, &words[word], sizeof(uint32_t));
		else
			out = put_difference(out, words[word] - previous[word]);
		previous[word] = words[word];
	}
	return out;
}

uint64_t chunk_checksum(struct bytes chunk)
{
	size_t skipped = offsetof(struct chunk_header, coded_size);

	return hash_bytes(chunk.data + skipped, chunk.size - skipped);
}

static struct bytes seal(struct encoder *encoder, size_t coded_size)
{
	struct chunk *chunk = &encoder->chunk;

	chunk->header.magic = CHUNK_MAGIC;
	chunk->header.coded_size = (uint32_t)coded_size;
	chunk->header.packed_size = (uint32_t)LZ4_compress_fast_extState(
		&encoder->lz4, (const char *)encoder->coded, chunk->packed, (int)coded_size,
		CHUNK_MAX_PACKED, 1);
	chunk->header.checksum = chunk_checksum(chunk_bytes(chunk));
	return chunk_bytes(chunk);
}

struct bytes chunk_encode(struct encoder *encoder, const struct layout *layout,
			  const struct chunk_header *origin, struct bytes records)
{
	struct chunk_header *header = &encoder->chunk.header;
	unsigned char *out = encoder->coded;

	*header = *origin;
	history_reset(&encoder->history);
	for (size_t at = 0; at < records.size;) {
		const struct record *record = (const struct record *)(records.data + at);

		if (!well_formed(layout, record, records.size - at))
			break;

		const struct call_layout *row = &layout->calls[record->call];
		unsigned char *end = put_record(out, &encoder->history, row, record);

		if (end > encoder->coded + CHUNK_MAX_CODED)
			break;
		out = end;
		header->flags |= row->fact ? CHUNK_FACTS : 0;
		if (!at)
			header->first_time = record->time;
		header->last_time = record->time;
		at += record->size;
	}
	return seal(encoder, (size_t)(out - encoder->coded));
}

struct bytes chunk_encode_table(struct encoder *encoder)
{
	encoder->chunk.header = (struct chunk_header){.flags = CHUNK_TABLE};
	return seal(encoder, layout_describe((char *)encoder->coded));
}
