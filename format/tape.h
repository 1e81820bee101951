/* One process's tape, opened for reading: an index of its chunks, and the facts in it. */
#pragma once

#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "base/vector.h"
#include "format/ring.h"

enum { TAPE_MAX_THREADS = 4096 };

/* Settings that fabtape gives to tapes that it derives from others. */
#define SETTING_EXCERPT "FABTAPE_EXCERPT"
#define SETTING_KINDS "FABTAPE_EXCERPT_KINDS"
#define SETTING_ANONYMOUS "FABTAPE_ANONYMOUS"

struct chunk_place {
	const unsigned char *data;
	uint32_t sequence, coded_size;
	int64_t last_tick;
	bool facts, kept;
	bool from_ring; /* allocated, and not in the file */
};

struct tape_thread {
	uint32_t id;
	VECTOR(struct chunk_place) chunks;
};

/* nanoseconds = origin + (ticks - first_tick) * period */
struct timebase {
	int64_t first_tick, origin;
	double period;
};

struct clock_sample {
	int64_t ticks, nanoseconds;
};

struct setting {
	char *name, *value;
};

/* What the dying process could say. Zeros if it could not. */
struct crash {
	enum sender sender;
	uint64_t addr, site;
	uint32_t thread;
};

/* A thread's stack, taken from outside. Those that were taken together have the same tick. */
struct backtrace {
	int64_t tick;
	uint64_t site;
	uint32_t tid;
	bool is_main;
};

struct tape {
	char *path;
	uint64_t owner; /* the `fabtape record` that launched it, or zero */
	struct mapping file;
	VECTOR(struct mapping) outgrown; /* earlier mappings, in which chunks may lie */
	bool in_memory;			 /* the bytes are allocated, and the path is only a name */
	const unsigned char *table_chunk;
	const struct layout *layout;
	VECTOR(struct tape_thread) threads;
	struct map thread_numbers; /* places in that vector, plus one */
	size_t intact_size;	   /* up to the end of its last whole chunk */

	struct process_record *process;
	char *host, *boot, *command, *clock;
	VECTOR(struct setting) settings;
	VECTOR(struct record *) samples, answers;
	VECTOR(struct backtrace) backtraces; /* in order of time */
	struct map sites;		     /* in an excerpt, in place of the next two */
	struct map modules, stacks;	     /* records by id */
	struct clock_sample first_sample, last_sample;
	struct timebase timebase;
	size_t clock_number; /* in its set */

	enum ending ending;
	int status;
	enum abort_call abort;
	int stopped_by; /* a signal that it caught, before it exited */
	struct crash crash;
	int64_t end_tick;
	bool stores_alone; /* it is known to have had no second thread */
	int caught;	   /* the last signal that told it to stop, or zero */
	int64_t caught_tick;
	int64_t read_at;   /* the time of day at which its rings were read */
	int64_t heartbeat; /* in nanoseconds, as in a sample; or zero */
	uint64_t busy;	   /* as in a ring */
	bool has_rings, running, dying;
	bool last_seen_alive; /* its rings are copies, made at its last heartbeat */
	bool outran_rings;    /* and it has gone on since */
	bool has_edge;	      /* a flight recorder has dropped its start */
	int64_t edge_tick;

	uint64_t damaged_chunks, unknown_calls;
	bool ends_inside_chunk;
	char *trouble; /* why the recorder gave up */
};

bool ring_in_use(const char *path);
bool tape_recognize(struct mapping file);
/* What its chunks claim to hold, without unpacking any. */
uint64_t tape_unpacked_size(struct mapping file);
uint64_t tape_owner(const char *path);
/* NULL and a reason when nothing can be read. */
struct tape *tape_open(const char *path, struct phrase *error);
/* The same for allocated bytes, which it takes over. */
struct tape *tape_adopt(const char *name, struct mapping bytes, struct phrase *error);
/* Takes in what a thread left behind, if the ring belongs to this tape. */
bool tape_add_ring(struct tape *tape, const char *path);
/* Takes in what its process has appended since it was opened. */
void tape_catch_up(struct tape *tape);
bool tape_add_dead_ring(struct tape *tape, struct mapping bytes);
void tape_close(struct tape *tape);

/* NULL when the tape holds all that its process did; otherwise what is missing. */
const char *tape_gap(const struct tape *tape);
/* The time from which nothing is missing, or INT64_MIN. */
int64_t tape_edge(const struct tape *tape);
/* The time up to which nothing is missing. */
int64_t tape_whole_until(const struct tape *tape);
const char *tape_setting(const struct tape *tape, const char *name);
/* Cut from others, by `bundle` or `shrink`. */
bool tape_is_excerpt(const struct tape *tape);
bool tape_is_of_replay(const struct tape *tape);
bool tape_reads_back(const struct tape *tape);
/*
 * How many leading frames are fact. Older recorders took one stack for each return address, so its
 * outer frames are those of the first call from there. They did tell apart the callers of a
 * header's inline function, which only the symbols can know for one.
 */
size_t tape_trusted_frames(const struct tape *tape, const struct stack_record *stack);
/* The first of that kind, or NULL. */
const struct answer_record *tape_answer(const struct tape *tape, enum answer_kind kind);
/* Gives the memory of a chunk that has been read back to the system. */
void tape_release(const struct tape *tape, const unsigned char *chunk);
/* Writes the intact chunks, those from rings too, as one file. */
bool tape_save(const struct tape *tape, const char *path);

/* When it was told to stop, if it did so or may still; otherwise INT64_MAX. */
int64_t tape_told_to_stop(const struct tape *tape);
bool tape_crashed(const struct tape *tape);
/* Whether its process failed by itself, and was not just stopped. */
bool tape_ended_badly(const struct tape *tape);
/* For a moment on CLOCK_MONOTONIC of its host. */
int64_t tape_time_of_sample(const struct tape *tape, uint64_t nanoseconds);
/* The tick of such a moment. */
int64_t tape_tick_at(const struct tape *tape, int64_t nanoseconds);
/* The last time at which its process is known to have lived, apart from its records. */
int64_t tape_last_heartbeat(const struct tape *tape);
int64_t tape_time(const struct tape *tape, int64_t ticks);
int64_t tape_duration(const struct tape *tape, int64_t ticks);
