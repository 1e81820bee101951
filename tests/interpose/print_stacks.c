/* print_stacks CALL TAPES: the outer frames of each such call, as NAME+OFFSET, on a line each. */
#include "format/names.h"
#include "format/stream.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void print_stack(const struct tape *tape, const struct stack_record *stack)
{
	for (size_t i = 1; stack && i < tape_trusted_frames(tape, stack); i++) {
		uint64_t frame = ((const uint64_t *)record_bytes(stack, stack->frames).data)[i];
		const struct module_record *module =
			map_get(&tape->modules, frame >> FRAME_MODULE_SHIFT);
		char *path = record_text(module, module->path);

		printf("%.*s+%" PRIx64 " ", (int)strcspn(basename(path), "."), basename(path),
		       frame % (UINT64_C(1) << FRAME_MODULE_SHIFT));
		free(path);
	}
	putchar('\n');
}

int main(int count, char **arguments)
{
	struct tapeset set = {0};
	struct stream stream;
	struct phrase error;

	if (count != 3 || !tapeset_open(&set, arguments + 2, 1, &error))
		return 2;
	stream_start(&stream, &set);
	for (const struct cursor *at; (at = stream_next(&stream));)
		if (!strcmp(call_table[at->record->call].name, arguments[1]))
			print_stack(at->tape, map_get(&at->tape->stacks, at->record->site));
	stream_free(&stream);
	tapeset_close(&set);
	return 0;
}
