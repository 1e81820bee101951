/*
 * forge_stack TAPE true|old [BINARY OFFSET]...: a tape of one call with that stack, as today's
 * recorder or an older one makes it. Each binary has the build ID 0x01020304.
 */
#include "base/time.h"
#include "format/writer.h"
#include "tests/format/expect.h"

static union record_buffer buffer;

int main(int count, char **arguments)
{
	struct writer *writer = writer_start(0);
	struct record_list list = {0};
	struct process_record *process = record_start(&buffer, CALL_PROCESS, 0);
	uint64_t frames[16], used = 0;

	EXPECT(count >= 5 && count % 2 && (size_t)count < 2 * countof(frames));
	process->ticks_per_second = SECOND;
	process->true_stacks = !strcmp(arguments[2], "true");
	record_list_add(&list, &buffer.head);
	for (char **pair = arguments + 3; *pair; pair += 2) {
		struct module_record *module = record_start(&buffer, CALL_MODULE, 0);

		module->id = used + 1;
		module->path = record_attach_text(&buffer.head, pair[0]);
		module->build_id = record_attach_text(&buffer.head, "\1\2\3\4");
		frames[used++] = module->id << FRAME_MODULE_SHIFT | strtoull(pair[1], NULL, 16);
		record_list_add(&list, &buffer.head);
	}

	struct stack_record *stack = record_start(&buffer, CALL_STACK, 0);

	stack->id = 1;
	stack->frames = record_attach(&buffer.head, frames, used * sizeof(*frames));
	record_list_add(&list, &buffer.head);
	((struct end_record *)record_start(&buffer, CALL_END, 2))->how = ENDING_EXIT;
	record_list_add(&list, &buffer.head);
	writer_add_thread(writer, THREAD_NONE, &list);
	((struct record *)record_start(&buffer, CALL_GETINFO, 1))->site = 1;
	record_list_add(&list, &buffer.head);
	writer_add_thread(writer, 1, &list);
	EXPECT(file_write(arguments[1], writer->file.items, writer->file.count));
	tape_close(writer_finish(writer, arguments[1]));
	vector_free(&list.bytes);
	return 0;
}
