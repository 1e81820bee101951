#include "base/interrupt.h"
#include "base/time.h"
#include "replay/cluster/mirror.h"
#include "replay/cluster/tasks.h"
#include "runtime/supervisor/owned.h"

static void send_tapes(const struct site *site, struct peer_link *link, uint64_t owner)
{
	struct paths tapes = owned_tapes(site->output, owner);

	vector_each(path, &tapes.list)
		link_send_file(link, FRAME_TAPE, (uint64_t)(path - tapes.list.items), *path);
	paths_free(&tapes, true);
	link_send(link, FRAME_ROUND_OVER, 0, NULL, 0);
}

static void run_round(const struct site *site, struct peer_link *link, struct orders orders)
{
	struct mirror mirror;
	struct frame frame;
	struct crew crew;

	crew_start(&crew, site, &orders);
	mirror_start(&mirror, &crew, link, 1);
	for (bool working = true; working;) {
		links_wait(link, 1, tending_interval(false));
		while (link_receive(link, &frame))
			mirror_take(&mirror, link, &frame);
		link_keep_alive(link);
		if (link->socket < 0)
			crew.board.head->halted = true;
		working = crew_tend(&crew);
		mirror_send_changes(&mirror);
	}
	crew_finish(&crew);
	send_tapes(site, link, orders.owner);
	mirror_free(&mirror);
	board_close(&crew.board);
}

static bool obey(struct site *site, struct peer_link *link, const struct frame *frame)
{
	const void *body = link->body.items;

	switch (frame->kind) {
	case FRAME_ASSIGNMENT:
		free(site->task_of);
		site->task_of = duplicate(body, frame->size);
		return true;
	case FRAME_SHARES:
		free(site->shares);
		site->shares = duplicate(body, frame->size);
		return true;
	case FRAME_PLAN:
		return file_write(plan_path(site->scratch, frame->number).text, body, frame->size);
	case FRAME_SCRIPT:
		return file_write(script_path(site->scratch, frame->number).text, body,
				  frame->size);
	case FRAME_ORDERS:
		if (frame->size != sizeof(struct orders) || !site->task_of || !site->shares)
			return false;
		run_round(site, link, *(const struct orders *)body);
		return true;
	default:
		return true;
	}
}

/* Between rounds task 0 plans and checks, for as long as that takes; TCP notices if it is gone. */
bool follower_serve(struct site *site, struct peer_link *link, struct phrase *error)
{
	struct frame frame = {.kind = FRAME_PULSE};
	bool obeyed = true;

	while (obeyed && link->socket >= 0 && frame.kind != FRAME_FAREWELL && !interrupt_caught()) {
		links_wait(link, 1, SECOND);
		if (link_receive(link, &frame))
			obeyed = obey(site, link, &frame);
	}
	*error = obeyed ? phrase("task %u: task 0 died or was cut off", site->task)
			: phrase("task %u cannot write in %s", site->task, site->scratch);
	link_close(link);
	free(site->task_of);
	free(site->shares);
	return frame.kind == FRAME_FAREWELL;
}
