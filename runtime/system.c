#include "runtime/system.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

void *system_allocate(size_t size)
{
	PRESERVE_CALLER_STATE;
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

ssize_t system_write(int file, const void *data, size_t size)
{
	sigset_t raised, before;

	sigemptyset(&raised);
	sigaddset(&raised, SIGPIPE);
	sigaddset(&raised, SIGXFSZ);
	pthread_sigmask(SIG_BLOCK, &raised, &before);

	ssize_t written = TEMP_FAILURE_RETRY(write(file, data, size));
	int error = errno;

	if (written < 0 && (error == EPIPE || error == EFBIG)) {
		sigdelset(&raised, error == EPIPE ? SIGXFSZ : SIGPIPE);
		sigtimedwait(&raised, NULL, &(struct timespec){0});
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	errno = error;
	return written;
}

static struct stat first_stderr;

void system_note_stderr(void)
{
	fstat(STDERR_FILENO, &first_stderr);
}

static bool is_first_stderr(const struct stat *status)
{
	return status->st_dev == first_stderr.st_dev && status->st_ino == first_stderr.st_ino;
}

/* Descriptor 2 may be one of the program's own files by now. Then its parent has the real one. */
void system_say(const char *message)
{
	PRESERVE_CALLER_STATE;
	char line[640], parents[32];
	struct stat status;
	int length = snprintf(line, sizeof(line), "fabtape: %.600s\n", message), file;

	snprintf(parents, sizeof(parents), "/proc/%d/fd/2", getppid());
	if (!fstat(STDERR_FILENO, &status) && is_first_stderr(&status)) {
		system_write(STDERR_FILENO, line, (size_t)length);
	} else if (!stat(parents, &status) && is_first_stderr(&status) &&
		   (file = open(parents,
				O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)) >= 0) {
		system_write(file, line, (size_t)length);
		close(file);
	}
}
