/* The options of the recorder. `fabtape record` passes each on as a FABTAPE_* variable. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Ours among the names in FI_HOOK. */
#define HOOK_NAME "fabtape"

enum payload_mode { PAYLOAD_NONE, PAYLOAD_SUM, PAYLOAD_FULL };
enum stack_mode { STACKS_NONE, STACKS_SITE, STACKS_ALL };

enum option_id {
	OPTION_OUTPUT,
	OPTION_PAYLOAD,
	OPTION_STACKS,
	OPTION_RECHECK,
	OPTION_READBACK,
	OPTION_FAULT,
	OPTION_LAST,
	OPTION_ALL_TRAFFIC,
	OPTION_HANG_AFTER,
	OPTION_RINGS,
	OPTION_TOKEN,
	/* fabtape sets these for its own children. */
	OPTION_OWNER,
	OPTION_JOB_NAME,
	OPTION_RING_FOLDER,
	OPTION_REPLAYS,
	OPTION_STEERED, /* the variables that --all-traffic has set */
	OPTION_WATCHER,
	OPTION_COUNT
};

/* Less would not hold a few chunks. */
enum { LEAST_LAST = 100000 };
enum { LEAST_HANG_AFTER = 100000000 }; /* nanoseconds */
enum { JOB_NAME_SIZE = 160 };
/* With less to spare, no tape is begun. */
enum { ROOM_FOR_OPENING = 16 * 1024 };

struct option_info {
	const char *variable;
	const char *choices; /* separated by bars, or NULL for free text */
	const char *fallback;
};

extern const struct option_info option_table[OPTION_COUNT];

struct options {
	char output[PATH_MAX], ring_folder[PATH_MAX];
	char job[JOB_NAME_SIZE]; /* the same for all ranks, where the launcher allows */
	uint64_t last;		 /* bytes on disk, or zero for no limit */
	enum payload_mode payload;
	size_t kept_bytes; /* payloads up to this size go on the tape whole */
	enum stack_mode stacks;
	bool recheck, readback;
	bool thorough; /* evidence matters more than cost: bytes are kept or read back, or a fault
			  is tried */
	bool replays;  /* the process is a worker of a replay */
	bool usual;    /* no payload is summed twice or read back */
	uint64_t owner;
	int watcher; /* the process that takes stacks from outside, or zero */
};

/* The place of the value among the choices, or -1. */
int option_choice(enum option_id option, const char *value);
const char *option_value(enum option_id option);
void options_read(struct options *options);
/* Calls `warn` for each misspelt variable or value. */
void options_verify(void (*warn)(const char *message));

/* Of the files that the watcher keeps for a process without a tape of its own. */
void options_outside_path(const struct options *options, int pid, bool ring, char path[PATH_MAX]);

/* One name for all ranks of a job where the launcher tells jobs apart, else one for this process.
 */
void options_default_folder(char *name, size_t size);
/* RANK_UNKNOWN when no launcher set one. */
uint64_t launcher_rank(void);
/* Or the only one: this process speaks for the job. */
bool launcher_rank_is_first(void);
/* The launcher's name for this job, or false. */
bool launcher_job(char *name, size_t size);
