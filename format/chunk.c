#include "format/chunk.h"

#include "format/hash.h"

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
		&encoder->lz4, (const char *)encoder->packer.coded, chunk->packed, (int)coded_size,
		CHUNK_MAX_PACKED, 1);
	chunk->header.checksum = chunk_checksum(chunk_bytes(chunk));
	return chunk_bytes(chunk);
}

struct bytes chunk_finish(struct encoder *encoder, const struct layout *layout,
			  const struct chunk_header *origin, struct bytes records)
{
	struct chunk_header *header = &encoder->chunk.header;
	struct packer *packer = &encoder->packer;

	packer_take(packer, layout, records, records.size);
	*header = *origin;
	header->flags |= packer->has_facts ? CHUNK_FACTS : 0;
	if (packer->taken) {
		header->first_time = ((const struct record *)records.data)->time;
		header->last_time = packer->time;
	}
	return seal(encoder, packer->coded_size);
}

struct bytes chunk_encode(struct encoder *encoder, const struct layout *layout,
			  const struct chunk_header *origin, struct bytes records)
{
	packer_start(&encoder->packer);
	return chunk_finish(encoder, layout, origin, records);
}

struct bytes chunk_encode_table(struct encoder *encoder)
{
	encoder->chunk.header = (struct chunk_header){.flags = CHUNK_TABLE};
	return seal(encoder, layout_describe((char *)encoder->packer.coded));
}
