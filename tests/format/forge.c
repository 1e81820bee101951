/* forge FOLDER PROCESSES THREADS CALLS: tapes of any size, in which nothing happens. */
#include "base/time.h"
#include "expect.h"
#include "format/writer.h"

static union record_buffer buffer;

static void forge(const char *path, uint64_t identity, uint32_t threads, uint64_t calls)
{
	struct writer *writer = writer_start(0);
	struct record_list list = {0};
	struct process_record *process = record_start(&buffer, CALL_PROCESS, 0);

	process->rank = process->identity = identity;
	process->ticks_per_second = SECOND;
	record_list_add(&list, &process->head);
	((struct end_record *)record_start(&buffer, CALL_END, 1))->how = ENDING_EXIT;
	record_list_add(&list, &buffer.head);
	writer_add_thread(writer, THREAD_NONE, &list);
	for (uint32_t thread = 1; thread <= threads; thread++) {
		for (uint64_t call = 0; call < calls; call++) {
			struct payload_record *payload = record_start(&buffer, CALL_PAYLOAD, 0);

			payload->bytes =
				record_extend(&payload->head, calls > 1 ? PAYLOAD_PIECE : 1);
			record_list_add(&list, &payload->head);
		}
		writer_add_thread(writer, thread, &list);
	}
	EXPECT(file_write(path, writer->file.items, writer->file.count));
	tape_close(writer_finish(writer, path));
	vector_free(&list.bytes);
}

int main(int count, char **arguments)
{
	EXPECT(count == 5 && folder_make(arguments[1]));
	for (unsigned long i = strtoul(arguments[2], NULL, 10); i--;)
		forge(phrase("%s/%lu.tape", arguments[1], i).text, i,
		      (uint32_t)strtoul(arguments[3], NULL, 10), strtoul(arguments[4], NULL, 10));
	return 0;
}
