#include "format/search.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct search {
	unsigned depth;
	file_finder *find;
	void *self;
	struct map entered;
};

static bool is_new(struct search *search, const struct stat *folder)
{
	uint64_t key = hash_pair(folder->st_dev, folder->st_ino);
	bool known = map_get(&search->entered, key);

	map_put(&search->entered, key, search);
	return !known;
}

/* A link that leads upwards would bring in the runs beside this one. */
static void close_way_up(struct search *search, const char *folder)
{
	char *path = format("%s", folder);
	struct stat status;

	while (!stat(path, &status) && is_new(search, &status)) {
		char *parent = format("%s/..", path);

		free(path);
		path = parent;
	}
	free(path);
}

/* These hold what a folder once held, which may be other runs. */
static bool keeps_history(const char *name)
{
	static const char *const names[] = {"lost+found", ".snap", ".snapshot",
					    ".snapshots", ".zfs",  ".git"};

	for (size_t i = 0; i < countof(names); i++)
		if (!strcmp(name, names[i]))
			return true;
	return false;
}

static void enter(struct search *search, const char *folder, unsigned level);

static void visit(struct search *search, const char *path, unsigned level)
{
	const char *name = basename(path);
	struct stat status;

	if (stat(path, &status))
		search->find(search->self, path, 0, errno == EACCES ? strerror(errno) : NULL);
	else if (!S_ISDIR(status.st_mode))
		search->find(search->self, path, (uint64_t)status.st_size, NULL);
	else if (search->depth && !keeps_history(name) && is_new(search, &status))
		enter(search, path, level + 1);
}

static void enter(struct search *search, const char *folder, unsigned level)
{
	struct dirent **entries;

	if (level > search->depth) {
		search->find(search->self, folder, 0,
			     phrase("it lies more than %u folders deep", search->depth).text);
		return;
	}

	int count = scandir(folder, &entries, NULL, alphasort);

	if (count < 0) {
		search->find(search->self, folder, 0, strerror(errno));
		return;
	}
	for (int i = 0; i < count; i++) {
		char *path = format("%s/%s", folder, entries[i]->d_name);

		visit(search, path, level);
		free(path);
		free(entries[i]);
	}
	free(entries);
}

void search_folder(const char *folder, unsigned depth, file_finder *find, void *self)
{
	struct search search = {depth, find, self, {0}};

	close_way_up(&search, folder);
	enter(&search, folder, 0);
	map_free(&search.entered, NULL);
}
