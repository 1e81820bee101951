/* System calls that the traced program must not notice. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct discretion {
	int error, cancel_state;
};

static inline struct discretion discretion_begin(void)
{
	struct discretion saved = {.error = errno};

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved.cancel_state);
	return saved;
}

static inline void discretion_end(const struct discretion *saved)
{
	pthread_setcancelstate(saved->cancel_state, NULL);
	errno = saved->error;
}

/* Until the end of the block, errno is kept and the thread cannot be cancelled. */
#define DISCREETLY \
	struct discretion discretion __attribute__((cleanup(discretion_end), unused)) = \
		discretion_begin()

/* Zeroed pages from the kernel, which leave the program's heap alone; NULL if there are none. */
void *system_allocate(size_t size);
void system_free(void *memory, size_t size);
/* Returns the length, and leaves an empty string on failure. */
size_t system_read_file(const char *path, char *text, size_t size);
void system_read_line(const char *path, char *line, size_t size);
/* Whether a file may grow this large without raising SIGXFSZ. */
bool system_allows_file_size(size_t size);
/* A write that raises no SIGPIPE or SIGXFSZ. */
ssize_t system_write(int file, const void *data, size_t size);

/* When the library is loaded. */
void system_note_stderr(void);
void system_say(const char *message);
