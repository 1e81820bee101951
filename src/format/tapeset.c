#include "format/tapeset.h"

#include "base/time.h"
#include "format/archive.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <sys/param.h>
#include <sys/stat.h>

enum { MAX_PROCESSES = 16384, MAX_THREADS = 131072 };
/* The records in an archive may be this much, and so many times its own size. */
enum { LEAST_EXPANSION_MIB = 128, EXPANSION_PER_BYTE = 200 };

struct gathering {
	struct tapeset *set;
	struct map by_identity;
	VECTOR(char *) rings;
	VECTOR(struct mapping) packed_rings;
	struct map searched; /* folders, by inode */
	uint64_t room;	     /* for the records of the archive at hand */
	struct phrase refusal;
};

/* The same tape can be given twice, or copied while it still grew. */
static void add_tape(struct gathering *gathering, struct tape *tape)
{
	struct tape *twin = map_get(&gathering->by_identity, tape->process->identity);

	if (twin && twin->file.size >= tape->file.size) {
		tape_close(tape);
		return;
	}
	if (twin)
		tape_close(twin);
	map_put(&gathering->by_identity, tape->process->identity, tape);
}

static void add_or_reject(struct gathering *gathering, struct tape *tape,
			  const struct phrase *error)
{
	if (tape)
		add_tape(gathering, tape);
	else
		vector_push(&gathering->set->rejected, format("%s", error->text));
}

static void take_packed_tape(struct gathering *gathering, const char *name, struct mapping bytes)
{
	uint64_t size = tape_unpacked_size(bytes);
	struct phrase error;

	if (size <= gathering->room) {
		gathering->room -= size;
		add_or_reject(gathering, tape_adopt(name, bytes, &error), &error);
		return;
	}
	gathering->refusal =
		phrase("%s: the records expand to over %d MiB and %d times the archive's size; if "
		       "you trust it, unpack it and give the folder",
		       name, LEAST_EXPANSION_MIB, EXPANSION_PER_BYTE);
	free((void *)bytes.data);
}

static void take_member(void *self, const char *name, struct mapping bytes)
{
	struct gathering *gathering = self;

	if ((tape_recognize(bytes) && !file_has_suffix(name, SUCCESSOR_SUFFIX)) ||
	    (file_has_suffix(name, TAPE_SUFFIX) && *basename((char *)name) != '.'))
		take_packed_tape(gathering, name, bytes);
	else if (bytes.size == sizeof(struct ring))
		vector_push(&gathering->packed_rings, bytes);
	else
		free((void *)bytes.data);
}

static void open_file(struct gathering *gathering, const char *path)
{
	struct mapping file = {0};
	struct phrase error;
	enum unpacking outcome = NO_ARCHIVE;

	if (file_map(path, &file) && !tape_recognize(file)) {
		gathering->room =
			((uint64_t)LEAST_EXPANSION_MIB << 20) + EXPANSION_PER_BYTE * file.size;
		outcome = archive_unpack(path, file, take_member, gathering, &error);
	}
	file_unmap(&file);
	if (outcome != UNPACKED)
		add_or_reject(gathering, outcome == NO_ARCHIVE ? tape_open(path, &error) : NULL,
			      &error);
}

static bool is_renamed_tape(const char *path)
{
	struct mapping file;

	if (!file_map(path, &file))
		return false;

	bool recognized = tape_recognize(file);

	file_unmap(&file);
	return recognized;
}

/* What tar leaves of a bundle. */
#define UNPACKED_BUNDLE "fabtape-bundle"

static bool search_folder(struct gathering *gathering, const char *folder, bool for_tapes)
{
	struct dirent **entries;
	int count = scandir(folder, &entries, NULL, alphasort);

	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;
		char *path = format("%s/%s", folder, name);

		if (file_has_suffix(name, ".ring"))
			vector_push(&gathering->rings, format("%s", path));
		else if (for_tapes && !strcmp(name, UNPACKED_BUNDLE) && !strstr(folder, name))
			search_folder(gathering, path, true);
		else if (for_tapes &&
			 ((name[0] != '.' && file_has_suffix(name, ".tape")) ||
			  (!file_has_suffix(name, SUCCESSOR_SUFFIX) && is_renamed_tape(path))))
			open_file(gathering, path);
		free(path);
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
	return count >= 0;
}

static void search_beside(struct gathering *gathering, const char *path)
{
	char *copy = format("%s", path);
	const char *folder = dirname(copy);
	struct stat status;

	if (!stat(folder, &status) && !map_get(&gathering->searched, status.st_ino)) {
		map_put(&gathering->searched, status.st_ino, gathering);
		search_folder(gathering, folder, false);
	}
	free(copy);
}

static void gather(struct gathering *gathering, const char *path)
{
	struct stat status;

	if (stat(path, &status) || !S_ISDIR(status.st_mode)) {
		if (!file_has_suffix(path, ".ring"))
			open_file(gathering, path);
		search_beside(gathering, path);
	} else if (!search_folder(gathering, path, true)) {
		vector_push(&gathering->set->rejected, format("%s: %s", path, strerror(errno)));
	}
}

static void attach_ring(struct gathering *gathering, const char *path)
{
	struct mapping file;

	if (!file_map(path, &file))
		return;
	if (file.size == sizeof(struct ring)) {
		struct tape *tape = map_get(&gathering->by_identity,
					    ((const struct ring *)file.data)->identity);

		if (tape)
			tape_add_ring(tape, path);
	}
	file_unmap(&file);
}

bool tapes_share_clock(const struct tape *first, const struct tape *second)
{
	return !strcmp(first->boot, second->boot) && !strcmp(first->clock, second->clock) &&
	       (first->boot[0] || !strcmp(first->host, second->host));
}

/* The samples furthest apart on one clock give its rate; start-up measures it only roughly. */
static double measure_period(const struct tapeset *set, const struct tape *founder)
{
	struct clock_sample first = founder->first_sample, last = founder->last_sample;

	vector_each(tape, &set->tapes)
		if (tapes_share_clock(*tape, founder) && (*tape)->last_sample.ticks > last.ticks)
			last = (*tape)->last_sample;

	double ticks = (double)last.ticks - (double)first.ticks;
	double nanoseconds = (double)last.nanoseconds - (double)first.nanoseconds;

	return first.nanoseconds && ticks > 0 && nanoseconds > (double)MILLISECOND
		       ? nanoseconds / ticks
		       : founder->timebase.period;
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
	vector_sort(&set->tapes, by_start);
	vector_each(tape, &set->tapes) {
		struct tape **founder = set->tapes.items;

		while (!tapes_share_clock(*founder, *tape))
			founder++;
		if (founder != tape) {
			(*tape)->timebase = (*founder)->timebase;
			continue;
		}

		uint64_t later =
			(*tape)->process->wall_time - set->tapes.items[0]->process->wall_time;

		(*tape)->timebase.period = measure_period(set, *tape);
		(*tape)->timebase.origin = (int64_t)MIN(later, UINT64_C(1) << 60);
	}
}

void tapeset_arrange(struct tapeset *set)
{
	align_clocks(set);
	vector_sort(&set->tapes, by_rank);
}

uint64_t tapeset_size(char *const *paths, size_t count)
{
	uint64_t size = 0;

	for (size_t i = 0; i < count; i++)
		size += file_size_within(paths[i]);
	return size;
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
	struct gathering gathering = {.set = set};

	*set = (struct tapeset){0};
	for (size_t i = 0; i < count; i++)
		gather(&gathering, paths[i]);
	vector_each(ring, &gathering.rings) {
		attach_ring(&gathering, *ring);
		free(*ring);
	}
	vector_each(ring, &gathering.packed_rings) {
		struct tape *tape = map_get(&gathering.by_identity,
					    ((const struct ring *)ring->data)->identity);

		if (tape)
			tape_add_dead_ring(tape, *ring);
		free((void *)ring->data);
	}
	vector_free(&gathering.packed_rings);
	map_each(slot, &gathering.by_identity)
		vector_push(&set->tapes, slot->value);
	vector_free(&gathering.rings);
	map_free(&gathering.by_identity, NULL);
	map_free(&gathering.searched, NULL);

	if (gathering.refusal.text[0])
		*error = gathering.refusal;
	else if (!set->tapes.count)
		*error = set->rejected.count ? phrase("%s", set->rejected.items[0])
					     : phrase("%s: no tapes there", paths[0]);
	if (gathering.refusal.text[0] || !set->tapes.count || !is_within_limits(set, error)) {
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
