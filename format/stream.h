/* Records in order of time: those of one thread, or of all threads of many tapes. */
#pragma once

#include "format/decoder.h"
#include "format/tapeset.h"

struct cursor {
	struct tape *tape;
	const struct tape_thread *thread;
	size_t process; /* its index in the set */
	size_t index;	/* of its thread, among those of the set */
	/* The current record, with times in nanoseconds, and how many came before it. */
	const struct record *record;
	uint64_t position;

	size_t next_chunk;
	int64_t time;
	struct decoder decoder;
};

void cursor_start(struct cursor *cursor, struct tape *tape, const struct tape_thread *thread);
/* The record lasts until the next call. */
const struct record *cursor_next(struct cursor *cursor);
void cursor_free(struct cursor *cursor);

struct stream {
	struct cursor *cursors;
	size_t count;
	/* With the times at hand, for a thousand cursors do not fit a cache. */
	struct turn {
		int64_t time;
		size_t index;
	} * heap;
	size_t live;
	bool started;
};

void stream_start(struct stream *stream, const struct tapeset *set);
/* Only that process, with the index that its first thread has among those of the set. */
void stream_start_one(struct stream *stream, const struct tapeset *set, size_t process,
		      size_t first_index);
const struct cursor *stream_next(struct stream *stream);
void stream_free(struct stream *stream);
