#include "format/gather.h"

#include "base/team.h"
#include "base/time.h"
#include "format/archive.h"
#include "format/content.h"
#include "format/found_tapes.h"
#include "format/search.h"

#include <errno.h>
#include <sys/stat.h>

/* The records in an archive may be this much, and so many times its own size. */
enum { LEAST_EXPANSION_MIB = 128, EXPANSION_PER_BYTE = 200 };

/* Fewer are not worth more threads. */
enum { MANY_FILES = 64 };

enum { FRESH_SECONDS = 2, SETTLING_NAPS = 10 };
#define SETTLING_NAP (30 * MILLISECOND)

struct ring_file {
	char *path;
	bool given; /* and not just beside a tape that was */
};

struct gathering {
	struct tapeset *set;
	struct found_tapes found; /* of the argument at hand */
	struct map by_identity;
	VECTOR(struct ring_file) rings;
	VECTOR(struct mapping) packed_rings;
	struct map searched; /* folders, for the rings beside a file */
	uint64_t room;	     /* for the records of the archive at hand */
	struct phrase refusal;
};

static void add_or_reject(struct gathering *gathering, const char *path, struct tape *tape,
			  const struct phrase *error)
{
	if (tape)
		found_tapes_add(&gathering->found, tape);
	else
		found_tapes_reject(&gathering->found, path, error->text);
}

static void take_packed_tape(struct gathering *gathering, const char *name, struct mapping bytes,
			     const struct phrase *damage)
{
	uint64_t size = tape_unpacked_size(bytes);
	struct phrase error;

	if (size > gathering->room) {
		gathering->refusal = phrase(
			"%s: the records expand to over %d MiB and %d times the archive's size; if "
			"you trust it, unpack it and give the folder",
			name, LEAST_EXPANSION_MIB, EXPANSION_PER_BYTE);
		free((void *)bytes.data);
		return;
	}
	gathering->room -= size;

	struct tape *tape = tape_adopt(name, bytes, &error);

	if (tape && damage)
		tape->damaged_chunks++;
	add_or_reject(gathering, name, tape, damage ? damage : &error);
}

static void take_member(void *self, const char *name, struct mapping bytes,
			const struct phrase *damage)
{
	struct gathering *gathering = self;
	enum file_content content = content_of(name, bytes);

	if (content == CONTENT_TAPE) {
		take_packed_tape(gathering, name, bytes, damage);
	} else if (content == CONTENT_RING && !damage && bytes.size == sizeof(struct ring)) {
		vector_push(&gathering->packed_rings, bytes);
	} else {
		if (damage && content == CONTENT_RING)
			found_tapes_reject(&gathering->found, name, damage->text);
		free((void *)bytes.data);
	}
}

/* Whether it was compressed, or an archive. */
static bool unpack_file(struct gathering *gathering, const char *path)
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
	if (outcome == UNPACKING_FAILED)
		found_tapes_reject(&gathering->found, path, error.text);
	if (outcome == UNPACKING_REFUSED)
		gathering->refusal = error;
	return outcome != NO_ARCHIVE;
}

static void open_file(struct gathering *gathering, const char *path)
{
	struct phrase error;

	if (!gathering->refusal.text[0] && !unpack_file(gathering, path))
		add_or_reject(gathering, path, tape_open(path, &error), &error);
}

struct found_file {
	char *path, *failure;
	struct tape *tape; /* if it is a plain one */
};

struct listing {
	VECTOR(struct found_file) files;
};

static void list_file(void *self, const char *path, uint64_t size, const char *failure)
{
	(void)size;
	vector_push(&((struct listing *)self)->files,
		    (struct found_file){format("%s", path),
					failure ? format("%s: %s", path, failure) : NULL, NULL});
}

static void open_if_plain(void *self, size_t turn, unsigned member)
{
	struct found_file *file = &((struct listing *)self)->files.items[turn];
	struct phrase error;

	(void)member;
	if (!file->failure && file_has_suffix(file->path, TAPE_SUFFIX))
		file->tape = tape_open(file->path, &error);
}

static void take_file(struct gathering *gathering, const struct found_file *file)
{
	enum file_content content = file->tape ? CONTENT_TAPE : content_of_file(file->path);

	if (file->tape)
		found_tapes_add(&gathering->found, file->tape);
	else if (file->failure)
		found_tapes_reject(&gathering->found, file->path, file->failure);
	else if (content == CONTENT_TAPE || content == CONTENT_ARCHIVE)
		open_file(gathering, file->path);
	else if (content == CONTENT_RING)
		vector_push(&gathering->rings, (struct ring_file){format("%s", file->path), true});
}

static void gather_folder(struct gathering *gathering, const char *path)
{
	struct listing listing = {0};
	struct team team;

	search_folder(path, SEARCH_DEPTH, list_file, &listing);
	team_start(&team, listing.files.count < MANY_FILES ? 1 : 0);
	team_run(&team, listing.files.count, open_if_plain, &listing);
	team_end(&team);
	vector_each(file, &listing.files) {
		take_file(gathering, file);
		free(file->path);
		free(file->failure);
	}
	vector_free(&listing.files);
}

static bool is_named_ring(const char *path)
{
	return content_of(path, (struct mapping){0}) == CONTENT_RING;
}

static void find_beside(void *self, const char *path, uint64_t size, const char *failure)
{
	struct gathering *gathering = self;

	if (size && !failure && is_named_ring(path))
		vector_push(&gathering->rings, (struct ring_file){format("%s", path), false});
}

static void search_beside(struct gathering *gathering, const char *path)
{
	char *folder = format("%.*s.", (int)(basename(path) - path), path);
	struct stat status;

	if (!stat(folder, &status) &&
	    !map_get(&gathering->searched, hash_pair(status.st_dev, status.st_ino))) {
		map_put(&gathering->searched, hash_pair(status.st_dev, status.st_ino), gathering);
		search_folder(folder, 0, find_beside, gathering);
	}
	free(folder);
}

static void gather(struct gathering *gathering, const char *path)
{
	struct stat status;

	if (!stat(path, &status) && S_ISDIR(status.st_mode)) {
		gather_folder(gathering, path);
	} else {
		if (is_named_ring(path))
			vector_push(&gathering->rings,
				    (struct ring_file){format("%s", path), true});
		else
			open_file(gathering, path);
		search_beside(gathering, path);
	}
	found_tapes_keep_run(&gathering->found, gathering->set);
}

/* The same tape can be given twice, copied while it still grew, or be in a bundle too. */
static bool is_better(const struct tape *tape, const struct tape *twin)
{
	if (tape_is_excerpt(tape) != tape_is_excerpt(twin))
		return tape_is_excerpt(twin);
	if (tape->file.size != twin->file.size)
		return tape->file.size > twin->file.size;
	return tape->damaged_chunks < twin->damaged_chunks;
}

static void drop_twins(struct gathering *gathering)
{
	struct tapeset *set = gathering->set;

	vector_each(tape, &set->tapes) {
		uint64_t identity = (*tape)->process->identity;
		struct tape *twin = map_get(&gathering->by_identity, identity);
		struct tape *kept = !twin || is_better(*tape, twin) ? *tape : twin;

		map_put(&gathering->by_identity, identity, kept);
		if (twin)
			tape_close(kept == twin ? *tape : twin);
	}
	set->tapes.count = 0;
	map_each(slot, &gathering->by_identity)
		vector_push(&set->tapes, slot->value);
}

/* An excerpt has what it needs of the rings already. */
static struct tape *tape_of_ring(const struct gathering *gathering, struct mapping ring)
{
	struct tape *tape =
		map_get(&gathering->by_identity, ((const struct ring *)ring.data)->identity);

	return tape && !tape_is_excerpt(tape) ? tape : NULL;
}

static void attach_packed_rings(struct gathering *gathering)
{
	vector_each(ring, &gathering->packed_rings) {
		struct tape *tape = tape_of_ring(gathering, *ring);

		if (tape)
			tape_add_dead_ring(tape, *ring);
		free((void *)ring->data);
	}
	vector_free(&gathering->packed_rings);
}

/* Compressed ones are unpacked only now and one at a time, since they are mostly zeros. */
static void attach_ring(struct gathering *gathering, const struct ring_file *ring)
{
	struct mapping file = {0};
	bool mapped = file_map(ring->path, &file);

	/* A process that ends takes its rings away. */
	if (!mapped && errno != ENOENT && ring->given)
		found_tapes_reject(&gathering->found, ring->path,
				   phrase("%s: %s", ring->path, strerror(errno)).text);
	if (file.size == sizeof(struct ring)) {
		struct tape *tape = tape_of_ring(gathering, file);

		if (tape)
			tape_add_ring(tape, ring->path);
	} else if (mapped && !unpack_file(gathering, ring->path) &&
		   !file_has_suffix(ring->path, RING_SUFFIX)) {
		found_tapes_reject(&gathering->found, ring->path,
				   phrase("%s: not a whole ring", ring->path).text);
	}
	file_unmap(&file);
	attach_packed_rings(gathering);

	struct tapeset unasked = {0};

	found_tapes_keep_run(&gathering->found, ring->given ? gathering->set : &unasked);
	tapeset_close(&unasked);
}

/* Between its tape and its first ring, or between its last ring and our look at the folder. */
static bool may_be_starting_or_ending(const struct tape *tape)
{
	struct stat status;

	return tape->ending == ENDING_NONE && !tape->has_rings && !tape->trouble &&
	       !tape->in_memory && !stat(tape->path, &status) &&
	       labs(time(NULL) - status.st_mtime) <= FRESH_SECONDS;
}

static void await_fresh_tapes(const struct tapeset *set)
{
	int naps = SETTLING_NAPS;

	vector_each(tape, &set->tapes) {
		const char *path = (*tape)->path;

		while (file_has_suffix(path, TAPE_SUFFIX) && may_be_starting_or_ending(*tape)) {
			char *ring = format("%.*s.1" RING_SUFFIX,
					    (int)(strlen(path) - strlen(TAPE_SUFFIX)), path);

			if (!tape_add_ring(*tape, ring))
				tape_catch_up(*tape);
			free(ring);
			if (!may_be_starting_or_ending(*tape) || naps-- <= 0)
				break;
			time_sleep(SETTLING_NAP);
		}
	}
}

bool gather_tapes(struct tapeset *set, char *const *paths, size_t count, struct phrase *error)
{
	struct gathering gathering = {.set = set};

	for (size_t i = 0; i < count; i++)
		gather(&gathering, paths[i]);
	drop_twins(&gathering);
	vector_each(ring, &gathering.rings) {
		attach_ring(&gathering, ring);
		free(ring->path);
	}
	attach_packed_rings(&gathering);
	await_fresh_tapes(set);
	vector_free(&gathering.rings);
	map_free(&gathering.by_identity, NULL);
	map_free(&gathering.searched, NULL);
	*error = gathering.refusal;
	return !gathering.refusal.text[0];
}
