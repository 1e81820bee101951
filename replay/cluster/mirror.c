#include "replay/cluster/mirror.h"

void mirror_start(struct mirror *mirror, struct workers *workers, struct peer_link *links,
		  size_t count)
{
	*mirror = (struct mirror){&workers->board,
				  workers->task,
				  links,
				  count,
				  allocate(workers->board.size, 1),
				  false};
}

static void broadcast(const struct mirror *mirror, const struct peer_link *except,
		      struct frame frame, const void *body)
{
	for (struct peer_link *link = mirror->links; link < mirror->links + mirror->link_count;
	     link++)
		if (link != except && link->socket >= 0 && !link->round_over)
			link_send(link, (enum frame_kind)frame.kind, frame.number, body,
				  frame.size);
}

/* Read from the last word to the first, and written the other way, so a ready cell is whole. */
static bool send_if_changed(struct mirror *mirror, const void *cell, size_t size)
{
	size_t offset = (size_t)((const char *)cell - (const char *)mirror->board->head);
	uint64_t *sent = (uint64_t *)(mirror->sent + offset);
	bool changed = false;

	for (size_t word = size / sizeof(uint64_t); word--;) {
		uint64_t value = ((const _Atomic uint64_t *)cell)[word];

		changed |= value != sent[word];
		sent[word] = value;
	}
	if (changed)
		broadcast(mirror, NULL, (struct frame){FRAME_CELL, offset, size}, sent);
	return changed;
}

static uint64_t sent_word(const struct mirror *mirror, const void *word)
{
	return *(const uint64_t *)(mirror->sent +
				   ((const char *)word - (const char *)mirror->board->head));
}

static void send_process(struct mirror *mirror, size_t process)
{
	const struct board *board = mirror->board;
	const struct share *own = &mirror->task->shares[process], *next = own + 1;

	if (send_if_changed(mirror, &board->processes[process], sizeof(*board->processes))) {
		for (size_t i = own->first_name; i < next->first_name; i++)
			if (board->names[i].size != sent_word(mirror, &board->names[i].size))
				send_if_changed(mirror, &board->names[i], sizeof(*board->names));
		for (size_t i = own->first_extent; i < next->first_extent; i++)
			send_if_changed(mirror, &board->extents[i], sizeof(*board->extents));
	}
	for (size_t i = own->first_thread; i < next->first_thread; i++)
		send_if_changed(mirror, &board->threads[i], sizeof(*board->threads));
}

void mirror_send_changes(struct mirror *mirror)
{
	bool halted = mirror->board->head->halted;

	for (size_t process = 0; process < mirror->board->shape.processes; process++)
		if (!mirror->board->is_remote[process])
			send_process(mirror, process);
	if (halted && !mirror->told_halt)
		broadcast(mirror, NULL, (struct frame){.kind = FRAME_HALT}, NULL);
	mirror->told_halt = halted;
}

bool mirror_take(struct mirror *mirror, const struct peer_link *from, const struct frame *frame)
{
	const struct board *board = mirror->board;
	size_t first_cell = (size_t)((char *)board->processes - (char *)board->head);

	if (frame->kind == FRAME_HALT)
		board->head->halted = true;
	if (frame->kind != FRAME_CELL)
		return frame->kind == FRAME_HALT || frame->kind == FRAME_PULSE;
	if (frame->number < first_cell || frame->number > board->size ||
	    frame->number % sizeof(uint64_t) || frame->size > board->size - frame->number)
		return true;

	_Atomic uint64_t *cell = (_Atomic uint64_t *)((char *)board->head + frame->number);

	for (size_t word = 0; word < frame->size / sizeof(uint64_t); word++)
		cell[word] = ((const uint64_t *)from->body.items)[word];
	broadcast(mirror, from, *frame, from->body.items);
	return true;
}

void mirror_free(struct mirror *mirror)
{
	free(mirror->sent);
}
