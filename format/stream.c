#include "format/stream.h"

#include <sys/param.h>

void cursor_start(struct cursor *cursor, struct tape *tape, const struct tape_thread *thread)
{
	*cursor = (struct cursor){
		.tape = tape, .thread = thread, .position = UINT64_MAX, .time = INT64_MIN};
}

static bool load_next_chunk(struct cursor *cursor)
{
	struct decoder *decoder = &cursor->decoder;

	/* Flags and not counts, because a tape may be read more than once. */
	if (decoder->broken && !cursor->tape->damaged_chunks)
		cursor->tape->damaged_chunks = 1;
	if (decoder->unknown_calls > cursor->tape->unknown_calls)
		cursor->tape->unknown_calls = decoder->unknown_calls;
	if (cursor->next_chunk == cursor->thread->chunks.count) {
		decoder_free(decoder);
		return false;
	}
	const unsigned char *chunk = cursor->thread->chunks.items[cursor->next_chunk++].data;

	decoder_load(decoder, cursor->tape->layout, chunk);
	tape_release(cursor->tape, chunk);
	return true;
}

const struct record *cursor_next(struct cursor *cursor)
{
	struct record *record;

	while (!(record = decoder_next(&cursor->decoder)) && load_next_chunk(cursor))
		;
	cursor->record = record;
	if (!record)
		return NULL;
	cursor->position++;
	cursor->time = MAX(cursor->time, tape_time(cursor->tape, record->time));
	record->time = cursor->time;
	record->span = record->span > 0 ? tape_duration(cursor->tape, record->span) : 0;
	return record;
}

void cursor_free(struct cursor *cursor)
{
	decoder_free(&cursor->decoder);
}

static bool earlier(struct turn first, struct turn second)
{
	return (first.time < second.time) |
	       ((first.time == second.time) & (first.index < second.index));
}

static void sift_down(struct stream *stream, size_t at)
{
	struct turn *heap = stream->heap, moved = heap[at];

	for (size_t child; (child = at * 2 + 1) < stream->live; at = child) {
		child += child + 1 < stream->live && earlier(heap[child + 1], heap[child]);
		if (!earlier(heap[child], moved))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moved;
}

static void start(struct stream *stream, const struct tapeset *set, size_t first, size_t count,
		  size_t first_index)
{
	size_t threads = 0;

	for (size_t i = first; i < first + count; i++)
		threads += set->tapes.items[i]->threads.count;
	*stream = (struct stream){.cursors = allocate(threads, sizeof(struct cursor)),
				  .heap = allocate(threads, sizeof(struct turn))};
	for (size_t i = first; i < first + count; i++) {
		vector_each(thread, &set->tapes.items[i]->threads) {
			struct cursor *cursor = &stream->cursors[stream->count];

			cursor_start(cursor, set->tapes.items[i], thread);
			cursor->process = i;
			cursor->index = first_index + stream->count;
			if (cursor_next(cursor))
				stream->heap[stream->live++] =
					(struct turn){cursor->time, stream->count};
			stream->count++;
		}
	}
	for (size_t at = stream->live; at--;)
		sift_down(stream, at);
}

void stream_start(struct stream *stream, const struct tapeset *set)
{
	start(stream, set, 0, set->tapes.count, 0);
}

void stream_start_one(struct stream *stream, const struct tapeset *set, size_t process,
		      size_t first_index)
{
	start(stream, set, process, 1, first_index);
}

const struct cursor *stream_next(struct stream *stream)
{
	if (stream->started && stream->live) {
		struct cursor *cursor = &stream->cursors[stream->heap->index];

		if (cursor_next(cursor))
			stream->heap->time = cursor->time;
		else
			stream->heap[0] = stream->heap[--stream->live];
		sift_down(stream, 0);
	}
	stream->started = true;
	return stream->live ? &stream->cursors[stream->heap->index] : NULL;
}

void stream_free(struct stream *stream)
{
	for (size_t i = 0; i < stream->count; i++)
		cursor_free(&stream->cursors[i]);
	free(stream->cursors);
	free(stream->heap);
}
