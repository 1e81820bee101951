/*
 * The script of a process: for each of its threads, a flat list of steps. A worker takes them, and
 * a reproducer prints them. Neither asks the model or reads a tape for itself.
 *
 * A step is a record of the tape, with what follows from the whole run. Only the latter is stored,
 * in a file beside the tape, and a reader joins the two as it goes.
 */
#pragma once

#include "format/details.h"
#include "format/stream.h"

/* In place of a name or an extent on the board. */
#define NO_SLOT UINT32_MAX
/* In place of a recorded key that no region had, where providers choose the keys. */
#define WRONG_KEY UINT32_C(0x7ffffff1)
#define END_OF_RUN INT64_MAX

enum { MAX_TARGETS = 8 };

enum step_kind {
	STEP_CALL,	   /* makes, changes or closes objects */
	STEP_FATAL_CALL,   /* such a call that never returned, or whose failure ended the process */
	STEP_UNREPLAYABLE, /* a call that is only recorded */
	STEP_POST,
	STEP_FAILED_POST,
	STEP_POLL, /* in vain, from now until a time */
	STEP_WAIT,
	STEP_CHECK, /* a peer's write must be in place */
};

enum awaited {
	AWAIT_OPERATION, /* the completion of one transmit or peek */
	AWAIT_MESSAGE,	 /* one more arrival, whichever receive takes it */
	AWAIT_STRAY,	 /* one more entry that ends no operation */
	AWAIT_RELEASE,	 /* of a buffer for many messages; a provider has its own time for that */
	AWAIT_COUNT,	 /* a value of a counter */
	AWAIT_EVENT,
};

/* A part of a region that peers touch. Only these are registered, so no region is too large. */
#define SEVERAL_OBJECTS UINT64_MAX

struct extent {
	uint64_t region, arena_offset, len;
	uint64_t endpoint;     /* through which peers reach the region; or SEVERAL_OBJECTS */
	uint64_t later_access; /* asked for by registrations that were given this region again */
	uint32_t slot;
};

/* What a program added its offset to: that which the region asks for, or by mistake the other. */
enum base { BASE_RIGHT, BASE_POINTER, BASE_ZERO };

struct remote_address {
	uint32_t extent; /* NO_SLOT: no region had the recorded key */
	enum base base;
	uint64_t offset; /* outside the extent, if the recorded address was outside its region */
};

enum trigger { TRIGGER_TIME, TRIGGER_POINTER, TRIGGER_DATA, TRIGGER_FLAG };

/* A word that a write or an atomic sets to a value of its own. */
struct flag {
	struct remote_address address;
	uint64_t len, value, label;
	bool is_atomic;
};

/* Bytes that must be a write's at some time, or once a message, its CQ data or a flag announces
 * them. */
struct write_check {
	int64_t time;
	int32_t lead; /* if the bytes are right so much earlier, that will do */
	enum trigger trigger;
	union {
		uint64_t pointer_at, data;
		struct flag flag;
	};
	struct remote_address address;
	uint64_t len, label;
	uint32_t writer;
	int64_t posted;
	bool promised; /* the provider owed the bytes by then */
	/* It was recorded with its payload, which then stands for the label's. */
	bool has_own_bytes;
	bool of_atomic; /* whose first element is only put on the tape */
};

struct post_step {
	uint64_t operation; /* counts the accepted posts of its process, from one */
	bool completes;	    /* with an entry in a queue */
	bool may_be_lost;
	bool finds_message; /* a peek */
	bool buffer_changes, has_wrong_local_key;
	bool never_accepted;
	bool accepted_later; /* as this operation; only for the first transmit to a peer */
	bool is_owed;	/* a recorded stall was the wait for it, and its peer had done its part */
	uint64_t label; /* of a write or an atomic */

	size_t target_count; /* none for a one-sided operation: its peer has no tape */
	struct remote_address targets[MAX_TARGETS];
	/* A message that announces a write has its address at this byte. */
	bool has_pointer;
	uint64_t pointer_at;
	struct remote_address pointer;

	/* The queue or counter in which it never completed, or zero. */
	uint64_t missing_from;
	/* A message that never arrived, and how many receives were left waiting at its target. */
	struct undelivered {
		uint32_t process;
		uint64_t queue, receives;
	} undelivered;
};

struct wait_step {
	enum awaited what;
	uint64_t operation, count;
	bool required; /* else it need not come on another provider, or on another day */
	bool failed, cancelled;
	bool checks_data; /* the recorded entry had other CQ data than this, which was sent */
	uint64_t data;
};

struct call_step {
	uint32_t own_name;	    /* where peers look for the name of a new endpoint */
	uint64_t caller;	    /* the caller_id of the endpoint whose request it accepts */
	int64_t last_effect;	    /* that a closing endpoint had on its peers */
	uint64_t registered_before; /* a fatal call, in bytes */
	const struct info_record *attributes; /* those of the first child of an object, or NULL */
	const struct port_record *port;	      /* the first that was used of a device, or NULL */
	/* That all traffic through a new endpoint goes to; or zero, or SEVERAL_OBJECTS. */
	uint64_t shared_queue;
	bool unresolved; /* no way was found to the address that it names */
};

struct step {
	enum step_kind kind;
	int64_t time;
	/* Of a poll or a refused post: when the program last tried it, and how often. */
	int64_t until, interval;
	uint64_t queue; /* that a poll or a wait reads, or the next step after a check; or zero */

	bool is_nested; /* a connection manager made this call, within one that is a step */

	/* The arguments of the call, which last until the next step. A check has none. */
	const struct record *record;
	const struct details *details;
	/* The name that a call inserts or connects to, to which a datagram goes, or from which a
	 * message came. */
	struct peer {
		uint32_t name;
		uint64_t mtu;
	} peer;

	union {
		struct call_step call;
		struct post_step post;
		struct wait_step wait;
		const struct write_check *check;
	};
};

struct board_shape {
	uint32_t processes, threads, names, extents;
};

/* Where a process's cells and slots are on the board. */
struct share {
	uint32_t first_thread, first_name, first_extent;
};

/* What the operations of a whole run ask of a provider. */
struct needs {
	bool messages, tags, remote_memory, atomics, multi_receive, directed_receive;
};

/* How far a process went with an API. */
enum reach { REACH_NOTHING, REACH_OBJECTS, REACH_ENDPOINTS, REACH_RECEIVES, REACH_TRANSMITS };

struct file_array {
	uint64_t offset, count;
};

/* The head of the file. */
struct script {
	uint64_t size;
	uint32_t process, api;
	enum reach reach;
	struct phrase obstacle; /* why it cannot be followed, or empty */
	struct board_shape board;
	struct timebase timebase;
	/* Recorded times: the start, from when waits keep their length, and where they are cut. */
	int64_t start, waits_matter_from, cutoff, end;
	struct needs needs;
	uint64_t arena_size; /* of the memory that holds all its extents */
	uint32_t error_completions;
	uint64_t owed; /* so many of its posts are; see post_step */
	bool anybody_is_owed;
	/* The failure that ended it, or zeros. */
	enum call fatal_call;
	int64_t fatal_result;
	/* It failed; and that ended a wait or followed an error, or it was killed in a hang. */
	bool failed, gave_up, hung;
	bool uses_manager;  /* the calls of a connection manager are steps */
	bool names_senders; /* its receives from anybody have a peer; see senders.c */
	bool leaves_early;  /* its going is part of the failure, so it does not wait for the others
			     */
	bool crashed;
	bool stuck; /* for long, in a call that is meant to return at once */
	bool keeps_bytes, shares_contexts, changes_buffers;

	struct file_array shares;   /* one more than there are processes */
	struct file_array partners; /* the processes with which it keeps the recorded order */
	struct file_array extents, announced_checks, flagged_checks, timed_checks;
	struct file_array settings; /* NAME=VALUE, each with a NUL */
	struct file_array mark_blocks, notes, attributes;
};

#define script_array(script, array, type) \
	((const type *)((const char *)(script) + (script)->array.offset))

static inline struct phrase script_path(const char *folder, size_t process)
{
	return phrase("%s/%zu.script", folder, process);
}

static inline struct phrase script_tape_path(const char *folder, size_t process)
{
	return phrase("%s/%zu.tape", folder, process);
}

static inline bool script_ends_waiting(const struct script *script)
{
	return script->hung || (script->gave_up && script->waits_matter_from != INT64_MAX);
}

static inline uint64_t caller_id(uint64_t process, uint64_t object)
{
	return (process + 1) << 32 | (uint32_t)object;
}

/* NULL if it is not there. */
const struct script *script_open(const char *folder, size_t process);
void script_close(const struct script *script);
/* The extents of a region stand side by side. */
const struct extent *script_extents_of(const struct script *script, uint64_t region, size_t *count);
const struct extent *script_own_extent(const struct script *script, uint32_t slot);
/* How many timed checks are steps. The rest, at END_OF_RUN, follow the steps of all processes. */
size_t script_timed_steps(const struct script *script);

struct step_reader {
	const struct script *script;
	struct cursor cursor;
	struct details details;
	const struct mark_block *block, *blocks_end;
	const struct note *note, *notes_end;
	const struct write_check *check, *checks_end;
	/* The steps of the current record, and a check that comes before one of them. */
	struct step steps[2], check_step;
	unsigned step_count, next_step;
	bool in_manager;
};

/* One thread of each process, the first that made calls, has its checks. */
void step_reader_start(struct step_reader *reader, const struct script *script, struct tape *tape,
		       const struct tape_thread *thread);
/* NULL after the last. */
const struct step *step_next(struct step_reader *reader);
void step_reader_free(struct step_reader *reader);
