#include "format/ring.h"

#include <sys/param.h>

enum { SNAPSHOT_ATTEMPTS = 100 };

static int64_t last_moment(const unsigned char *records, size_t size)
{
	uint64_t last = 0;

	for (size_t at = 0; at + sizeof(struct record) <= size;) {
		const struct record *record = (const struct record *)(records + at);

		if (record->size < sizeof(*record) || record->size % 8)
			break;
		last = MAX(last, (uint64_t)record->time + (uint64_t)record->span);
		at += record->size;
	}
	return (int64_t)last;
}

static size_t add_unfinished_poll(unsigned char *records, size_t size, uint64_t inside,
				  const struct layout *layout)
{
	uint16_t call = (uint16_t)inside;

	if (call >= layout->count ||
	    (size_t)layout->calls[call].words * 8 > CHUNK_INPUT_SIZE - size)
		return 0;

	const struct call_layout *row = &layout->calls[call];
	struct record head = {.size = row->words * 8U,
			      .call = call,
			      .time = last_moment(records, size),
			      .result = RESULT_UNFINISHED};
	uint64_t *words = memset(records + size, 0, head.size);

	if (row->words <= HEAD_WORDS)
		return 0;
	memcpy(words, &head, sizeof(head));
	words[HEAD_WORDS] = inside >> 16;
	return head.size;
}

static size_t snapshot(const struct ring *ring, void *records, uint32_t *sequence)
{
	for (int attempt = 0; attempt < SNAPSHOT_ATTEMPTS; attempt++) {
		*sequence = ring->sequence;

		size_t size = ring->used;

		size = MIN(size, sizeof(ring->records)) & ~(size_t)7;
		memcpy(records, ring->records, size);
		atomic_thread_fence(memory_order_acquire);
		if (ring->sequence == *sequence && ring->used >= size)
			return size;
	}
	return 0;
}

void ring_copy(const struct ring *ring, struct ring *copy)
{
	uint32_t sequence;

	memcpy(copy, ring, offsetof(struct ring, records));
	copy->used = snapshot(ring, copy->records, &sequence);
	copy->sequence = sequence;
}

struct bytes ring_encode(const struct ring *ring, bool dead, struct encoder *encoder,
			 const struct layout *layout, void *scratch)
{
	struct chunk_header origin = {.thread = ring->thread};
	size_t size = snapshot(ring, scratch, &origin.sequence);

	if (dead && ring->inside)
		size += add_unfinished_poll(scratch, size, ring->inside, layout);
	return chunk_encode(encoder, layout, &origin, (struct bytes){scratch, size});
}
