#include "format/decoder.h"

#include "base/memory.h"

#include <stdlib.h>
#include <sys/param.h>

bool chunk_intact(struct bytes rest, struct chunk_header *header)
{
	if (rest.size < sizeof(*header))
		return false;
	memcpy(header, rest.data, sizeof(*header));

	size_t size = sizeof(*header) + header->packed_size;

	return header->magic == CHUNK_MAGIC && header->packed_size <= CHUNK_MAX_PACKED &&
	       header->coded_size <= CHUNK_MAX_CODED && size <= rest.size &&
	       chunk_checksum((struct bytes){rest.data, size}) == header->checksum;
}

unsigned char *chunk_unpack(const unsigned char *chunk, size_t *size)
{
	struct chunk_header header;

	memcpy(&header, chunk, sizeof(header));

	unsigned char *coded = reallocate(NULL, (size_t)header.coded_size + 1, 1);

	if (LZ4_decompress_safe((const char *)chunk + sizeof(header), (char *)coded,
				(int)header.packed_size,
				(int)header.coded_size) != (int)header.coded_size) {
		free(coded);
		return NULL;
	}
	coded[header.coded_size] = '\0';
	*size = header.coded_size;
	return coded;
}

static size_t size_of_state(const struct call_layout *row)
{
	return row->call == CALL_UNKNOWN ? sizeof(uint64_t)
					 : (size_t)call_shape(row->call)->words * 8;
}

static bool find_parts(struct decoder *decoder, size_t size, bool in_parts)
{
	const unsigned char *at = decoder->coded, *end = at + size;
	part_sizes sizes = {0};

	if (in_parts && size < sizeof(sizes))
		return false;
	if (in_parts) {
		memcpy(sizes, at, sizeof(sizes));
		at += sizeof(sizes);
	}
	decoder->last_part = in_parts ? CHUNK_PARTS - 1 : 0;
	for (unsigned part = 0; part < decoder->last_part; at += sizes[part++]) {
		if (sizes[part] > (size_t)(end - at))
			return false;
		decoder->rests[part] = (struct rest){at, at + sizes[part]};
	}
	decoder->rests[decoder->last_part] = (struct rest){at, end};
	return true;
}

void decoder_load(struct decoder *decoder, const struct layout *layout, const unsigned char *chunk)
{
	struct chunk_header header;
	size_t size = 0;

	memcpy(&header, chunk, sizeof(header));
	free(decoder->coded);
	decoder->layout = layout;
	decoder->coded = chunk_unpack(chunk, &size);
	decoder->broken =
		!decoder->coded || !find_parts(decoder, size, header.flags & CHUNK_IN_PARTS);
	decoder->time = 0;
	for (unsigned call = 0; call < layout->count; call++)
		if (decoder->previous[call])
			memset(decoder->previous[call], 0, size_of_state(&layout->calls[call]));
}

static inline struct rest *rest_of(struct decoder *decoder, enum chunk_part part)
{
	return &decoder->rests[MIN((unsigned)part, decoder->last_part)];
}

static inline uint64_t get_number(struct decoder *decoder, enum chunk_part part)
{
	struct rest *rest = rest_of(decoder, part);
	uint64_t value = 0;

	if (rest->at < rest->end && *rest->at < 0x80)
		return *rest->at++;
	for (unsigned shift = 0; shift < 64 && rest->at < rest->end; shift += 7) {
		unsigned char byte = *rest->at++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	decoder->broken = true;
	return 0;
}

static inline uint64_t get_difference(struct decoder *decoder, enum chunk_part part)
{
	uint64_t value = get_number(decoder, part);

	return value >> 1 ^ (0 - (value & 1));
}

static const unsigned char *get_bytes(struct decoder *decoder, uint64_t size)
{
	struct rest *rest = rest_of(decoder, PART_BYTES);

	if (size > (size_t)(rest->end - rest->at)) {
		decoder->broken = true;
		return NULL;
	}
	rest->at += size;
	return rest->at - size;
}

static void reserve(struct decoder *decoder, size_t size)
{
	if (size > decoder->capacity) {
		decoder->record = reallocate(decoder->record, size, 1);
		decoder->capacity = size;
	}
}

static uint64_t get_string(struct decoder *decoder, unsigned place)
{
	uint64_t size = get_number(decoder, PART_FIELDS);
	const unsigned char *data = get_bytes(decoder, size);

	if (!data || !place)
		return 0;
	if (decoder->record->size + record_padded(size) > RECORD_MAX_SIZE) {
		decoder->broken = true;
		return 0;
	}
	reserve(decoder, decoder->record->size + record_padded(size));
	return record_attach(decoder->record, data, size);
}

/* Strings go after the words, so those of the record itself are filled in afterwards. */
static void get_fields(struct decoder *decoder, const struct call_layout *row, uint64_t *previous)
{
	uint64_t changed = get_number(decoder, PART_FIELDS) << WORD_result;
	bool known = row->call != CALL_UNKNOWN;
	uint64_t strings[RECORD_MAX_WORDS], attached = 0;

	decoder->time = (int64_t)((uint64_t)decoder->time + get_difference(decoder, PART_TIMES));
	decoder->broken |= (changed & ~row->used) != 0;
	decoder->record->size = (uint32_t)size_of_state(row);
	for (; changed && !decoder->broken; changed &= changed - 1) {
		int word = __builtin_ctzll(changed);
		unsigned place = known ? row->places[word] : 0;

		if (!((row->strings | row->sums) >> word & 1)) {
			previous[place] +=
				get_difference(decoder, part_of_difference((unsigned)word));
		} else if (row->sums >> word & 1) {
			const unsigned char *sum = get_bytes(decoder, sizeof(uint32_t));

			if (sum)
				memcpy(&previous[place], sum, sizeof(uint32_t));
		} else {
			strings[place] = get_string(decoder, place);
			attached |= (uint64_t)(place != 0) << place;
		}
	}

	uint32_t size = decoder->record->size;

	memcpy(decoder->record, previous, size_of_state(row));
	decoder->record->size = size;
	for (; attached; attached &= attached - 1)
		((uint64_t *)decoder->record)[__builtin_ctzll(attached)] =
			strings[__builtin_ctzll(attached)];
}

struct record *decoder_next(struct decoder *decoder)
{
	while (!decoder->broken && decoder->rests->at < decoder->rests->end) {
		uint64_t call = get_number(decoder, PART_FIELDS);

		if (call >= decoder->layout->count) {
			decoder->broken = true;
			break;
		}

		const struct call_layout *row = &decoder->layout->calls[call];

		if (!decoder->previous[call])
			decoder->previous[call] = allocate(size_of_state(row), 1);
		reserve(decoder, (size_t)RECORD_MAX_WORDS * 8);
		get_fields(decoder, row, decoder->previous[call]);
		if (row->call == CALL_UNKNOWN) {
			decoder->unknown_calls++;
		} else if (!decoder->broken) {
			decoder->record->call = row->call;
			decoder->record->time = decoder->time;
			return decoder->record;
		}
	}
	return NULL;
}

void decoder_free(struct decoder *decoder)
{
	for (size_t call = 0; call < LAYOUT_MAX_CALLS; call++)
		free(decoder->previous[call]);
	free(decoder->coded);
	free(decoder->record);
	*decoder = (struct decoder){0};
}
