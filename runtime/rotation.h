/*
 * The flight recorder. Beside the tape grows its successor, which starts with a checkpoint and gets
 * every chunk too. When a third of the allowed size has been added, it takes the tape's place. So
 * the tape is always one whole file, and nothing is ever copied.
 */
#pragma once

#include "format/chunk.h"

/* Puts a thread's records on the tape. */
bool rotation_append(struct encoder *encoder, uint32_t thread, uint32_t sequence,
		     struct bytes records);
/* Notes how long the tape is before its first thread's chunk. */
void rotation_start(size_t opening);
/* The tape stays as it is from here on. */
void rotation_stop(void);
void rotation_resume(void);
