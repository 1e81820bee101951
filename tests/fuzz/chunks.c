#include "fuzz.h"

#include "format/decoder.h"
#include "format/ring.h"

#include <sys/param.h>

/* In place of a header's magic. With any other, the bytes stay as they are. */
enum { SEALED = 1, OWN_TABLE, RING };

static void put_sealed(FILE *out, struct chunk_header header, struct bytes coded)
{
	static struct chunk chunk;

	chunk.header = header;
	chunk.header.magic = CHUNK_MAGIC;
	chunk.header.packed_size = (uint32_t)LZ4_compress_default(
		(const char *)coded.data, chunk.packed, (int)coded.size, sizeof(chunk.packed));
	chunk.header.checksum = chunk_checksum(chunk_bytes(&chunk));
	fwrite(&chunk, chunk_bytes(&chunk).size, 1, out);
}

static struct bytes own_table(void)
{
	static struct encoder encoder;
	static struct bytes table;

	return table = table.size ? table : chunk_encode_table(&encoder);
}

static struct mapping make_ring(struct bytes start)
{
	struct ring *ring = NEW(struct ring);

	memcpy(ring, start.data, MIN(start.size, sizeof(*ring)));
	return (struct mapping){(unsigned char *)ring, sizeof(*ring)};
}

struct mapping chunks_seal(struct bytes input, struct mapping *ring)
{
	struct tape_header start = {.version = TAPE_VERSION};
	struct chunk_header header;
	struct mapping file;
	FILE *out = open_memstream((char **)&file.data, &file.size);

	*ring = (struct mapping){0};
	memcpy(start.magic, TAPE_MAGIC, sizeof(start.magic));
	fwrite(&start, sizeof(start), 1, out);
	for (size_t at = 0; at + sizeof(header) <= input.size;) {
		memcpy(&header, input.data + at, sizeof(header));
		at += sizeof(header);

		struct bytes body = {input.data + at, MIN(MIN(header.packed_size, CHUNK_MAX_CODED),
							  input.size - at)};

		if (header.magic == SEALED)
			put_sealed(out, header, body);
		else if (header.magic == OWN_TABLE)
			fwrite(own_table().data, own_table().size, 1, out);
		else if (header.magic == RING && !ring->size)
			*ring = make_ring(body);
		else
			fwrite(body.data - sizeof(header), sizeof(header) + body.size, 1, out);
		at += body.size;
	}
	fclose(out);
	return file;
}

static void write_unpacked(FILE *out, const unsigned char *chunk)
{
	struct chunk_header header;
	size_t size;
	unsigned char *coded = chunk_unpack(chunk, &size);

	memcpy(&header, chunk, sizeof(header));
	header.magic = SEALED;
	header.packed_size = header.coded_size;
	fwrite(&header, sizeof(header), 1, out);
	fwrite(coded, size, 1, out);
	free(coded);
}

/* The ring holds the tape's own first record. */
static void write_ring(FILE *out, const struct tape *tape)
{
	static struct ring ring = {RING_MAGIC, .thread = 9};
	uint32_t size = tape->process->head.size;

	ring.identity = tape->process->identity;
	ring.used = size;
	ring.inside = ring_inside(CALL_CQ_READ, 1);
	memcpy(ring.records, tape->process, size);
	size += offsetof(struct ring, records);
	fwrite(&(struct chunk_header){.magic = RING, .packed_size = size},
	       sizeof(struct chunk_header), 1, out);
	fwrite(&ring, size, 1, out);
}

/* Every other seed brings its table along, for the parser of those. */
void chunks_write(FILE *out, const struct tape *tape)
{
	if (tape->process->identity % 2)
		write_unpacked(out, tape->table_chunk);
	else
		fwrite(&(struct chunk_header){.magic = OWN_TABLE}, sizeof(struct chunk_header), 1,
		       out);
	vector_each(thread, &tape->threads)
		write_unpacked(out, thread->chunks.items[0].data);
	write_ring(out, tape);
}
