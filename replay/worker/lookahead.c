#include "replay/worker/backend.h"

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

static bool prepare_next(struct lookahead *ahead)
{
	if (!ahead->taken || !is_traffic(&at_hand(ahead)->step))
		return false;
	while (ahead->considered < ahead->read) {
		struct held_step *held = &ahead->steps[ahead->considered % LOOKAHEAD_STEPS];

		if (!is_traffic(&held->step))
			return false;
		ahead->considered++;
		if (held->step.kind == STEP_POST) {
			held->prepared = backend_prepare(&held->step);
			return true;
		}
	}
	return false;
}

void lookahead_work(struct lookahead *ahead, bool may_prepare)
{
	if (!(may_prepare && prepare_next(ahead)) && !ahead->ended && !ahead->borrows &&
	    ahead->read - ahead->taken < LOOKAHEAD_STEPS - 1)
		read_step(ahead);
}
