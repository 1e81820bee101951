#include "runtime/supervisor/owned.h"

#include "format/tape.h"

#include <dirent.h>
#include <unistd.h>

struct paths owned_tapes(const char *folder, uint64_t owner)
{
	struct paths paths = {0};
	DIR *listing = opendir(folder);

	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		char *path = format("%s/%s", folder, entry->d_name);

		if (file_has_suffix(path, TAPE_SUFFIX) && tape_owner(path) == owner)
			vector_push(&paths.list, path);
		else
			free(path);
	}
	if (listing)
		closedir(listing);
	return paths;
}

void paths_free(struct paths *paths, bool remove_files)
{
	vector_each(path, &paths->list) {
		if (remove_files)
			unlink(*path);
		free(*path);
	}
	vector_free(&paths->list);
}
