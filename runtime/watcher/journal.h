/*
 * The latest stacks of one process, on their way to its tape.
 *
 * The file may change under us: a flight recorder puts a successor in its place, and a process that
 * starts to record gets a tape of its own. So the journal keeps some rounds of stacks, and gives
 * each file that it meets whatever that one lacks.
 */
#pragma once

#include "base/map.h"
#include "base/room.h"
#include "runtime/watcher/capture.h"

/* A tape, or its successor. Held open, so that no other file can get its number. */
struct sink {
	int file;
	ino_t number;	      /* zero for none */
	uint64_t last_round;  /* that it has */
	struct map described; /* modules and stacks */
};

/* All zeros is an empty one. */
struct journal {
	VECTOR(struct image) modules;
	VECTOR(struct round) rounds;
	uint64_t last_round;
	struct sink sinks[2];
	struct allowance allowance;
};

/* Adds a round of stacks. */
void journal_add(struct journal *journal, pid_t pid, const struct capture *capture,
		 const struct images *images, int64_t tick);
/* Returns how many bytes that took. `all_modules` adds those that no stack mentions. */
size_t journal_write(struct journal *journal, const char *tape, bool all_modules);
/* Further files get none of the rounds so far. */
void journal_forget_rounds(struct journal *journal);
void journal_free(struct journal *journal);
