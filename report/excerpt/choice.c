#include "report/excerpt/choice.h"

/* What follows a finding says less about it than what leads up to it. */
enum { BEFORE_FOR_EACH_AFTER = 4 };

static void put(struct choice *choice, uint64_t number)
{
	struct exchange *exchange = map_get(&choice->survey->by_number, number);

	if (exchange)
		map_put(&choice->exchanges, number, exchange);
}

void choice_add(struct choice *choice, const struct exchange *exchange)
{
	if (choice->processes[exchange->from] &&
	    (exchange->to == NO_PROCESS || choice->processes[exchange->to])) {
		put(choice, exchange->number);
		put(choice, exchange->companion);
	}
}

void choice_drop(struct choice *choice, const struct exchange *exchange)
{
	map_remove(&choice->exchanges, exchange->number);
	map_remove(&choice->exchanges, exchange->companion);
}

void choice_drop_process(struct choice *choice, size_t process)
{
	choice->processes[process] = false;
	vector_each(exchange, &choice->survey->exchanges)
		if ((*exchange)->from == process || (*exchange)->to == process)
			choice_drop(choice, *exchange);
}

size_t choice_process_count(const struct choice *choice)
{
	size_t count = 0;

	for (size_t i = 0; i < choice->survey->set->tapes.count; i++)
		count += choice->processes[i];
	return count;
}

static void choose_involved(struct choice *choice)
{
	const struct survey *survey = choice->survey;

	vector_each(exchange, &survey->exchanges) {
		if ((*exchange)->mentioned && (*exchange)->to != NO_PROCESS)
			choice->processes[(*exchange)->from] = choice->processes[(*exchange)->to] =
				true;
	}
	if (survey->finding)
		vector_each(mention, &survey->finding->mentions)
			choice->processes[mention->process] = true;
	/* With no finding to go by, the last pair that talked stands for all. */
	for (size_t i = survey->exchanges.count; i-- && !choice_process_count(choice);) {
		const struct exchange *last = survey->exchanges.items[i];

		if (last->to != NO_PROCESS)
			choice->processes[last->from] = choice->processes[last->to] = true;
	}
	choice->processes[0] |= !choice_process_count(choice);
}

static void choose_run(struct choice *choice)
{
	const struct report *report = choice->survey->report;
	size_t member = 0;

	while (!choice->processes[member])
		member++;
	for (size_t i = 0; i < report->runs.count; i++)
		choice->processes[i] |= report->runs.items[i] == report->runs.items[member];
}

static void choose_nearest(struct choice *choice, size_t count)
{
	const struct survey *survey = choice->survey;
	struct exchange *const *all = survey->exchanges.items;
	size_t before = 0, limit = choice->exchanges.count + count, total = survey->exchanges.count;
	size_t ratio = survey->finding && survey->finding->kind == FINDING_BANDWIDTH_ANOMALY
			       ? 1
			       : BEFORE_FOR_EACH_AFTER;

	/* A wait is for something that is still open, however long ago it was posted. */
	for (size_t i = total; i-- && survey->finding && survey->finding->waited &&
			       choice->exchanges.count + count / 2 < limit;)
		if (all[i]->open)
			choice_add(choice, all[i]);
	while (before < total && all[before]->time <= survey->focus)
		before++;
	for (size_t after = before, turn = 0;
	     choice->exchanges.count < limit && (before || after < total); turn++)
		choice_add(choice,
			   all[after == total || (before && turn % (ratio + 1) < ratio) ? --before
											: after++]);
}

void choice_around(struct choice *choice, const struct survey *survey, enum process_scope scope,
		   size_t count)
{
	*choice = (struct choice){survey,
				  .processes = allocate(survey->set->tapes.count, sizeof(bool))};
	choose_involved(choice);
	/* A connection cannot be made without its other end. */
	if (scope == SCOPE_RUN || survey->has_connections)
		choose_run(choice);
	vector_each(exchange, &survey->mentioned)
		choice_add(choice, *exchange);
	choose_nearest(choice, count);
}

void choice_copy(struct choice *copy, const struct choice *choice)
{
	*copy = (struct choice){choice->survey,
				.processes =
					duplicate(choice->processes,
						  choice->survey->set->tapes.count * sizeof(bool))};
	map_each(slot, &choice->exchanges)
		map_put(&copy->exchanges, slot->key, slot->value);
}

void choice_free(struct choice *choice)
{
	free(choice->processes);
	map_free(&choice->exchanges, NULL);
}
