#include "format/chunk.h"

#include "format/hash.h"

/* Accelerations of LZ4. The second halves its time, for a twentieth more bytes. */
enum { THOROUGH = 1, HURRIED = 4 };

uint64_t chunk_checksum(struct bytes chunk)
{
	size_t skipped = offsetof(struct chunk_header, coded_size);

	return hash_bytes(chunk.data + skipped, chunk.size - skipped);
}

static struct bytes seal(struct encoder *encoder, size_t coded_size, int acceleration)
{
	struct chunk *chunk = &encoder->chunk;

	chunk->header.magic = CHUNK_MAGIC;
	chunk->header.coded_size = (uint32_t)coded_size;
	chunk->header.packed_size = (uint32_t)LZ4_compress_fast_extState(
		&encoder->lz4, (const char *)encoder->packer.coded, chunk->packed, (int)coded_size,
		CHUNK_MAX_PACKED, acceleration);
	chunk->header.checksum = chunk_checksum(chunk_bytes(chunk));
	return chunk_bytes(chunk);
}

static struct bytes finish(struct encoder *encoder, const struct layout *layout,
			   const struct chunk_header *origin, struct bytes records,
			   int acceleration)
{
	struct chunk_header *header = &encoder->chunk.header;
	struct packer *packer = &encoder->packer;

	packer_take(packer, layout, records, records.size);
	*header = *origin;
	header->flags |= CHUNK_IN_PARTS | (packer->has_facts ? CHUNK_FACTS : 0);
	if (packer->taken) {
		header->first_time = ((const struct record *)records.data)->time;
		header->last_time = packer->time;
	}
	return seal(encoder, packer_finish(packer), acceleration);
}

struct bytes chunk_finish(struct encoder *encoder, const struct layout *layout,
			  const struct chunk_header *origin, struct bytes records)
{
	return finish(encoder, layout, origin, records, HURRIED);
}

struct bytes chunk_encode(struct encoder *encoder, const struct layout *layout,
			  const struct chunk_header *origin, struct bytes records)
{
	packer_start(&encoder->packer);
	return finish(encoder, layout, origin, records, THOROUGH);
}

struct bytes chunk_encode_table(struct encoder *encoder)
{
	encoder->chunk.header = (struct chunk_header){.flags = CHUNK_TABLE};
	return seal(encoder, layout_describe((char *)encoder->packer.coded), THOROUGH);
}
