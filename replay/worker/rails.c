/* Each recorded adapter goes to the one of its name, or else to one that no other has taken. */
#include "replay/worker/backend.h"

struct rail {
	char *recorded, *here;
};

static VECTOR(struct rail) rails;

static bool is_taken(const char *name)
{
	vector_each(rail, &rails)
		if (!strcmp(rail->here, name))
			return true;
	return false;
}

enum rail_fit rail_fit(const char *recorded, const char *candidate)
{
	const char *chosen = worker.board.head->device.name;

	if (*chosen)
		return strcmp(chosen, candidate) ? RAIL_UNFIT : RAIL_SAME;
	vector_each(rail, &rails)
		if (!strcmp(rail->recorded, recorded) && !strcmp(rail->here, candidate))
			return RAIL_SAME;
	if (is_taken(candidate))
		return RAIL_SHARED;
	return strcmp(recorded, candidate) ? RAIL_FREE : RAIL_NAMESAKE;
}

/* That a single adapter has another name here is no news. */
static void tell_stand_ins(void)
{
	vector_each(rail, &rails)
		if (strcmp(rail->recorded, rail->here) != 0)
			worker_adapt("rail %.64s to %s", rail->recorded, rail->here);
}

void rail_take(const char *recorded, const char *here)
{
	enum rail_fit fit = rail_fit(recorded, here);

	if (fit == RAIL_SAME || !*recorded)
		return;
	if (fit == RAIL_SHARED)
		worker_adapt("several adapters to one, %s", here);
	vector_push(&rails, (struct rail){format("%s", recorded), format("%s", here)});
	if (strcmp(recorded, rails.items->recorded) != 0)
		tell_stand_ins();
}
