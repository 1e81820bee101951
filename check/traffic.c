#include "check/traffic.h"

#include <sys/param.h>

enum {
	/* So many other transmits, such as those of a barrier, do not end a phase. */
	MAX_BETWEEN = 8,
	MAX_PHASES = 65536,
	MAX_ROWS = 256 * 1024,
	FIRST_BIN_WIDTH = 50 * MICROSECOND,
};

enum row_kind { ROW_SIZE, ROW_PEER, ROW_DEVICE, ROW_TARGET };

struct party {
	uint64_t transmits, moved;
};

/* What is kept with each transmit. */
struct memo {
	struct phase *series;
	uint64_t phase; /* its serial, for the series moves on to the next */
	struct path_row *paths[2];
};

const char *action_name(enum action action)
{
	return action == ACTION_SEND	? "send"
	       : action == ACTION_WRITE ? "write"
	       : action == ACTION_READ	? "read"
					: "atomic";
}

/* Four classes to each doubling. */
static unsigned class_of(uint64_t value)
{
	unsigned top = value < 8 ? 2 : 63 - (unsigned)__builtin_clzll(value);

	return (top - 2) * 4 + (unsigned)(value >> (top - 2));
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

static uint64_t size_key(const struct operation *operation)
{
	return (uint64_t)operation->action << 8 | class_of(operation->len);
}

/* NULL when there are too many rows to keep another. */
static void *row_for(struct traffic *traffic, enum row_kind kind, uint64_t key, size_t size)
{
	key = key << 2 | kind;
	return traffic->rows.count < MAX_ROWS || kind == ROW_SIZE
		       ? map_obtain(&traffic->rows, key, size)
		       : map_get(&traffic->rows, key);
}

static struct size_row *size_row_of(struct traffic *traffic, const struct operation *operation)
{
	struct size_row *row = row_for(traffic, ROW_SIZE, size_key(operation), sizeof(*row));

	if (!row->operations) {
		*row = (struct size_row){.action = operation->action, .least = operation->len};
		vector_push(&traffic->sizes, row);
	}
	return row;
}

static struct path_row *path_row_of(struct traffic *traffic, const struct operation *operation,
				    enum row_kind kind)
{
	const struct process *from = operation->origin.process;
	const char *device = operation->endpoint->grant.device_name;

	if (kind == ROW_PEER && !operation->target)
		return NULL;

	size_t to = kind == ROW_PEER ? operation->target->opened.process->index : 0;
	uint64_t key = kind == ROW_PEER ? hash_pair(from->index, to)
					: hash_pair(from->host, (uintptr_t)device);
	struct path_row *row = row_for(traffic, kind, key + operation->action, sizeof(*row));

	if (row && !row->action) {
		*row = (struct path_row){
			operation->action, from->index, to,
			.during = {operation->origin.time, operation->origin.time}};
		row->device = kind == ROW_DEVICE
				      ? format("%s on %s", device ? device : "?", from->tape->host)
				      : NULL;
		vector_push(kind == ROW_PEER ? &traffic->peers : &traffic->devices, row);
	}
	return row;
}

static void close_phase(struct traffic *traffic, struct phase *phase)
{
	bool dominates = (double)phase->bytes >= 0.4 * (double)(phase->moved - phase->moved_before);

	if (phase->progress && phase->bytes && dominates && traffic->phases.count < MAX_PHASES)
		vector_push(&traffic->phases, *phase);
	else
		free(phase->progress);
	phase->progress = NULL;
}

static void extend_phase(struct phase *phase, int64_t time)
{
	struct spell gap = {phase->end, time};

	if (time <= phase->end)
		return;
	phase->row->busy += time - phase->end;
	phase->end = time;
	for (struct spell *kept = phase->gaps;
	     gap.end - gap.start >= MILLISECOND / 2 && kept < phase->gaps + KEPT_GAPS; kept++) {
		if (gap.end - gap.start > kept->end - kept->start) {
			struct spell shorter = *kept;

			*kept = gap;
			gap = shorter;
		}
	}
}

static uint64_t phase_key(const struct operation *operation)
{
	return operation->origin.process->index << 16 | size_key(operation);
}

static struct phase *join_phase(struct traffic *traffic, const struct operation *operation)
{
	struct party *party = &traffic->parties[operation->origin.process->index];
	struct phase *phase =
		map_obtain(&traffic->open_phases, phase_key(operation), sizeof(*phase));

	if (!phase->row || party->transmits - phase->last_transmit > MAX_BETWEEN) {
		close_phase(traffic, phase);
		*phase = (struct phase){phase->row ? phase->row : size_row_of(traffic, operation),
					operation->origin,
					operation->endpoint,
					operation->target,
					++traffic->last_serial,
					.end = operation->origin.time,
					.moved_before = party->moved};
	}
	party->moved += operation->len;
	phase->last_transmit = ++party->transmits;
	phase->moved = party->moved;
	phase->bytes += operation->len;
	if (++phase->operations == MIN_PHASE_OPERATIONS)
		phase->progress = NEW(struct timeline);
	extend_phase(phase, operation->origin.time);
	return phase;
}

static void note_progress(struct traffic *traffic, const struct memo *memo,
			  const struct operation *operation, int64_t time)
{
	timeline_add(&traffic->bytes, time, operation->len);
	if (memo->series->progress && memo->series->serial == memo->phase)
		timeline_add(memo->series->progress, time, 1);
}

static void on_addressed(void *self, const struct process *target, uint64_t len)
{
	((struct traffic *)self)->parties[target->index].moved += len;
}

static void on_posted(void *self, const struct model *model, const struct operation *operation,
		      void *kept)
{
	struct traffic *traffic = self;
	struct memo *memo = kept;
	int64_t now = operation->origin.time;
	struct phase *phase = memo->series = join_phase(traffic, operation);
	struct size_row *row = phase->row;

	memo->phase = phase->serial;
	if (!traffic->bytes.width)
		timeline_add(&traffic->bytes, model->traffic.start, 0);
	row->operations++;
	row->bytes += operation->len;
	row->least = MIN(row->least, operation->len);
	row->most = MAX(row->most, operation->len);
	for (enum row_kind kind = ROW_PEER; kind <= ROW_DEVICE; kind++) {
		bool is_usual = operation->endpoint == phase->endpoint &&
				operation->target == phase->target;
		struct path_row **known = &phase->paths[kind - ROW_PEER];
		struct path_row *path =
			is_usual && *known ? *known : path_row_of(traffic, operation, kind);

		*known = is_usual ? path : *known;
		memo->paths[kind - ROW_PEER] = path;
		if (path) {
			path->operations++;
			path->bytes += operation->len;
			path->during = (struct spell){MIN(path->during.start, now), MAX(path->during.end, now)};
		}
	}
	if (is_over_on_arrival(operation) || operation->signalled)
		phase->open++;
	else
		note_progress(traffic, memo, operation, now);
	phase->depth = MAX(phase->depth, phase->open);
}

static void note_target(struct traffic *traffic, struct phase *phase,
			const struct operation *operation, struct spell flight)
{
	const struct process *target = operation->target->opened.process;
	bool near = target->host == operation->origin.process->host;
	bool is_usual = operation->target == phase->target;
	struct target_row *row =
		is_usual && phase->target_row
			? phase->target_row
			: row_for(traffic, ROW_TARGET,
				  (target->index << 16 | size_key(operation)) << 1 | near,
				  sizeof(*row));

	phase->target_row = is_usual ? row : phase->target_row;

	if (!row || target == operation->origin.process)
		return;
	if (!row->size) {
		*row = (struct target_row){phase->row, target->index, near, flight,
					   .first = operation->origin};
		vector_push(&traffic->targets, row);
	}
	if (operation->origin.time < row->first.time)
		row->first = operation->origin;
	row->during = (struct spell){MIN(row->during.start, flight.start), MAX(row->during.end, flight.end)};
	latencies_add(&row->latencies, flight.end - flight.start);
}

static void on_over(void *self, const struct operation *operation, void *kept, int64_t ready,
		    int64_t time)
{
	struct traffic *traffic = self;
	const struct memo *memo = kept;
	struct phase *phase = memo->series;

	latencies_add(&phase->row->latencies, time - operation->origin.time);
	note_progress(traffic, memo, operation, time);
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
		note_target(traffic, phase, operation,
			    (struct spell){MAX(ready, operation->origin.time), time});
}

static int by_size(const void *a, const void *b)
{
	const struct size_row *first = *(struct size_row *const *)a,
			      *second = *(struct size_row *const *)b;

	return first->action != second->action ? ORDER(first->action, second->action)
					       : ORDER(first->least, second->least);
}

static int by_bytes(const void *a, const void *b)
{
	const struct path_row *first = *(struct path_row *const *)a,
			      *second = *(struct path_row *const *)b;

	if (first->bytes != second->bytes)
		return ORDER(second->bytes, first->bytes);
	return first->during.start != second->during.start ? ORDER(first->during.start, second->during.start) : ORDER(first->from, second->from);
}

static int by_first(const void *a, const void *b)
{
	const struct target_row *first = *(struct target_row *const *)a,
				*second = *(struct target_row *const *)b;

	return first->first.time != second->first.time ? ORDER(first->first.time, second->first.time) : ORDER(first->first.process, second->first.process);
}

/* Each process's phases of one kind stand together, in order of time. */
static int by_series(const void *a, const void *b)
{
	const struct phase *first = a, *second = b;

	if (first->first.process != second->first.process)
		return ORDER(first->first.process->index, second->first.process->index);
	return first->row->action != second->row->action
		       ? ORDER(first->row->action, second->row->action)
		       : ORDER(first->serial, second->serial);
}

static void on_finished(void *self, const struct model *model)
{
	struct traffic *traffic = self;

	(void)model;
	map_each(slot, &traffic->open_phases)
		close_phase(traffic, slot->value);
	vector_sort(&traffic->sizes, by_size);
	vector_sort(&traffic->peers, by_bytes);
	vector_sort(&traffic->devices, by_bytes);
	vector_sort(&traffic->targets, by_first);
	vector_sort(&traffic->phases, by_series);
}

void traffic_follow(struct traffic *traffic, struct model *model)
{
	static const struct observer observer = {.finished = on_finished};

	traffic->parties = allocate(model_size(model), sizeof(*traffic->parties));
	model_attach_meter(model, (struct meter){on_posted, on_over, on_addressed,
						 sizeof(struct memo), traffic});
	model_subscribe(model, &observer, traffic);
}

const struct size_row *traffic_find_size(const struct traffic *traffic, const struct size_row *like)
{
	return map_get(&traffic->rows,
		       ((uint64_t)like->action << 8 | class_of(like->least)) << 2 | ROW_SIZE);
}

void traffic_free(struct traffic *traffic)
{
	vector_each(phase, &traffic->phases)
		free(phase->progress);
	vector_each(row, &traffic->devices)
		free((*row)->device);
	vector_free(&traffic->sizes);
	vector_free(&traffic->peers);
	vector_free(&traffic->devices);
	vector_free(&traffic->phases);
	vector_free(&traffic->targets);
	map_free(&traffic->rows, free);
	map_free(&traffic->open_phases, free);
	free(traffic->parties);
}
