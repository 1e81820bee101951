#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool map_open_file(int file, struct mapping *mapping)
{
	struct stat status;
	void *data = NULL;

	if (fstat(file, &status))
		return false;
	if (!S_ISREG(status.st_mode)) {
		errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
		return false;
	}
	if (status.st_size)
		data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, file, 0);
	if (data == MAP_FAILED)
		return false;
	*mapping = (struct mapping){data, (size_t)status.st_size};
	return true;
}

bool file_map(const char *path, struct mapping *mapping)
{
	int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (file < 0)
		return false;

	bool mapped = map_open_file(file, mapping);

	close(file);
	return mapped;
}

void file_unmap(struct mapping *mapping)
{
	if (mapping->size)
		munmap((void *)mapping->data, mapping->size);
	*mapping = (struct mapping){0};
}

bool file_write(const char *path, const void *data, size_t size)
{
	int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");

	if (!file)
		return false;

	bool written = !size || fwrite(data, size, 1, file) == 1;

	return !fclose(file) && written;
}

bool file_has_suffix(const char *path, const char *suffix)
{
	size_t length = strlen(path);

	return length >= strlen(suffix) && !strcmp(path + length - strlen(suffix), suffix);
}

bool folder_make(const char *path)
{
	char partial[PATH_MAX];
	struct stat status;

	if (snprintf(partial, sizeof(partial), "%s/", path) >= (int)sizeof(partial)) {
		errno = ENAMETOOLONG;
		return false;
	}
	for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		if (stat(partial, &status) && mkdir(partial, 0700) && errno != EEXIST)
			return false;
		*slash = '/';
	}
	return !stat(partial, &status);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status;
	(void)type;
	(void)walk;
	remove(path);
	return 0;
}

void folder_remove(const char *path)
{
	nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}
