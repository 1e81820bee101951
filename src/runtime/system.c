#include "runtime/system.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

void *system_allocate(size_t size)
{
	DISCREETLY;
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

void system_free(void *memory, size_t size)
{
	if (memory)
		munmap(memory, size);
}

size_t system_read_file(const char *path, char *text, size_t size)
{
	int file = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = file < 0 ? 0 : read(file, text, size - 1);

	if (file >= 0)
		close(file);
	length = length < 0 ? 0 : length;
	text[length] = '\0';
	return (size_t)length;
}

void system_read_line(const char *path, char *line, size_t size)
{
	system_read_file(path, line, size);
	line[strcspn(line, "\n")] = '\0';
}

bool system_allows_file_size(size_t size)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_FSIZE, &limit) && size > limit.rlim_cur) {
		errno = EFBIG;
		return false;
	}
	return true;
}

void system_say(const char *message)
{
	DISCREETLY;

	dprintf(STDERR_FILENO, "fabtape: %s\n", message);
}
