/* Counts each process's transmits as they pass. */
#include "check/traffic_party.h"

#include <sys/param.h>

enum {
	/* So many other transmits, such as those of a barrier, do not end a phase. */
	MAX_BETWEEN = 8,
	MAX_PHASES = 256 * 1024,
	MAX_ROWS = 256 * 1024,
	LEAST_SHARE = 16, /* of those two, for each process */
	FIRST_BIN_WIDTH = 50 * MICROSECOND,
};

/* What is kept with each transmit. */
struct memo {
	struct series *series;
	uint64_t phase; /* its serial, for the series moves on to the next */
	struct path_row *paths[PATH_KINDS];
};

const char *action_name(enum action action)
{
	return action == ACTION_SEND	? "send"
	       : action == ACTION_WRITE ? "write"
	       : action == ACTION_READ	? "read"
					: "atomic";
}

static void latencies_add(struct latencies *latencies, int64_t latency)
{
	latencies->count++;
	latencies->bins[MIN(class_of((uint64_t)MAX(latency, 0) / 16), LATENCY_BINS - 1)]++;
}

int64_t latencies_at(const struct latencies *latencies, double quantile)
{
	uint64_t seen = 0;

	for (unsigned bin = 0; bin < LATENCY_BINS; bin++)
		if ((seen += latencies->bins[bin]) &&
		    (double)seen >= quantile * (double)latencies->count)
			return bin < 8 ? 16 * (int64_t)bin + 8
				       : (INT64_C(16) * (bin % 4 + 4) + 8) << (bin / 4 - 1);
	return 0;
}

void timeline_add(struct timeline *timeline, int64_t time, uint64_t amount)
{
	if (timeline->width <= 0)
		*timeline = (struct timeline){.start = time, .width = FIRST_BIN_WIDTH};
	for (; (time - timeline->start) / TIME_BINS >= timeline->width;
	     timeline->width = MAX(timeline->width * 2, 1)) {
		for (size_t i = 0; i < TIME_BINS; i++)
			timeline->bins[i] = 2 * i < TIME_BINS ? timeline->bins[2 * i] +
									timeline->bins[2 * i + 1]
							      : 0;
		timeline->used = (timeline->used + 1) / 2;
	}

	unsigned bin = (unsigned)(MAX(time - timeline->start, 0) / timeline->width);
	timeline->bins[bin] += amount;
	timeline->used = MAX(timeline->used, bin + 1);
}

static size_t share_of(const struct traffic *traffic, size_t all)
{
	return MAX(all / traffic->party_count, LEAST_SHARE);
}

/* NULL when there are too many rows to keep another. */
static void *row_for(struct map *rows, uint64_t key, size_t size, size_t most)
{
	return rows->count < most ? map_obtain(rows, key, size) : map_get(rows, key);
}

static struct path_row *path_row_of(const struct traffic *traffic,
				    const struct operation *operation, unsigned kind)
{
	size_t from = operation->origin.process->index;
	const char *device = operation->endpoint->grant.device_name;

	if (kind == PATH_PEER && !operation->target)
		return NULL;

	size_t to = kind == PATH_PEER ? operation->target->opened.process->index : 0;
	struct path_row *row =
		row_for(&traffic->parties[from].paths[kind],
			(kind == PATH_PEER ? to : (uintptr_t)device) << 8 | operation->action,
			sizeof(*row), share_of(traffic, MAX_ROWS));

	if (row && !row->action) {
		*row = (struct path_row){
			operation->action, from, to,
			.during = {operation->origin.time, operation->origin.time}};
		row->device = kind == PATH_DEVICE ? format("%s on %s", device ? device : "?",
							   operation->origin.process->tape->host)
						  : NULL;
	}
	return row;
}

void close_phase(const struct traffic *traffic, struct party *party, struct series *series)
{
	struct phase *phase = &series->phase;
	bool dominates =
		(double)phase->bytes >= 0.4 * (double)(series->moved - series->moved_before);
	bool counts = phase->progress && phase->bytes && dominates;

	party->dropped_phases |= counts && party->closed.count == share_of(traffic, MAX_PHASES);
	if (counts && !party->dropped_phases)
		vector_push(&party->closed, *phase);
	else
		free(phase->progress);
	phase->progress = NULL;
}

static void extend_phase(struct phase *phase, int64_t time)
{
	struct period gap = {phase->end, time};

	if (time <= phase->end)
		return;
	phase->row->busy += time - phase->end;
	phase->end = time;
	for (struct period *kept = phase->gaps;
	     gap.end - gap.start >= MILLISECOND / 2 && kept < phase->gaps + KEPT_GAPS; kept++) {
		if (gap.end - gap.start > kept->end - kept->start) {
			struct period shorter = *kept;

			*kept = gap;
			gap = shorter;
		}
	}
}

static struct series *join_phase(const struct traffic *traffic, struct party *party,
				 const struct operation *operation)
{
	struct series *series = map_obtain(
		&party->series, size_key(operation->action, operation->len), sizeof(*series));
	struct phase *phase = &series->phase;

	if (!phase->row)
		series->sums =
			(struct size_row){.action = operation->action, .least = operation->len};
	if (!phase->row || party->transmits - series->last_transmit > MAX_BETWEEN) {
		close_phase(traffic, party, series);
		*phase = (struct phase){&series->sums,	     operation->origin,
					operation->endpoint, operation->target,
					++party->phases,     .end = operation->origin.time};
		series->moved_before = party->moved;
		series->paths[PATH_PEER] = series->paths[PATH_DEVICE] = NULL;
	}
	series->moved = party->moved += operation->len;
	series->last_transmit = ++party->transmits;
	phase->bytes += operation->len;
	if (++phase->operations == MIN_PHASE_OPERATIONS)
		phase->progress = NEW(struct timeline);
	extend_phase(phase, operation->origin.time);
	return series;
}

static void note_progress(struct party *party, const struct memo *memo,
			  const struct operation *operation, int64_t time)
{
	const struct phase *phase = &memo->series->phase;

	timeline_add(&party->bytes, time, operation->len);
	if (phase->progress && phase->serial == memo->phase)
		timeline_add(phase->progress, time, 1);
}

static void on_addressed(void *self, const struct process *target, uint64_t len)
{
	((struct traffic *)self)->parties[target->index].moved += len;
}

static void on_posted(void *self, const struct model *model, const struct operation *operation,
		      void *kept)
{
	const struct traffic *traffic = self;
	struct party *party = &traffic->parties[operation->origin.process->index];
	struct memo *memo = kept;
	struct series *series = memo->series = join_phase(traffic, party, operation);
	struct phase *phase = &series->phase;
	struct size_row *row = &series->sums;
	int64_t now = operation->origin.time;

	memo->phase = phase->serial;
	/* With one start for all, their bins can be added up. */
	if (!party->bytes.width)
		timeline_add(&party->bytes, model->traffic.start, 0);
	row->operations++;
	row->bytes += operation->len;
	row->least = MIN(row->least, operation->len);
	row->most = MAX(row->most, operation->len);
	for (unsigned kind = 0; kind < PATH_KINDS; kind++) {
		bool is_usual = kind == PATH_PEER ? operation->target == phase->target
						  : operation->endpoint == phase->endpoint;
		struct path_row **known = &series->paths[kind];
		struct path_row *path = memo->paths[kind] =
			is_usual && *known ? *known : path_row_of(traffic, operation, kind);

		*known = is_usual ? path : *known;
		if (path) {
			path->operations++;
			path->bytes += operation->len;
			path->during.end = MAX(path->during.end, now);
		}
	}
	if (is_over_on_arrival(operation) || operation->signalled)
		phase->open++;
	else
		note_progress(party, memo, operation, now);
	phase->depth = MAX(phase->depth, phase->open);
}

static void note_target(struct map *rows, const struct series *series,
			const struct operation *operation, struct period flight,
			int64_t uncertainty)
{
	const struct process *target = operation->target->opened.process;
	bool near = target->host == operation->origin.process->host;
	uint64_t key = target->index << 16 | size_key(operation->action, operation->len);
	struct target_row *row = target == operation->origin.process
					 ? NULL
					 : map_obtain(rows, key << 1 | near, sizeof(*row));

	if (!row)
		return;
	if (!row->size)
		*row = (struct target_row){&series->sums, target->index, near, flight,
					   .first = operation->origin};
	if (is_earlier(&operation->origin, &row->first))
		row->first = operation->origin;
	row->uncertainty += (uint64_t)uncertainty;
	widen(&row->during, flight);
	latencies_add(&row->latencies, flight.end - flight.start);
}

static void on_over(void *self, unsigned thread, const struct operation *operation, void *kept,
		    int64_t ready, int64_t time)
{
	struct traffic *traffic = self;
	const struct memo *memo = kept;
	struct phase *phase = &memo->series->phase;

	latencies_add(&phase->row->latencies, time - operation->origin.time);
	note_progress(&traffic->parties[operation->origin.process->index], memo, operation, time);
	if (phase->serial == memo->phase) {
		phase->open -= phase->open != 0;
		extend_phase(phase, time);
	}
	for (size_t i = 0; i < countof(memo->paths); i++) {
		struct path_row *path = memo->paths[i];

		if (path) {
			path->timed++;
			path->latency += (double)MAX(time - operation->origin.time, 0);
			path->during.end = MAX(path->during.end, time);
		}
	}
	if (operation->target)
		note_target(&traffic->target_rows[thread], memo->series, operation,
			    (struct period){MAX(ready, operation->origin.time), time},
			    traffic->model->uncertainty);
}

void traffic_follow(struct traffic *traffic, struct model *model)
{
	static const struct observer observer = {.finished = traffic_merge};

	traffic->model = model;
	traffic->party_count = model_size(model);
	traffic->parties = allocate(model_size(model), sizeof(*traffic->parties));
	model_attach_meter(model, (struct meter){on_posted, on_over, on_addressed,
						 sizeof(struct memo), traffic});
	model_subscribe(model, &observer, traffic);
}
