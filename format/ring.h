/*
 * The file in which a thread keeps the records that are not on the tape yet. It is mapped, so it
 * outlives a killed process, and a reader can look into it while the process hangs.
 */
#pragma once

#include "format/chunk.h"

#include <stdatomic.h>

#define RING_MAGIC "fabring1"

#define RING_SUFFIX ".ring"

enum ring_flag {
	RING_ABANDONED = 1 << 0, /* the recorder stopped, and the program went on */
	RING_OF_THE_LIVING =
		1 << 1, /* a copy, made when `heartbeat` says; the process may have gone on */
	RING_DYING =
		1 << 2, /* a signal has killed the process, and the kernel still clears it away */
};

struct ring {
	char magic[8];
	uint64_t identity; /* of the process, as in its `process` record */
	uint32_t thread;
	/* Of the chunk that these records will be. It changes before they are overwritten. */
	_Atomic uint32_t sequence;
	_Atomic uint64_t used;
	/* Non-blocking polls are recorded on return; this names the one in progress, or is zero. */
	_Atomic uint64_t inside;

	_Atomic uint64_t flags;
	_Atomic int64_t
		heartbeat; /* when `fabtape record` last saw the process, on CLOCK_MONOTONIC */
	_Atomic uint32_t
		busy; /* and how much of a CPU it then wanted: a percentage plus one, or zero */
		      /* An ending above a status, if the process could not put that on its tape. */
	_Atomic uint32_t ending;
	unsigned char records[CHUNK_INPUT_SIZE - sizeof(struct poll_record)];
};

static inline uint64_t ring_inside(enum call call, uint64_t object)
{
	return object << 16 | call;
}

static inline uint32_t ring_ending(enum ending how, int status)
{
	return (uint32_t)how << 8 | (uint8_t)status;
}

/*
 * Packs what a ring holds, as the next chunk of its thread. The scratch has CHUNK_INPUT_SIZE bytes.
 * Only a dead ring's poll in progress is known never to return.
 */
struct bytes ring_encode(const struct ring *ring, bool dead, struct encoder *encoder,
			 const struct layout *layout, void *scratch);
/* Of a ring that its thread may be writing to. */
void ring_copy(const struct ring *ring, struct ring *copy);
