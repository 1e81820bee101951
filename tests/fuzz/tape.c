/* The reader of tapes and rings, and the names of all that it gives. */
#include "fuzz.h"

#include "format/names.h"
#include "format/stream.h"

void seed_write(FILE *out, struct tapeset *set)
{
	chunks_write(out, set->tapes.items[0]);
}

static void name_all(const struct record *record)
{
	name_result(record);
	for (unsigned place = WORD_result; place < call_shape(record->call)->words; place++)
		if (record_words(record)[place])
			name_field(record, place);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct mapping ring;
	struct phrase error;
	struct tape *tape =
		tape_adopt("input", chunks_seal((struct bytes){data, size}, &ring), &error);
	struct tapeset set = {0};
	struct stream stream;

	if (tape) {
		tape_add_dead_ring(tape, ring);
		vector_push(&set.tapes, tape);
		tapeset_arrange(&set);
		stream_start(&stream, &set);
		for (const struct cursor *cursor; (cursor = stream_next(&stream));)
			name_all(cursor->record);
		stream_free(&stream);
		tape_whole_until(tape);
		tape_last_heartbeat(tape);
	}
	tapeset_close(&set);
	free((void *)ring.data);
	return 0;
}
