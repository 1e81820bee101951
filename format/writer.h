/* Makes a tape in memory, from records whose ticks are nanoseconds. */
#pragma once

#include "format/tape.h"

struct record_list {
	VECTOR(unsigned char) bytes;
};

/* The copy stays at this offset, and may still be changed. */
size_t record_list_add(struct record_list *list, const struct record *record);

static inline struct record *record_list_at(const struct record_list *list, size_t offset)
{
	return (struct record *)(list->bytes.items + offset);
}

struct writer {
	VECTOR(unsigned char) file;
	struct encoder encoder;
	struct layout layout;
};

struct writer *writer_start(uint64_t owner);
/* Once for each thread. It empties the list. */
void writer_add_thread(struct writer *writer, uint32_t thread, struct record_list *list);
/* Frees the writer. */
struct tape *writer_finish(struct writer *writer, const char *name);
