#include "base/interrupt.h"
#include "base/time.h"
#include "replay/cluster/mirror.h"
#include "replay/cluster/tasks.h"
#include "runtime/supervisor/owned.h"

static void send_tapes(const struct task *task, struct peer_link *link, uint64_t owner)
{
	struct paths tapes = owned_tapes(task->output, owner);

	vector_each(path, &tapes.list)
		link_send_file(link, FRAME_TAPE, (uint64_t)(path - tapes.list.items), *path);
	paths_free(&tapes, true);
	link_send(link, FRAME_ROUND_OVER, 0, NULL, 0);
}

static void run_round(const struct task *task, struct peer_link *link, struct round_options options)
{
	struct mirror mirror;
	struct frame frame;
	struct workers workers;

	workers_start(&workers, task, &options);
	mirror_start(&mirror, &workers, link, 1);
	for (bool working = true; working;) {
		links_wait(link, 1, tending_interval(false));
		while (link_receive(link, &frame))
			mirror_take(&mirror, link, &frame);
		link_keep_alive(link);
		if (link->socket < 0)
			workers.board.head->halted = true;
		working = workers_tend(&workers);
		mirror_send_changes(&mirror);
	}
	workers_finish(&workers);
	send_tapes(task, link, options.owner);
	mirror_free(&mirror);
	board_close(&workers.board);
}

static bool obey(struct task *task, struct peer_link *link, const struct frame *frame)
{
	const void *body = link->body.items;

	switch (frame->kind) {
	case FRAME_ASSIGNMENT:
		free(task->task_of);
		task->task_of = duplicate(body, frame->size);
		return true;
	case FRAME_SHARES:
		free(task->shares);
		task->shares = duplicate(body, frame->size);
		return true;
	case FRAME_SCRIPT:
		return file_write(script_path(task->scratch, frame->number).text, body,
				  frame->size);
	case FRAME_RECORDING:
		return file_write(script_tape_path(task->scratch, frame->number).text, body,
				  frame->size);
	case FRAME_ROUND:
		if (frame->size != sizeof(struct round_options) || !task->task_of || !task->shares)
			return false;
		run_round(task, link, *(const struct round_options *)body);
		return true;
	default:
		return true;
	}
}

/* Between rounds task 0 checks, for as long as that takes; the socket tells if it is gone. */
bool follower_serve(struct task *task, struct peer_link *link, struct phrase *error)
{
	struct frame frame = {.kind = FRAME_PULSE};
	bool obeyed = true;

	while (obeyed && link->socket >= 0 && frame.kind != FRAME_FAREWELL && !interrupt_caught()) {
		links_wait(link, 1, SECOND);
		if (link_receive(link, &frame))
			obeyed = obey(task, link, &frame);
	}
	*error = obeyed ? phrase("task %u: task 0 died or was cut off", task->number)
			: phrase("task %u cannot write in %s", task->number, task->scratch);
	link_close(link);
	free(task->task_of);
	free(task->shares);
	return frame.kind == FRAME_FAREWELL;
}
