/* The names and the memory through which the processes of a replay reach each other. */
#include "replay/worker/pacing.h"

const struct name_cell *peers_await_name(struct player *player, uint32_t slot)
{
	const struct name_cell *cell = &worker.board.names[slot];

	if (!AWAIT(player, REQUIRED, (void)0, cell->size))
		worker_diverge("a peer never got the endpoint that it had in the recording");
	return cell;
}

const struct window_cell *peers_await_window(struct player *player, uint32_t slot)
{
	const struct window_cell *cell = &worker.board.windows[slot];

	if (!AWAIT(player, REQUIRED, (void)0, cell->ready))
		worker_diverge("a peer never registered the memory that it had in the recording");
	return cell;
}

static const struct window *first_window_from(uint64_t region)
{
	const struct window *windows = plan_array(worker.plan, windows, struct window);
	size_t low = 0, high = worker.plan->windows.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (windows[middle].region < region)
			low = middle + 1;
		else
			high = middle;
	}
	return windows + low;
}

const struct window *windows_of(uint64_t region, size_t *count)
{
	const struct window *first = first_window_from(region);

	*count = region == UINT64_MAX ? 0 : (size_t)(first_window_from(region + 1) - first);
	return first;
}
