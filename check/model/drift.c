/*
 * Clocks drift apart for as long as no message shows how they stand. The uncertainty follows that
 * in steps of the tapes' time, so that it does not depend on where a round happens to end.
 */
#include "check/model/halves.h"

#include <sys/param.h>

/* Steps are short while messages may soon narrow the bounds. */
#define SHORT_STEP (MILLISECOND / 4)
#define LONG_STEP (50 * MILLISECOND)
#define NARROW (20 * MICROSECOND)
/* 100 ppm is two quartzes at their worst. Beyond the most, a time service has stepped in. */
#define TIME_PER_DRIFT 10000
#define MOST_DRIFT (100 * MILLISECOND)

enum direction { INWARDS, OUTWARDS };

/* Of one clock. */
struct drift {
	_Atomic bool talks;	      /* to another */
	int64_t bounds[2];	      /* by how much it may be ahead of the others, and behind */
	int64_t fastest[TEAM_MAX][2]; /* the shortest apparent flights in this step, or NEVER */
};

static void forget_flights(struct drift *drift)
{
	for (unsigned i = 0; i < TEAM_MAX; i++)
		drift->fastest[i][INWARDS] = drift->fastest[i][OUTWARDS] = NEVER;
}

void drift_start(struct model *model)
{
	struct engine *engine = model->engine;

	engine->next_step = engine->request.clocks_may_drift ? INT64_MIN : NEVER;
	engine->most_uncertainty = model->uncertainty;
	engine->drifts = allocate(model->set->clock_count, sizeof(*engine->drifts));
	for (size_t i = 0; i < model->set->clock_count; i++)
		forget_flights(&engine->drifts[i]);
}

void drift_note_contact(const struct worker *worker, const struct process *from,
			const struct process *to)
{
	struct drift *first = &worker->engine->drifts[from->tape->clock_number],
		     *second = &worker->engine->drifts[to->tape->clock_number];

	if (first != second && !(first->talks && second->talks))
		first->talks = second->talks = true;
}

void drift_note_flight(const struct joining *joining, const struct process *from, int64_t flight)
{
	const struct engine *engine = joining->model->engine;
	unsigned member = member_of(joining->worker);
	size_t clocks[] = {joining->process->tape->clock_number, from->tape->clock_number};

	for (enum direction way = INWARDS; clocks[0] != clocks[1] && way <= OUTWARDS; way++) {
		int64_t *fastest = &engine->drifts[clocks[way]].fastest[member][way];

		if (flight < *fastest)
			*fastest = flight;
	}
}

/* A flight that seems to go backwards shows a drift, and a short one bounds it. */
static int64_t follow_clock(struct drift *drift, int64_t passed)
{
	int64_t widest = 0;

	for (enum direction way = INWARDS; way <= OUTWARDS; way++) {
		int64_t *bound = &drift->bounds[way];

		for (unsigned i = 0; i < TEAM_MAX; i++)
			*bound = MIN(*bound, drift->fastest[i][way]);
		widest = MAX(widest, -*bound);
		*bound = MIN(*bound + passed / TIME_PER_DRIFT, MOST_DRIFT);
		widest = MAX(widest, *bound);
	}
	forget_flights(drift);
	return widest;
}

int64_t drift_follow(struct model *model, int64_t time)
{
	struct engine *engine = model->engine;

	if (time < engine->next_step)
		return engine->next_step;

	int64_t passed = engine->next_step == INT64_MIN ? 0 : time - engine->last_step, widest = 0;

	for (struct drift *drift = engine->drifts; drift < engine->drifts + model->set->clock_count;
	     drift++) {
		int64_t own = drift->talks ? follow_clock(drift, passed) : 0;

		widest = MAX(widest, own);
	}
	model->uncertainty = engine->request.uncertainty + widest;
	engine->most_uncertainty = MAX(engine->most_uncertainty, model->uncertainty);
	engine->last_step = time;
	return engine->next_step =
		       time +
		       (widest < NARROW ? LONG_STEP : MAX(MIN(widest, LONG_STEP), SHORT_STEP));
}
