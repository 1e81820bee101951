#include "replay/board.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

static void *carve(struct board *board, size_t count, size_t size)
{
	void *part = (void *)((uintptr_t)board->head + board->size);

	board->size += roundup(count * size, 64);
	return part;
}

static void lay_out(struct board *board)
{
	board->size = sizeof(*board->head);
	board->is_remote = carve(board, board->shape.processes, sizeof(*board->is_remote));
	board->pulses = carve(board, board->shape.threads, sizeof(*board->pulses));
	board->processes = carve(board, board->shape.processes, sizeof(*board->processes));
	board->threads = carve(board, board->shape.threads, sizeof(*board->threads));
	board->names = carve(board, board->shape.names, sizeof(*board->names));
	board->extents = carve(board, board->shape.extents, sizeof(*board->extents));
}

bool board_open(struct board *board, const char *scratch, struct board_shape shape, bool fresh)
{
	int file = open(phrase("%s/board", scratch).text,
			O_RDWR | O_CLOEXEC | (fresh ? O_CREAT | O_TRUNC : 0), 0600);
	void *memory = MAP_FAILED;

	*board = (struct board){.shape = shape};
	lay_out(board);
	if (file >= 0 && (!fresh || !posix_fallocate(file, 0, (off_t)board->size)))
		memory = mmap(NULL, board->size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	if (file >= 0)
		close(file);
	if (memory == MAP_FAILED)
		return false;
	board->head = memory;
	lay_out(board);
	for (size_t i = 0; fresh && i < shape.threads; i++) {
		board->threads[i].reached = INT64_MIN / 2; /* with room for any slack */
		board->pulses[i].awaited = INT64_MAX;
	}
	return true;
}

void board_close(struct board *board)
{
	munmap(board->head, board->size);
}

void board_halt(struct board *board, size_t process, enum outcome outcome, struct phrase message)
{
	struct process_cell *cell = &board->processes[process];

	if (!cell->outcome) {
		cell->message = message;
		cell->outcome = outcome;
	}
	board->head->halted = true;
}

void adaptations_add(struct phrase *list, struct phrase changes)
{
	changes.text[sizeof(changes.text) - 1] = '\0';
	for (char *change = changes.text, *next; *change; change = next) {
		char *end = strstr(change, "; ");

		next = end ? end + 2 : strchr(change, '\0');
		if (end)
			*end = '\0';
		if (!strstr(phrase("; %s; ", list->text).text, phrase("; %s; ", change).text))
			phrase_add(list, "%s%s", list->text[0] ? "; " : "", change);
	}
}
