/*
 * The side channel of a replay: a mapped file that the workers of one machine share. Each cell but
 * a pulse has one writer, so keeping the boards of several machines alike is a matter of copying
 * cells.
 */
#pragma once

#include "replay/script/script.h"

#include <stdatomic.h>

enum stage { STAGE_STARTING, STAGE_READY, STAGE_FINISHED, STAGE_DONE };

enum outcome {
	OUTCOME_RAN,
	OUTCOME_GAVE_UP,  /* what the program got never came */
	OUTCOME_DIVERGED, /* a call could not be made */
};

/* In every cell, the word that vouches for the others comes last. */
struct process_cell {
	_Alignas(64) struct phrase message;
	struct phrase adapted;		 /* the recorded values that this machine did not allow */
	_Atomic uint64_t order_given_up; /* how often the recorded order had to be given up */
	_Atomic uint64_t got_more;	 /* than the program ever did */
	_Atomic uint64_t paid;		 /* it has all that it was owed; see post_step */
	_Atomic uint64_t published;
	_Atomic uint64_t outcome;
	_Atomic uint64_t stage;
};

enum delay {
	DELAY_NONE,
	DELAY_LATE,	/* others should go on polling what the program polled around this time */
	DELAY_STUCK,	/* and more than that */
	DELAY_RELEASED, /* and need not wait for this thread */
};

struct thread_cell {
	/* The recorded time of its next step: all that came before is done. */
	_Alignas(64) _Atomic int64_t reached;
	_Atomic uint64_t delay;
	_Atomic uint64_t moves;
};

/* It is not copied to other machines. */
struct pulse_cell {
	_Alignas(64) _Atomic uint64_t
		beats; /* counts a thread's naps, to show that it has the CPU */
	/* Others sleep on this futex until the thread reaches that time; see worker/neighbours.h.
	 */
	_Atomic uint32_t wakings;
	_Atomic int64_t awaited;
};

struct name_cell {
	unsigned char name[ENDPOINT_NAME_SIZE];
	_Atomic uint64_t size;
};

struct extent_cell {
	uint64_t key, remote, pointer;
	_Atomic uint64_t ready;
};

/* Empty, zero and negative leave the choice to the worker. */
struct device_choice {
	char name[64];
	int port, gid_index;
};

struct board_head {
	_Alignas(64) _Atomic bool halted;
	/* What the workers on this machine are told. */
	bool fast;
	char provider[128], address[64];
	struct device_choice device;
};

struct board {
	struct board_shape shape;
	size_t size;
	struct board_head *head;
	bool *is_remote;	   /* by process */
	struct pulse_cell *pulses; /* by thread */
	struct process_cell *processes;
	struct thread_cell *threads;
	struct name_cell *names;
	struct extent_cell *extents;
};

/* Makes a fresh one, or opens the one in the scratch folder. */
bool board_open(struct board *board, const char *scratch, struct board_shape shape, bool fresh);
void board_close(struct board *board);
/* Ends the replay everywhere. A process's first word is the one that counts. */
void board_halt(struct board *board, size_t process, enum outcome outcome, struct phrase message);
/* Adds those of the changes that the list lacks. Both have "; " between their items. */
void adaptations_add(struct phrase *list, struct phrase changes);

/* A worker lists there, line by line, the files that its provider keeps in shared memory. */
static inline struct phrase board_files_path(const char *scratch, size_t process)
{
	return phrase("%s/files-%zu", scratch, process);
}
