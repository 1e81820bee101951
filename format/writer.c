#include "format/writer.h"

#include <string.h>

#include "base/message.h"

size_t record_list_add(struct record_list *list, const struct record *record)
{
	size_t offset = list->bytes.count;

	vector_reserve(&list->bytes, offset + record->size);
	memcpy(list->bytes.items + offset, record, record->size);
	list->bytes.count += record->size;
	return offset;
}

static void append(struct writer *writer, struct bytes bytes)
{
	vector_reserve(&writer->file, writer->file.count + bytes.size);
	memcpy(writer->file.items + writer->file.count, bytes.data, bytes.size);
	writer->file.count += bytes.size;
}

struct writer *writer_start(uint64_t owner)
{
	struct writer *writer = NEW(struct writer);
	struct tape_header header = {.version = TAPE_VERSION, .owner = owner};

	memcpy(header.magic, TAPE_MAGIC, sizeof(header.magic));
	layout_own(&writer->layout);
	append(writer, (struct bytes){(const unsigned char *)&header, sizeof(header)});
	append(writer, chunk_encode_table(&writer->encoder));
	return writer;
}

void writer_add_thread(struct writer *writer, uint32_t thread, struct record_list *list)
{
	struct chunk_header origin = {.thread = thread};

	for (size_t start = 0, end = 0; start < list->bytes.count; start = end) {
		while (end < list->bytes.count &&
		       end - start + record_list_at(list, end)->size <= CHUNK_INPUT_SIZE)
			end += record_list_at(list, end)->size;
		origin.sample_ticks = origin.sample_nanoseconds = record_list_at(list, start)->time;
		append(writer,
		       chunk_encode(&writer->encoder, &writer->layout, &origin,
				    (struct bytes){list->bytes.items + start, end - start}));
		origin.sequence += thread != THREAD_NONE;
	}
	vector_free(&list->bytes);
}

struct tape *writer_finish(struct writer *writer, const char *name)
{
	struct phrase error;
	struct tape *tape =
		tape_adopt(name, (struct mapping){writer->file.items, writer->file.count}, &error);

	if (!tape)
		die("%s", error.text);
	free(writer);
	return tape;
}
