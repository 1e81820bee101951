#include "replay/worker/backend.h"

/* It is time for another poll after one of these. */
enum { LONG_POST = 4096 };

static void read_step(struct lookahead *ahead)
{
	static const struct details none;
	const struct step *step = step_next(&ahead->reader);
	struct held_step *held = &ahead->steps[ahead->read % LOOKAHEAD_STEPS];

	ahead->ended = !step;
	if (!step)
		return;
	ahead->read++;
	held->step = *step;
	held->prepared = NULL;
	ahead->borrows = step->record && (step->record->size > sizeof(held->record) ||
					  step->details->info || step->details->bytes.count);
	if (step->record && !ahead->borrows) {
		held->step.record = memcpy(held->record, step->record, step->record->size);
		held->step.details = &none;
	}
}

static const struct held_step *at_hand(const struct lookahead *ahead)
{
	return &ahead->steps[(ahead->taken - 1) % LOOKAHEAD_STEPS];
}

const struct step *lookahead_take(struct lookahead *ahead)
{
	if (ahead->taken == ahead->read && !ahead->ended)
		read_step(ahead);
	if (ahead->taken == ahead->read)
		return NULL;
	if (ahead->considered < ++ahead->taken)
		ahead->considered = ahead->taken;
	return &at_hand(ahead)->step;
}

int64_t lookahead_next_time(struct lookahead *ahead)
{
	if (ahead->taken == ahead->read && !ahead->ended && !ahead->borrows)
		read_step(ahead);
	return ahead->taken < ahead->read ? ahead->steps[ahead->taken % LOOKAHEAD_STEPS].step.time
					  : at_hand(ahead)->step.time;
}

struct operation *lookahead_prepared(const struct lookahead *ahead)
{
	return at_hand(ahead)->prepared;
}

/* Otherwise it may change the objects that a later post is made for. */
static bool is_traffic(const struct step *step)
{
	return step->kind == STEP_POST || step->kind == STEP_POLL || step->kind == STEP_WAIT ||
	       step->kind == STEP_CHECK;
}

/* Returns the length of the post that it came to, or zero. */
static uint64_t consider_next(struct lookahead *ahead)
{
	struct held_step *held = &ahead->steps[ahead->considered++ % LOOKAHEAD_STEPS];

	if (held->step.kind != STEP_POST)
		return 0;
	held->prepared = backend_prepare(&held->step);
	return as_post(held->step.record)->len;
}

void lookahead_work(struct lookahead *ahead, bool may_prepare)
{
	while (!ahead->ended && !ahead->borrows && ahead->read - ahead->taken < LOOKAHEAD_STEPS - 1)
		read_step(ahead);
	if (!may_prepare || !ahead->taken || !is_traffic(&at_hand(ahead)->step))
		return;
	while (ahead->considered < ahead->read &&
	       is_traffic(&ahead->steps[ahead->considered % LOOKAHEAD_STEPS].step) &&
	       consider_next(ahead) < LONG_POST)
		;
}
