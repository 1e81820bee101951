/*
 * The model runs on the start of each tape, and on more only if that does not tie the clocks well.
 * The full run then follows their drift.
 */
#include "check/model/clocks.h"

#include "check/model/halves.h"

#include <sys/param.h>

/* While the offsets are sought, any send may belong to any arrival. */
#define UNBOUNDED (INT64_C(1) << 60)
/* For hosts that messages bound on one side only. */
#define ASSUMED_UNCERTAINTY (10 * MILLISECOND)
/* Clocks wander between the messages that bound them. */
#define WANDER (2 * MICROSECOND)

/* Posts and completions of the first sample: of the run, and at least of each process. */
enum { RUN_SAMPLE = 1 << 16, LEAST_SAMPLE = 64, GROWTH = 8 };

/* What is known of the flights from one clock to another, and back. */
struct tie {
	size_t from, to;
	int64_t by_message, by_address; /* the shortest apparent ones */
	const struct tie *back;
	struct tie *next; /* from the same clock */
};

struct fit {
	size_t count;		  /* of clocks */
	size_t unfinished_groups; /* of clocks that are tied together, and have more to read */
	struct map ties;
	struct tie **first_ties;
	int64_t *offsets;
	bool *cut_short;
};

static struct tie *tie_between(struct fit *fit, size_t from, size_t to)
{
	struct tie *tie = map_get(&fit->ties, hash_pair(from, to));

	if (tie)
		return tie;
	tie = map_obtain(&fit->ties, hash_pair(from, to), sizeof(*tie));
	*tie = (struct tie){from, to, NEVER, NEVER, NULL, fit->first_ties[from]};
	fit->first_ties[from] = tie;
	tie->back = tie_between(fit, to, from);
	return tie;
}

/* Where messages go one way only, the news of an address, which went the other, bounds the clocks.
 */
static int64_t flight(const struct tie *tie)
{
	return tie->by_message != NEVER ? tie->by_message : tie->by_address;
}

static void gather_flights(struct fit *fit, const struct process *process)
{
	size_t own = process->tape->clock_number;

	map_each(slot, &process->join->flows) {
		const struct flow *flow = slot->value;
		size_t other = flow->sender->tape->clock_number;

		if (other != own && flow->fastest != NEVER) {
			struct tie *tie = tie_between(fit, other, own);

			tie->by_message = MIN(tie->by_message, flow->fastest);
		}
	}
	vector_each(sighting, &process->local->sightings) {
		const struct object *owner = sighting->address->owner;

		if (owner && owner->opened.process->tape->clock_number != own) {
			struct tie *tie =
				tie_between(fit, owner->opened.process->tape->clock_number, own);

			tie->by_address = MIN(tie->by_address,
					      sighting->time - sighting->address->owned_since);
		}
	}
}

/* The middle of what the flights allow, or the least shift that makes them go forwards. */
static int64_t offset_along(const struct tie *tie)
{
	int64_t there = flight(tie), back = flight(tie->back);

	if (there != NEVER && back != NEVER)
		return back / 2 - there / 2;
	return there != NEVER ? MAX(-there, 0) : MIN(back, 0);
}

static void spread_offsets(struct fit *fit)
{
	size_t *order = allocate(fit->count, sizeof(*order)), placed_count = 0;
	bool *placed = allocate(fit->count, sizeof(*placed)), counted = false;

	for (size_t next = 0, seed = 0; next < fit->count; next++) {
		if (next == placed_count) {
			while (placed[seed])
				seed++;
			placed[order[placed_count++] = seed] = true;
			counted = false;
		}
		fit->unfinished_groups += !counted && fit->cut_short[order[next]];
		counted |= fit->cut_short[order[next]];
		for (const struct tie *tie = fit->first_ties[order[next]]; tie; tie = tie->next) {
			if (placed[tie->to])
				continue;
			fit->offsets[tie->to] =
				MAX(-UNBOUNDED,
				    MIN(fit->offsets[tie->from] + offset_along(tie), UNBOUNDED));
			placed[order[placed_count++] = tie->to] = true;
		}
	}
	free(placed);
	free(order);
}

static int64_t widest_interval(const struct fit *fit)
{
	int64_t widest = 0;

	map_each(slot, &fit->ties) {
		const struct tie *tie = slot->value;

		if (flight(tie) == NEVER)
			continue;

		int64_t there = flight(tie) + fit->offsets[tie->to] - fit->offsets[tie->from];

		widest = MAX(widest, flight(tie->back) == NEVER
					     ? MAX(-there, 0) + ASSUMED_UNCERTAINTY
					     : llabs(there));
	}
	return widest ? MIN(widest, UNBOUNDED) + WANDER : ASSUMED_UNCERTAINTY;
}

static struct fit fit_sample(struct model_request request, uint64_t sample)
{
	size_t count = request.set->clock_count;
	struct fit fit = {count, .first_ties = allocate(count, sizeof(struct tie *)),
			  .offsets = allocate(count, sizeof(int64_t)),
			  .cut_short = allocate(count, sizeof(bool))};
	struct model model;

	request.sample = sample;
	request.uncertainty = UNBOUNDED;
	model_start(&model, &request);
	model_run(&model);
	for (size_t i = 0; i < model_size(&model); i++) {
		gather_flights(&fit, &model.processes[i]);
		fit.cut_short[model.processes[i].tape->clock_number] |=
			model.processes[i].local->transfers >= sample;
	}
	model_free(&model);
	spread_offsets(&fit);
	return fit;
}

static void fit_free(struct fit *fit)
{
	map_free(&fit->ties, free);
	free(fit->first_ties);
	free(fit->offsets);
	free(fit->cut_short);
}

void clocks_align(struct tapeset *set, struct model_request *request)
{
	uint64_t sample = MAX(RUN_SAMPLE / set->tapes.count, LEAST_SAMPLE);

	if (set->clock_count < 2)
		return;

	struct fit fit = fit_sample(*request, sample);

	while (fit.unfinished_groups > 1 ||
	       (fit.unfinished_groups && widest_interval(&fit) > ASSUMED_UNCERTAINTY)) {
		fit_free(&fit);
		fit = fit_sample(*request, sample *= GROWTH);
	}
	request->uncertainty = widest_interval(&fit);
	request->clocks_may_drift = true;
	vector_each(tape, &set->tapes)
		(*tape)->timebase.origin += fit.offsets[(*tape)->clock_number];
	fit_free(&fit);
}
