/* damage TAPE: every cut of it, and every flipped byte, is refused or reported. */
#include "base/memory.h"
#include "expect.h"
#include "format/stream.h"

static bool passes_for_whole(struct mapping bytes)
{
	struct tapeset set = {0};
	struct phrase error;
	struct stream stream;
	struct tape *tape = tape_adopt("tape", bytes, &error);

	if (!tape)
		return false;
	vector_push(&set.tapes, tape);
	tapeset_arrange(&set);
	stream_start(&stream, &set);
	while (stream_next(&stream))
		;
	stream_free(&stream);

	bool whole = !tape_gap(tape);

	tapeset_close(&set);
	return whole;
}

int main(int count, char **arguments)
{
	struct mapping file;

	EXPECT(count == 2 && file_map(arguments[1], &file));
	EXPECT(passes_for_whole((struct mapping){duplicate(file.data, file.size), file.size}));
	for (size_t at = 0; at < file.size; at++) {
		unsigned char *flipped = duplicate(file.data, file.size);
		bool is_ignored = at >= offsetof(struct tape_header, owner) &&
				  at < sizeof(struct tape_header);

		flipped[at] ^= (unsigned char)(1U << next_random() % 8);
		EXPECT(passes_for_whole((struct mapping){flipped, file.size}) == is_ignored);
		EXPECT(!passes_for_whole((struct mapping){duplicate(file.data, file.size), at}));
	}
	file_unmap(&file);
	return 0;
}
