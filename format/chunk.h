/* The bytes of a tape, as docs/tape-format.md specifies them. Nothing here allocates. */
#pragma once

#include "format/packer.h"

#include <lz4.h>

#define TAPE_MAGIC "\211fabtape\r\n\032\n"

#define TAPE_SUFFIX ".tape"
#define SUCCESSOR_SUFFIX ".next"

enum {
	TAPE_VERSION = 2,
	CHUNK_MAGIC = 0x6b6843f7,
	CHUNK_MAX_PACKED = LZ4_COMPRESSBOUND(CHUNK_MAX_CODED),
	/* Records that belong to no thread. */
	THREAD_NONE = 0,
};

struct tape_header {
	char magic[12];
	uint32_t version;
	uint64_t owner; /* the `fabtape record` that finishes it if its process cannot, or zero */
};

enum chunk_flag {
	CHUNK_TABLE = 1 << 0,
	CHUNK_FACTS = 1 << 1,
	CHUNK_KEPT = 1 << 2, /* what is still live of the chunks that a flight recorder dropped */
	CHUNK_IN_PARTS = 1 << 3, /* see packer.h; version 1 has all in one */
};

struct chunk_header {
	uint32_t magic;
	uint32_t packed_size;
	uint64_t checksum; /* of all that follows it */
	uint32_t coded_size;
	uint32_t flags;
	uint32_t thread;
	uint32_t sequence;
	int64_t first_time, last_time;
	/* One moment on the tape's clock and on CLOCK_MONOTONIC, or zeros. */
	int64_t sample_ticks, sample_nanoseconds;
};

struct chunk {
	struct chunk_header header;
	char packed[CHUNK_MAX_PACKED];
};

struct encoder {
	struct packer packer;
	LZ4_stream_t lz4;
	struct chunk chunk;
};

static inline struct bytes chunk_bytes(const struct chunk *chunk)
{
	return (struct bytes){(const void *)chunk,
			      sizeof(chunk->header) + chunk->header.packed_size};
}

/*
 * Packs records up to the first that is not well formed. The origin gives the thread, the sequence
 * and the clock sample. The result lives in the encoder.
 */
struct bytes chunk_encode(struct encoder *encoder, const struct layout *layout,
			  const struct chunk_header *origin, struct bytes records);
/* The same for a thread that is held up. It has started the packer, which may have taken some. */
struct bytes chunk_finish(struct encoder *encoder, const struct layout *layout,
			  const struct chunk_header *origin, struct bytes records);
struct bytes chunk_encode_table(struct encoder *encoder);
uint64_t chunk_checksum(struct bytes chunk);
