/*
 * What a worker needs beside its tape: all that follows from the other processes' tapes. A plan is
 * one file for each process, and lives only as long as the replay.
 */
#pragma once

#include "format/tape.h"

#define NO_SLOT UINT32_MAX

enum note_flag {
	NOTE_FOUND = 1 << 0,	/* a peek that found its message, or a fabric that has attributes */
	NOTE_POINTS = 1 << 1,	/* a message that announces a write */
	NOTE_STRAY = 1 << 2,	/* a completion that ended no operation */
	NOTE_HOPELESS = 1 << 3, /* a refusal that no accepted post followed */
	NOTE_FATAL = 1 << 6,	/* the call of the set-up whose failure ended the process */
	/* These stand last among the notes of their record. */
	NOTE_REUSED = 1 << 7, /* a transmit whose buffer the program changed in flight */
	NOTE_ADDRESSEE =
		1 << 4, /* of a datagram under verbs, or of an endpoint that will connect */
	NOTE_UNREGISTERED = 1 << 5, /* a request whose own buffer did not go with its lkey */
};

/* About one record. */
struct note {
	uint32_t thread, flags;
	uint64_t position;
	/* On the board: the name to insert or to give, or the window to aim at or to point into. */
	uint32_t slot;
	uint32_t index; /* of a remote range among several, or of the byte where a pointer goes */
	uint64_t
		offset; /* in that window; for a fabric, of its attributes among the plan's bytes */
	/*
	 * A write's label; who called an accepting endpoint; when an endpoint last had an effect;
	 * the path MTU of a QP's peer; the bytes that were registered before a fatal call.
	 */
	uint64_t value;
};

/* A part of a region that peers touch. Only these are registered, so no region is too large. */
struct window {
	uint64_t region, access, arena_offset, len;
	uint32_t slot;
};

/* Bytes of the arena that must be a write's, once it is announced or at a certain time. */
struct expectation {
	int64_t time;
	uint64_t arena_offset, len, label;
	uint64_t pointer_at, data; /* POSITION_NONE: a completion with this data announces it */
};

struct section {
	uint64_t offset, count;
};

struct board_shape {
	uint32_t processes, threads, names, windows;
};

/* Where a process's cells and slots are on the board. */
struct share {
	uint32_t first_thread, first_name, first_window;
};

struct plan {
	uint32_t process;
	struct board_shape board;
	struct timebase timebase;
	int64_t uncertainty;
	/* Recorded times: of the start, from which waits keep their length, and where they are cut.
	 */
	int64_t start, waits_matter_from, cutoff, end;
	uint64_t size; /* of the file */
	uint64_t needed_caps, arena_size;
	uint32_t error_completions;
	bool failed, hung, keeps_bytes, needs_contexts, has_unknown_calls;
	bool uses_verbs, uses_both, rechecks;

	struct section shares; /* one more than there are processes */
	struct section partners, notes, windows, announcements, audits;
	struct section settings; /* NAME=VALUE, each with a NUL */
	struct section bytes;
};

#define plan_array(plan, section, type) \
	((const type *)((const char *)(plan) + (plan)->section.offset))

/* The files of a replay, in its scratch folder. */
static inline struct phrase plan_path(const char *scratch, size_t process)
{
	return phrase("%s/%zu.plan", scratch, process);
}

static inline struct phrase script_path(const char *scratch, size_t process)
{
	return phrase("%s/%zu.script", scratch, process);
}

static inline uint64_t caller_id(uint64_t process, uint64_t object)
{
	return (process + 1) << 32 | (uint32_t)object;
}
