/* The tapes that a command was given, on one time line that starts at zero. */
#pragma once

#include "format/tape.h"

struct tapeset {
	/* By rank, then by start. A process is known by its index here. */
	VECTOR(struct tape *) tapes;
	size_t clock_count;
	/* Why files that should have been tapes could not be read. */
	VECTOR(char *) rejected;
	/* Folders whose tapes are of another run, though one might think otherwise. */
	VECTOR(char *) left_out;
};

/* Takes folders, tapes and archives. Fails, with one line, only when there is no tape to read. */
bool tapeset_open(struct tapeset *set, char *const *paths, size_t count, struct phrase *error);
/* The bytes in those files and folders. */
uint64_t tapeset_size(char *const *paths, size_t count);
/* The files that could not be read, or only in part. */
size_t tapeset_unread(const struct tapeset *set);
/* For a set that was put together by hand. */
void tapeset_arrange(struct tapeset *set);
/* For one that has lost tapes since. */
void tapeset_number_clocks(struct tapeset *set);
void tapeset_close(struct tapeset *set);

/* "rank 3", or "process 1" without one. */
struct phrase tapeset_label(const struct tapeset *set, size_t index);
