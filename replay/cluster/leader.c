#include "base/time.h"
#include "replay/cluster/mirror.h"
#include "replay/cluster/tasks.h"
#include "runtime/supervisor/owned.h"

#include <inttypes.h>
#include <unistd.h>

/* Processes that shared a host share a task, unless there are more tasks than hosts. */
static void share_processes(struct leader *leader, const struct tapeset *set, uint32_t tasks)
{
	size_t count = set->tapes.count, hosts = 0;
	uint32_t *task_of = leader->own.task_of = allocate(count, sizeof(*task_of));

	for (size_t i = 0; i < count; i++) {
		size_t first = 0;

		while (strcmp(set->tapes.items[first]->host, set->tapes.items[i]->host) != 0)
			first++;
		task_of[i] = first == i ? (uint32_t)hosts++ : task_of[first];
	}
	for (size_t i = 0; i < count; i++)
		task_of[i] = (uint32_t)(hosts >= tasks ? task_of[i] * (size_t)tasks / hosts
						       : i * tasks / count);
}

void leader_assign(struct leader *leader, const struct tapeset *set, bool one_machine)
{
	struct task *own = &leader->own;
	size_t count = set->tapes.count;
	const struct script *script = script_open(own->scratch, 0);

	share_processes(leader, set, one_machine ? 1 : leader->tasks);
	own->shares = allocate(count + 1, sizeof(*own->shares));
	if (script) {
		memcpy(own->shares, script_array(script, shares, struct share),
		       (count + 1) * sizeof(*own->shares));
		script_close(script);
	}
	for (uint32_t task = 1; task < leader->tasks; task++) {
		link_send(&leader->links[task], FRAME_ASSIGNMENT, 0, own->task_of,
			  count * sizeof(*own->task_of));
		link_send(&leader->links[task], FRAME_SHARES, 0, own->shares,
			  (count + 1) * sizeof(*own->shares));
	}
	for (size_t i = 0; i < count; i++) {
		struct peer_link *link = &leader->links[own->task_of[i]];

		if (own->task_of[i] &&
		    link_send_file(link, FRAME_SCRIPT, i, script_path(own->scratch, i).text))
			link_send_file(link, FRAME_RECORDING, i,
				       script_tape_path(own->scratch, i).text);
	}
}

static void hear_task(struct leader *leader, struct mirror *mirror, uint32_t task, uint64_t owner)
{
	struct peer_link *link = &leader->links[task];
	struct frame frame;

	while (!link->round_over && link_receive(link, &frame)) {
		if (mirror_take(mirror, link, &frame))
			continue;
		if (frame.kind == FRAME_TAPE)
			file_write(phrase("%s/task%u-%08x-%" PRIu64 ".tape", leader->own.output,
					  task, (uint32_t)owner, frame.number)
					   .text,
				   link->body.items, frame.size);
		link->round_over = frame.kind == FRAME_ROUND_OVER;
	}
}

/* Whether any task is still at work. */
static bool hear_tasks(struct leader *leader, struct mirror *mirror, uint64_t owner,
		       struct round_result *result)
{
	bool working = false;

	for (uint32_t task = 1; task < leader->tasks; task++) {
		struct peer_link *link = &leader->links[task];

		hear_task(leader, mirror, task, owner);
		if (link->round_over)
			continue;
		link_keep_alive(link);
		working |= link->socket >= 0;
		if (link->socket < 0 && !result->lost_task) {
			*result = (struct round_result){
				OUTCOME_DIVERGED,
				phrase("task %u on %s died or was cut off", task, link->host.text),
				.lost_task = true};
			mirror->board->head->halted = true;
		}
	}
	return working;
}

static void read_outcomes(const struct board *board, const struct tapeset *set,
			  struct round_result *result)
{
	for (size_t i = 0; i < board->shape.processes; i++) {
		const struct process_cell *cell = &board->processes[i];

		result->order_given_up += cell->order_given_up;
		adaptations_add(&result->adapted, cell->adapted);
		if (cell->outcome > result->outcome) {
			result->outcome = cell->outcome == OUTCOME_GAVE_UP ? OUTCOME_GAVE_UP
									   : OUTCOME_DIVERGED;
			result->message =
				phrase("%s: %.*s", tapeset_label(set, i).text,
				       (int)sizeof(cell->message.text), cell->message.text);
		}
	}
}

struct round_result leader_run_round(struct leader *leader, const struct tapeset *set,
				     const struct round_options *options)
{
	struct round_result result = {0};
	struct mirror mirror;
	struct workers workers;

	for (uint32_t task = 1; task < leader->tasks; task++) {
		leader->links[task].round_over = false;
		leader->links[task].last_heard = time_now();
		link_send(&leader->links[task], FRAME_ROUND, 0, options, sizeof(*options));
	}
	workers_start(&workers, &leader->own, options);
	mirror_start(&mirror, &workers, leader->links, leader->tasks);
	for (bool working = true; working;) {
		links_wait(leader->links, leader->tasks, tending_interval(leader->tasks == 1));
		working = workers_tend(&workers);
		working |= hear_tasks(leader, &mirror, options->owner, &result);
		if (leader->tasks > 1)
			mirror_send_changes(&mirror);
	}
	workers_finish(&workers);
	read_outcomes(&workers.board, set, &result);
	mirror_free(&mirror);
	board_close(&workers.board);
	return result;
}

void leader_dismiss(struct leader *leader)
{
	for (uint32_t task = 1; task < leader->tasks; task++) {
		link_send(&leader->links[task], FRAME_FAREWELL, 0, NULL, 0);
		link_close(&leader->links[task]);
	}
	free(leader->links);
	free(leader->own.task_of);
	free(leader->own.shares);
}
