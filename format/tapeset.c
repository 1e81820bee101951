#include "format/tapeset.h"

#include "base/time.h"
#include "format/gather.h"
#include "format/hash.h"
#include "format/search.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>

enum { MAX_PROCESSES = 16384, MAX_THREADS = 131072 };

static uint64_t hash_of(const char *text)
{
	return hash_bytes(text, strlen(text));
}

static uint64_t clock_key(const struct tape *tape)
{
	return hash_pair(hash_pair(hash_of(tape->boot), hash_of(tape->clock)),
			 tape->boot[0] ? 0 : hash_of(tape->host));
}

struct clock {
	struct tape *first;
	struct clock_sample last;
};

/* The samples furthest apart on one clock give its rate; start-up measures it only roughly. */
static double measure_period(const struct clock *clock)
{
	struct clock_sample first = clock->first->first_sample;
	double ticks = (double)clock->last.ticks - (double)first.ticks;
	double nanoseconds = (double)clock->last.nanoseconds - (double)first.nanoseconds;

	return first.nanoseconds && ticks > 0 && nanoseconds > (double)MILLISECOND
		       ? nanoseconds / ticks
		       : clock->first->timebase.period;
}

static int by_start(const void *a, const void *b)
{
	const struct tape *first = *(struct tape *const *)a, *second = *(struct tape *const *)b;
	int order = ORDER(first->process->wall_time, second->process->wall_time);

	return order ? order : ORDER(first->process->identity, second->process->identity);
}

static int by_rank(const void *a, const void *b)
{
	const struct tape *first = *(struct tape *const *)a, *second = *(struct tape *const *)b;
	int order = ORDER(first->process->rank, second->process->rank);

	return order ? order : by_start(a, b);
}

/* Tapes on one clock get one timebase. Wall time places the clocks until messages do better. */
static void align_clocks(struct tapeset *set)
{
	struct map clocks = {0};

	vector_sort(&set->tapes, by_start);
	vector_each(tape, &set->tapes) {
		struct clock *clock = map_obtain(&clocks, clock_key(*tape), sizeof(*clock));

		if (!clock->first || (*tape)->last_sample.ticks > clock->last.ticks)
			clock->last = (*tape)->last_sample;
		clock->first = clock->first ? clock->first : *tape;
	}
	vector_each(tape, &set->tapes) {
		const struct clock *clock = map_get(&clocks, clock_key(*tape));
		uint64_t later =
			(*tape)->process->wall_time - set->tapes.items[0]->process->wall_time;

		if (clock->first == *tape) {
			(*tape)->timebase.period = measure_period(clock);
			(*tape)->timebase.origin = (int64_t)MIN(later, UINT64_C(1) << 60);
		}
		(*tape)->timebase = clock->first->timebase;
	}
	map_free(&clocks, free);
}

void tapeset_number_clocks(struct tapeset *set)
{
	struct map firsts = {0};

	vector_each(tape, &set->tapes) {
		const struct tape *first = map_get(&firsts, clock_key(*tape));

		(*tape)->clock_number = first ? first->clock_number : firsts.count;
		if (!first)
			map_put(&firsts, clock_key(*tape), *tape);
	}
	set->clock_count = firsts.count;
	map_free(&firsts, NULL);
}

void tapeset_arrange(struct tapeset *set)
{
	align_clocks(set);
	vector_sort(&set->tapes, by_rank);
	tapeset_number_clocks(set);
}

static void add_size(void *sum, const char *path, uint64_t size, const char *failure)
{
	(void)path;
	(void)failure;
	*(uint64_t *)sum += size;
}

uint64_t tapeset_size(char *const *paths, size_t count)
{
	uint64_t size = 0;
	struct stat status;

	for (size_t i = 0; i < count; i++) {
		if (!stat(paths[i], &status) && !S_ISDIR(status.st_mode))
			size += (uint64_t)status.st_size;
		else
			search_folder(paths[i], SEARCH_DEPTH, add_size, &size);
	}
	return size;
}

size_t tapeset_unread(const struct tapeset *set)
{
	size_t count = set->rejected.count;

	vector_each(tape, &set->tapes)
		count += (*tape)->damaged_chunks || (*tape)->ends_inside_chunk;
	return count;
}

static bool has_tapes(const struct tapeset *set, const char *path, struct phrase *error)
{
	*error = set->rejected.count ? (struct phrase){{0}} : phrase("%s: no tapes there", path);
	vector_each(reason, &set->rejected)
		phrase_add(error, "%s%s", error->text[0] ? "; " : "", *reason);
	return set->tapes.count;
}

static bool is_within_limits(const struct tapeset *set, struct phrase *error)
{
	size_t threads = 0;

	vector_each(tape, &set->tapes)
		threads += (*tape)->threads.count;
	*error = phrase("these tapes have %zu processes and %zu threads; at most %d and %d can be "
			"read together",
			set->tapes.count, threads, MAX_PROCESSES, MAX_THREADS);
	return set->tapes.count <= MAX_PROCESSES && threads <= MAX_THREADS;
}

bool tapeset_open(struct tapeset *set, char *const *paths, size_t count, struct phrase *error)
{
	*set = (struct tapeset){0};
	if (!gather_tapes(set, paths, count, error) || !has_tapes(set, paths[0], error) ||
	    !is_within_limits(set, error)) {
		tapeset_close(set);
		return false;
	}
	tapeset_arrange(set);
	return true;
}

void tapeset_close(struct tapeset *set)
{
	vector_each(tape, &set->tapes)
		tape_close(*tape);
	vector_each(reason, &set->rejected)
		free(*reason);
	vector_each(folder, &set->left_out)
		free(*folder);
	vector_free(&set->left_out);
	vector_free(&set->tapes);
	vector_free(&set->rejected);
}

struct phrase tapeset_label(const struct tapeset *set, size_t index)
{
	uint64_t rank = set->tapes.items[index]->process->rank;
	bool shared = (index > 0 && set->tapes.items[index - 1]->process->rank == rank) ||
		      (index + 1 < set->tapes.count &&
		       set->tapes.items[index + 1]->process->rank == rank);

	if (rank == RANK_UNKNOWN)
		return phrase("process %zu", index);
	if (shared || (rank != index && !tape_setting(set->tapes.items[index], SETTING_KINDS)))
		return phrase("process %zu (rank %" PRIu64 ")", index, rank);
	return phrase("rank %" PRIu64, rank);
}
