/* shift_clock TAPE SECONDS: rewrites a tape as if its process had a clock of its own, which is off.
 */
#include "base/time.h"
#include "expect.h"
#include "format/decoder.h"
#include "format/tape.h"

int main(int count, char **arguments)
{
	static struct encoder encoder;
	static struct layout layout;
	static union record_buffer copy;
	struct phrase error;
	struct tape *tape = count == 3 ? tape_open(arguments[1], &error) : NULL;

	EXPECT(tape);

	struct process_record *process = memcpy(&copy, tape->process, tape->process->head.size);
	struct chunk_place *first = tape->threads.items[0].chunks.items;
	struct chunk_header origin;

	memcpy(&origin, first->data, sizeof(origin));
	process->wall_time += (uint64_t)(strtol(arguments[2], NULL, 10) * SECOND);
	process->clock = record_attach_text(&process->head, "its own");
	layout_own(&layout);
	first->data = chunk_encode(&encoder, &layout, &origin,
				   (struct bytes){(unsigned char *)process, process->head.size})
			      .data;

	struct phrase shifted = phrase("%s.new", arguments[1]);

	EXPECT(tape_save(tape, shifted.text) && !rename(shifted.text, arguments[1]));
	tape_close(tape);
	return 0;
}
