/* add_facts TAPE FACT...: adds each NAME=VALUE as a setting, whatever it holds, as version 0.1 of
 * the recorder did. Any other text becomes the tape's trouble. */
#include "../format/expect.h"
#include "format/tape.h"

#include <stdio.h>
#include <string.h>

/* An older tape numbers its calls in another way. */
static void append(const char *path, struct record *record)
{
	static struct encoder encoder;
	struct tape *tape = tape_open(path, &(struct phrase){{0}});
	FILE *file = fopen(path, "ae");
	uint32_t number = 0;

	EXPECT(tape && file);
	while (number < tape->layout->count && tape->layout->calls[number].call != record->call)
		number++;
	record->call = number;

	struct bytes chunk = chunk_encode(&encoder, tape->layout, &(struct chunk_header){0},
					  (struct bytes){(unsigned char *)record, record->size});

	EXPECT(fwrite(chunk.data, chunk.size, 1, file) == 1 && !fclose(file));
	tape_close(tape);
}

int main(int count, char **arguments)
{
	static union record_buffer room;

	for (int i = 2; i < count; i++) {
		const char *fact = arguments[i], *equals = strchr(fact, '=');

		if (equals) {
			struct setting_record *setting = record_start(&room, CALL_SETTING, 0);

			setting->name = record_attach(&room.head, fact, (size_t)(equals - fact));
			setting->value = record_attach_text(&room.head, equals + 1);
		} else {
			struct notice_record *notice = record_start(&room, CALL_TROUBLE, 0);

			notice->text = record_attach_text(&room.head, fact);
		}
		append(arguments[1], &room.head);
	}
	return 0;
}
