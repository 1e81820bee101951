#include "base/program.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool program_is_runnable(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode) && !access(path, X_OK);
}

char *program_find(const char *name, bool (*accept)(const char *path))
{
	if (strchr(name, '/'))
		return accept(name) ? format("%s", name) : NULL;
	for (const char *folders = getenv("PATH"); folders && *folders;) {
		int length = (int)strcspn(folders, ":");
		char *path = format("%.*s%s%s", length, folders, length ? "/" : "", name);

		if (accept(path))
			return path;
		free(path);
		folders += length + (folders[length] == ':');
	}
	return NULL;
}
