#include "cli/destination.h"

#include "base/interrupt.h"
#include "base/message.h"
#include "format/content.h"
#include "format/search.h"
#include "format/tapeset.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define STANDARD_OUTPUT "/dev/stdout"

static bool is_same_file(const char *first, const char *second)
{
	struct stat a, b;

	return !stat(first, &a) && !stat(second, &b) && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

static bool is_folder(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISDIR(status.st_mode);
}

static char *folder_above(const char *path)
{
	return is_folder(path) ? format("%s/..", path)
			       : format("%.*s.", (int)(basename(path) - path), path);
}

static bool lies_in(const char *path, const char *folder)
{
	char *above = folder_above(path);
	bool same = is_same_file(above, folder);

	free(above);
	return same;
}

static void refuse_inputs(const char *path, char *const *inputs)
{
	if (!*path)
		die("-o needs a name");
	for (; *inputs; inputs++)
		if (is_same_file(path, *inputs))
			die("%s is an input too, and stays as it is; give -o another name", path);
}

/* By the name behind a link too, since a damaged tape has nothing else to show. */
static enum file_content content_behind(const char *path)
{
	char *real = realpath(path, NULL);
	enum file_content content = content_of_file(path);

	if (real && content == CONTENT_OTHER)
		content = content_of(real, (struct mapping){0});
	free(real);
	return content;
}

/* With a wildcard right after -o, the output is the first file of the run, whatever that is. */
static void refuse_neighbour(const char *path, char *const *inputs)
{
	char *folder = folder_above(path);

	for (; *inputs; inputs++)
		if (lies_in(*inputs, folder) && content_of_file(*inputs) == CONTENT_TAPE)
			die("%s lies among the tapes and is no bundle; give -o another name", path);
	free(folder);
}

void guard_file(const char *path, enum product product, char *const *inputs)
{
	struct stat status = {0};

	path = strcmp(path, "-") != 0 ? path : STANDARD_OUTPUT;
	if (is_folder(path))
		die("%s is a folder; give -o the name of a file", path);
	/* Nothing is lost in a pipe or a device, and a look into one could disturb it. */
	if (!stat(path, &status) && !S_ISREG(status.st_mode))
		return;
	refuse_inputs(path, inputs);

	enum file_content content = content_behind(path);

	if (content == CONTENT_OTHER && product == PRODUCT_BUNDLE && status.st_size)
		refuse_neighbour(path, inputs);
	if (content == CONTENT_OTHER || (content == CONTENT_BUNDLE && product == PRODUCT_BUNDLE))
		return;
	die("%s %s; give -o another name", path,
	    status.st_size ? "holds a recording, and stays as it is"
			   : "would pass for part of a recording");
}

struct listing {
	VECTOR(char *) tapes;
};

static void list_tape(void *self, const char *path, uint64_t size, const char *failure)
{
	(void)size;
	if (!failure && content_of_file(path) == CONTENT_TAPE)
		vector_push(&((struct listing *)self)->tapes, format("%s", path));
}

static bool are_all_of_replays(const struct listing *listing)
{
	struct tapeset set;
	struct phrase error;
	bool all = true;

	if (!tapeset_open(&set, listing->tapes.items, listing->tapes.count, &error))
		return true;
	vector_each(tape, &set.tapes)
		all &= tape_is_of_replay(*tape) && !tape_is_excerpt(*tape);
	tapeset_close(&set);
	return all;
}

static void refuse_tapes(const char *folder, bool for_replay)
{
	struct listing listing = {0};

	search_folder(folder, 0, list_tape, &listing);

	bool taken = listing.tapes.count && !(for_replay && are_all_of_replays(&listing));

	vector_each(path, &listing.tapes)
		free(*path);
	vector_free(&listing.tapes);
	if (taken)
		die("%s has tapes in it already; give another folder", folder);
}

/* One folder in it is a run beside the output. Several are the nodes of the run that it is. */
static void refuse_home_of_inputs(const char *folder, char *const *inputs)
{
	size_t folders = 0;

	for (; *inputs; inputs++)
		if (lies_in(*inputs, folder) &&
		    (is_folder(*inputs) ? ++folders > 1 : content_of_file(*inputs) == CONTENT_TAPE))
			die("%s holds the input; give another folder", folder);
}

/* What a path will mean once its folders are made: run/new/.. is run. */
static char *foresee(const char *path)
{
	char *rest, *copy = format("%s", path), *known = format("%s", *path == '/' ? "/" : ".");
	size_t missing = 0;

	for (char *part = strtok_r(copy, "/", &rest); part; part = strtok_r(NULL, "/", &rest)) {
		char *next = format("%s/%s", known, part);

		if (!missing && !access(next, F_OK)) {
			free(known);
			known = next;
			continue;
		}
		if (strcmp(part, ".") != 0)
			missing = missing && !strcmp(part, "..") ? missing - 1 : missing + 1;
		free(next);
	}
	free(copy);
	if (!missing)
		return known;
	free(known);
	return NULL;
}

void guard_folder(const char *folder, bool for_replay, char *const *inputs)
{
	char *existing = *folder && !is_folder(folder) ? foresee(folder) : NULL;

	folder = existing ? existing : folder;
	refuse_tapes(folder, for_replay);
	refuse_inputs(folder, inputs);
	refuse_home_of_inputs(folder, inputs);
	free(existing);
}

static char *draft, *target;

/* Links such as /dev/fd/3 stand for a descriptor, which a new file would not be. */
static bool is_replaceable(const char *path)
{
	struct stat status;

	if (lstat(path, &status) || S_ISREG(status.st_mode))
		return true;
	return !stat(path, &status) && S_ISREG(status.st_mode) &&
	       strncmp(path, "/dev/fd/", strlen("/dev/fd/")) != 0 &&
	       strncmp(path, "/dev/std", strlen("/dev/std")) != 0 &&
	       strncmp(path, "/proc/", strlen("/proc/")) != 0;
}

/* A link stays a link, and the file behind it keeps its readers. */
static FILE *open_draft(const char *path)
{
	struct stat status;
	bool is_link = !lstat(path, &status) && S_ISLNK(status.st_mode) && !stat(path, &status);

	target = is_link ? realpath(path, NULL) : format("%s", path);
	if (!target)
		return NULL;
	draft = format("%.*s.fabtape-XXXXXX", (int)(basename(target) - target), target);

	FILE *file = temporary_file(draft);

	if (file && is_link)
		fchmod(fileno(file), status.st_mode & ACCESSPERMS);
	return file;
}

static FILE *open_in_place(const char *path)
{
	int descriptor = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);

	return descriptor < 0 ? NULL : fdopen(descriptor, "w");
}

FILE *output_open(const char *path)
{
	bool replaceable = is_replaceable(path);

	if (!strcmp(path, "-") || (!replaceable && is_same_file(path, STANDARD_OUTPUT)))
		return stdout;

	FILE *file = replaceable ? open_draft(path) : open_in_place(path);

	if (!file)
		die("cannot write %s: %s", path, strerror(errno));
	return file;
}

void output_close(FILE *file, const char *path)
{
	if (ferror(file) || (file != stdout && fclose(file)) ||
	    (draft && !temporary_keep(draft, target)))
		die("cannot write %s: %s", path, strerror(errno));
	free(draft);
	free(target);
	draft = target = NULL;
}
