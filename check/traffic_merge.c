/* Adds up what the processes have counted. */
#include "check/traffic_party.h"
#include "format/hash.h"

static void latencies_merge(struct latencies *sum, const struct latencies *more)
{
	sum->count += more->count;
	for (unsigned bin = 0; bin < LATENCY_BINS; bin++)
		sum->bins[bin] += more->bins[bin];
}

static struct size_row *size_like(const struct traffic *traffic, const struct size_row *like)
{
	return map_get(&traffic->size_rows, size_key(like->action, like->least));
}

static void merge_size(struct traffic *traffic, const struct size_row *more)
{
	struct size_row *row = size_like(traffic, more);

	if (!row) {
		vector_push(&traffic->sizes, row = duplicate(more, sizeof(*more)));
		map_put(&traffic->size_rows, size_key(more->action, more->least), row);
		return;
	}
	row->least = MIN(row->least, more->least);
	row->most = MAX(row->most, more->most);
	row->operations += more->operations;
	row->bytes += more->bytes;
	row->busy += more->busy;
	latencies_merge(&row->latencies, &more->latencies);
}

static void merge_device(struct traffic *traffic, struct map *known, struct path_row *more)
{
	uint64_t key = hash_bytes(more->device, strlen(more->device)) + more->action;
	struct path_row *row = map_get(known, key);

	if (!row) {
		vector_push(&traffic->devices, more);
		map_put(known, key, more);
		return;
	}
	row->operations += more->operations;
	row->bytes += more->bytes;
	row->timed += more->timed;
	row->latency += more->latency;
	widen(&row->during, more->during);
	free(more->device);
	free(more);
}

static void merge_party(struct traffic *traffic, struct party *party, struct map *devices)
{
	map_each(slot, &party->series) {
		close_phase(traffic, party, slot->value);
		merge_size(traffic, &((struct series *)slot->value)->sums);
	}
	traffic->dropped_phases |= party->dropped_phases;
	vector_each(phase, &party->closed) {
		phase->row = size_like(traffic, phase->row);
		vector_push(&traffic->phases, *phase);
	}
	map_each(slot, &party->paths[PATH_PEER])
		vector_push(&traffic->peers, slot->value);
	map_each(slot, &party->paths[PATH_DEVICE])
		merge_device(traffic, devices, slot->value);
	for (unsigned bin = 0; bin < party->bytes.used; bin++)
		timeline_add(&traffic->bytes, party->bytes.start + bin * party->bytes.width,
			     party->bytes.bins[bin]);
}

static void merge_targets(struct traffic *traffic)
{
	struct map known = {0};

	for (size_t thread = 0; thread < countof(traffic->target_rows); thread++) {
		map_each(slot, &traffic->target_rows[thread]) {
			struct target_row *row = map_get(&known, slot->key), *more = slot->value;

			if (!row) {
				more->size = size_like(traffic, more->size);
				vector_push(&traffic->targets, more);
				map_put(&known, slot->key, more);
				continue;
			}
			row->first =
				is_earlier(&more->first, &row->first) ? more->first : row->first;
			row->uncertainty += more->uncertainty;
			widen(&row->during, more->during);
			latencies_merge(&row->latencies, &more->latencies);
		}
	}
	map_free(&known, NULL);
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
	return first->during.start != second->during.start
		       ? ORDER(first->during.start, second->during.start)
		       : ORDER(first->from, second->from);
}

static int by_first(const void *a, const void *b)
{
	const struct target_row *first = *(struct target_row *const *)a,
				*second = *(struct target_row *const *)b;

	return is_earlier(&second->first, &first->first) -
	       is_earlier(&first->first, &second->first);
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

void traffic_merge(void *self, const struct model *model)
{
	struct traffic *traffic = self;
	struct map devices = {0};

	for (size_t i = 0; i < model_size(model); i++)
		merge_party(traffic, &traffic->parties[i], &devices);
	map_free(&devices, NULL);
	merge_targets(traffic);
	vector_sort(&traffic->sizes, by_size);
	vector_sort(&traffic->targets, by_first);
	vector_sort(&traffic->phases, by_series);
}

void paths_sort(struct path_row **rows, size_t count)
{
	if (count)
		qsort(rows, count, sizeof(struct path_row *), by_bytes);
}

const struct size_row *traffic_find_size(const struct traffic *traffic, const struct size_row *like)
{
	return size_like(traffic, like);
}

void traffic_free(struct traffic *traffic)
{
	for (struct party *party = traffic->parties;
	     party < traffic->parties + traffic->party_count; party++) {
		map_free(&party->series, free);
		map_free(&party->paths[PATH_PEER], free);
		map_free(&party->paths[PATH_DEVICE], NULL);
		vector_free(&party->closed);
	}
	for (size_t thread = 0; thread < countof(traffic->target_rows); thread++)
		map_free(&traffic->target_rows[thread], free);
	vector_each(phase, &traffic->phases)
		free(phase->progress);
	vector_each(row, &traffic->devices) {
		free((*row)->device);
		free(*row);
	}
	vector_free(&traffic->sizes);
	vector_free(&traffic->peers);
	vector_free(&traffic->devices);
	vector_free(&traffic->phases);
	vector_free(&traffic->targets);
	map_free(&traffic->size_rows, free);
	free(traffic->parties);
}
