#include "report/excerpt/time_map.h"

#include <sys/param.h>

/* What is left of a stretch whose traffic was left out, and of any other. */
#define BUSY_STRETCH (20 * MILLISECOND)
#define IDLE_STRETCH (3 * SECOND)
/* Of a wait in a hurry: still well over what counts as one, on a busy machine too. */
#define HURRIED_WAIT (3 * WAITING)
/* The recorder's last look at a write comes this long after its announcement. */
#define AFTERMATH (110 * MILLISECOND)

struct periods {
	VECTOR(struct period) list;
};

static int by_start(const void *a, const void *b)
{
	return ORDER(((const struct period *)a)->start, ((const struct period *)b)->start);
}

static void add_exchange(struct periods *kept, const struct exchange *exchange)
{
	for (enum part part = 0; part < PART_COUNT; part++) {
		int64_t time = exchange->parts[part].origin.time;

		if (exchange->parts[part].present)
			vector_push(
				&kept->list,
				(struct period){time,
						time + (exchange->mentioned && part == PART_ARRIVAL
								? AFTERMATH
								: 0)});
	}
}

static void gather(const struct choice *choice, struct periods *kept, struct periods *dropped)
{
	const struct survey *survey = choice->survey;

	vector_each(exchange, &survey->exchanges) {
		if (choice_has(choice, *exchange))
			add_exchange(kept, *exchange);
		else
			vector_push(&dropped->list,
				    (struct period){(*exchange)->time, (*exchange)->time});
	}
	vector_each(unseen, &survey->unseen)
		vector_push(&dropped->list, *unseen);
	vector_each(moment, &survey->setup)
		if (choice->processes[moment->process])
			vector_push(&kept->list, (struct period){moment->time, moment->time});
	for (size_t i = 0; i < survey->set->tapes.count; i++)
		if (choice->processes[i])
			vector_push(&kept->list, (struct period){survey->ends[i], survey->ends[i]});
	vector_sort(&kept->list, by_start);
	vector_sort(&dropped->list, by_start);
}

static void shorten(struct time_map *time_map, struct period gap, int64_t length)
{
	const struct skip *last =
		time_map->skips.count ? &time_map->skips.items[time_map->skips.count - 1] : NULL;
	int64_t before = last ? last->before + last->during.end - last->during.start : 0;

	if (gap.end - gap.start > length)
		vector_push(&time_map->skips,
			    (struct skip){{gap.start + length / 2, gap.end - length / 2}, before});
}

void time_map_make(struct time_map *time_map, const struct choice *choice, bool hurried)
{
	const struct finding *finding = choice->survey->finding;
	int64_t waits_from = finding && finding->waited ? finding->time : NEVER;
	int64_t last_dropped = INT64_MIN;
	struct periods kept = {0}, dropped = {0};
	size_t next = 0;

	*time_map = (struct time_map){0};
	gather(choice, &kept, &dropped);

	int64_t reached = kept.list.count ? kept.list.items[0].start : 0;

	vector_each(period, &kept.list) {
		for (; next < dropped.list.count && dropped.list.items[next].start < period->start;
		     next++)
			last_dropped = MAX(last_dropped, dropped.list.items[next].end);
		shorten(time_map, (struct period){reached, period->start},
			(hurried || last_dropped > reached) && period->start <= waits_from
				? BUSY_STRETCH
			: hurried ? HURRIED_WAIT
				  : IDLE_STRETCH);
		reached = MAX(reached, period->end);
	}
	vector_free(&kept.list);
	vector_free(&dropped.list);
}

/* The last one that starts before this time, or NULL. */
static const struct skip *skip_before(const struct time_map *time_map, int64_t time)
{
	size_t low = 0;

	for (size_t high = time_map->skips.count; low < high;) {
		size_t middle = (low + high) / 2;

		if (time_map->skips.items[middle].during.start < time)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &time_map->skips.items[low - 1] : NULL;
}

int64_t time_map_apply(const struct time_map *time_map, int64_t time)
{
	const struct skip *skip = skip_before(time_map, time);

	return skip ? time - skip->before - (MIN(time, skip->during.end) - skip->during.start)
		    : time;
}

bool time_map_skips(const struct time_map *time_map, struct period period)
{
	const struct skip *skip = skip_before(time_map, period.start);

	return skip && period.end < skip->during.end;
}
