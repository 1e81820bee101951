/* The tape of this process: how it starts, grows and ends. */
#pragma once

#include "format/chunk.h"
#include "runtime/options.h"

#include <stdatomic.h>
#include <sys/types.h>

struct recorder {
	struct options options;
	pid_t pid; /* zero until the tape starts */
	uint64_t identity;
	bool forked; /* from a process that had a tape, whose objects it may go on using */
	_Atomic bool stopped, trouble_is_on_tape;
	bool under_valgrind;
	char stem[PATH_MAX]; /* the path of the tape, less its suffix */
	struct layout layout;
};

extern struct recorder recorder;

/* Makes the tape on first use, with the encoder and the room as scratch. */
bool recorder_start(struct encoder *encoder, void *room);
void recorder_path(char path[PATH_MAX], const char *suffix);
bool recorder_append(struct bytes chunk);
bool recorder_append_to(const char *suffix, struct bytes chunk);
/* With a sample of the clocks. */
struct chunk_header recorder_origin(uint32_t thread, uint32_t sequence);
/* As a chunk of that origin. */
struct bytes recorder_encode(struct encoder *encoder, uint32_t thread, uint32_t sequence,
			     struct bytes records);
/* Stops recording for good. The user hears of the first trouble only; errno gives its cause. */
void recorder_give_up(const char *what);
