/* System calls that the traced program must not notice. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct caller_state {
	int error, cancel_state;
};

static inline struct caller_state caller_state_save(void)
{
	struct caller_state saved = {.error = errno};

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved.cancel_state);
	return saved;
}

static inline void caller_state_restore(const struct caller_state *saved)
{
	pthread_setcancelstate(saved->cancel_state, NULL);
	errno = saved->error;
}

/* Until the end of the block, errno is kept and the thread cannot be cancelled. */
#define PRESERVE_CALLER_STATE \
	struct caller_state caller_state __attribute__((cleanup(caller_state_restore), unused)) = \
		caller_state_save()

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
