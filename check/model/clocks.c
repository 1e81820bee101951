#include "check/model/clocks.h"

#include "check/model/model.h"

#include <sys/param.h>

/* While the offsets are sought, any send may belong to any arrival. */
#define UNBOUNDED (INT64_C(1) << 60)
/* For hosts that messages bound on one side only. */
#define ASSUMED_UNCERTAINTY (10 * MILLISECOND)
/* Clocks wander between the messages that bound them. */
#define WANDER (2 * MICROSECOND)

enum { MAX_CLOCKS = 2048 };

/* A process used an address. */
struct sighting {
	const struct node *node;
	size_t process;
	int64_t time;
};

struct survey {
	size_t count;
	size_t *clock_of; /* by process */
	int64_t *fastest; /* the shortest apparent flight from each clock to each other */
	int64_t *offsets;
	VECTOR(struct sighting) sightings;
};

static int64_t *flight(const struct survey *survey, size_t from, size_t to)
{
	return &survey->fastest[from * survey->count + to];
}

static void note_flight(void *self, struct model *model, const struct arrival *arrival)
{
	const struct survey *survey = self;
	const struct operation *send = arrival->send;
	int64_t *fastest = flight(survey, survey->clock_of[send->origin.process->index],
				  survey->clock_of[arrival->origin.process->index]);

	(void)model;
	if (!send->interchangeable)
		*fastest = MIN(*fastest, arrival->origin.time - send->origin.time);
}

static void note_sighting(void *self, struct model *model, struct node *node)
{
	vector_push(&((struct survey *)self)->sightings,
		    (struct sighting){node, model->process->index, model->now});
}

/* Where messages go one way only, the news of an address, which went the other, bounds the clocks.
 */
static void add_sightings(void *self, struct model *model)
{
	struct survey *survey = self;
	int64_t *by_message =
		duplicate(survey->fastest, survey->count * survey->count * sizeof(int64_t));

	(void)model;
	vector_each(sighting, &survey->sightings) {
		const struct object *owner = sighting->node->owner;
		int64_t *fastest =
			owner ? flight(survey, survey->clock_of[owner->opened.process->index],
				       survey->clock_of[sighting->process])
			      : NULL;

		if (fastest && by_message[fastest - survey->fastest] == NEVER)
			*fastest = MIN(*fastest, sighting->time - sighting->node->owned_since);
	}
	vector_free(&survey->sightings);
	free(by_message);
}

static void number_clocks(struct survey *survey, const struct tapeset *set)
{
	for (size_t i = 0; i < set->tapes.count; i++) {
		size_t first = 0;

		while (!tapes_share_clock(set->tapes.items[first], set->tapes.items[i]))
			first++;
		survey->clock_of[i] = first == i ? survey->count++ : survey->clock_of[first];
	}
}

/* The middle of what the messages allow, or the least shift that makes them fly forwards. */
static int64_t offset_between(const struct survey *survey, size_t from, size_t to)
{
	int64_t there = *flight(survey, from, to), back = *flight(survey, to, from);

	if (there != NEVER && back != NEVER)
		return back / 2 - there / 2;
	return there != NEVER ? MAX(-there, 0) : MIN(back, 0);
}

static void spread_offsets(struct survey *survey)
{
	size_t *order = allocate(survey->count, sizeof(*order)), placed_count = 0;
	bool *placed = allocate(survey->count, sizeof(*placed));

	for (size_t next = 0, seed = 0; next < survey->count; next++) {
		if (next == placed_count) {
			while (placed[seed])
				seed++;
			placed[order[placed_count++] = seed] = true;
		}
		for (size_t from = order[next], to = 0; to < survey->count; to++) {
			if (placed[to] || (*flight(survey, from, to) == NEVER &&
					   *flight(survey, to, from) == NEVER))
				continue;
			survey->offsets[to] =
				survey->offsets[from] + offset_between(survey, from, to);
			survey->offsets[to] = MAX(-UNBOUNDED, MIN(survey->offsets[to], UNBOUNDED));
			placed[order[placed_count++] = to] = true;
		}
	}
	free(placed);
	free(order);
}

static int64_t widest_interval(const struct survey *survey)
{
	int64_t widest = 0;

	for (size_t from = 0; from < survey->count; from++) {
		for (size_t to = 0; to < survey->count; to++) {
			int64_t there = *flight(survey, from, to);

			if (from == to || there == NEVER)
				continue;
			there += survey->offsets[to] - survey->offsets[from];
			if (*flight(survey, to, from) == NEVER)
				widest = MAX(widest, MAX(-there, 0) + ASSUMED_UNCERTAINTY);
			else
				widest = MAX(widest, llabs(there));
		}
	}
	return widest ? MIN(widest, UNBOUNDED) + WANDER : ASSUMED_UNCERTAINTY;
}

static void survey_flights(struct survey *survey, const struct tapeset *set)
{
	static const struct observer observer = {
		.paired = note_flight, .inserted = note_sighting, .finished = add_sightings};
	struct model model;

	survey->fastest = allocate(survey->count * survey->count, sizeof(int64_t));
	survey->offsets = allocate(survey->count, sizeof(int64_t));
	for (size_t i = 0; i < survey->count * survey->count; i++)
		survey->fastest[i] = NEVER;
	model_start(&model, set);
	model.uncertainty = UNBOUNDED;
	model_subscribe(&model, &observer, survey);
	model_run(&model);
	model_free(&model);
}

int64_t clocks_align(struct tapeset *set)
{
	struct survey survey = {.clock_of = allocate(set->tapes.count, sizeof(size_t))};
	int64_t uncertainty = 0;

	number_clocks(&survey, set);
	if (survey.count > MAX_CLOCKS) {
		uncertainty = SECOND;
	} else if (survey.count > 1) {
		survey_flights(&survey, set);
		spread_offsets(&survey);
		uncertainty = widest_interval(&survey);
		for (size_t i = 0; i < set->tapes.count; i++)
			set->tapes.items[i]->timebase.origin += survey.offsets[survey.clock_of[i]];
	}
	free(survey.offsets);
	free(survey.fastest);
	free(survey.clock_of);
	return uncertainty;
}
