/*
 * A reproducer in the making. steps.c gathers what the ranks did, schedule.c puts that into phases
 * with barriers between them, and a dialect words each call.
 */
#pragma once

#include "check/report.h"
#include "report/repro/listing.h"

/* The program's arrays of objects. */
enum shelf {
	SHELF_DOMAIN,
	SHELF_QUEUE,
	SHELF_TABLE,
	SHELF_ENDPOINT,
	SHELF_REGION,
	SHELF_PEER,
	SHELF_COUNT
};

enum step_kind {
	STEP_CALL,
	STEP_POLL,    /* in vain */
	STEP_ENTRY,   /* a completion, or with `value` a counter's new value */
	STEP_WRITTEN, /* a write must be in place */
	STEP_DATA,    /* the last completion must have had this value */
};

/* Set-up comes first, whenever it was recorded: before and after the ranks swap their names. */
enum act { ACT_OPENING, ACT_CONNECTING, ACT_TRAFFIC };

struct step {
	enum step_kind kind;
	enum act act;
	int64_t time, until;
	size_t order;
	const struct process *process;
	struct record *record;
	struct info_record *info, *hints;
	const struct object *object, *peer, *region;
	const struct node *node;
	uint64_t offset, len, value; /* in the region; a write's value is its seed */
	bool after_barrier, may_fail, wrong_key, wrong_lkey;
};

/* The part of a region that peers touch, which is all that the program registers. */
struct extent {
	uint64_t start, end;
	const struct object *endpoint;
};

struct rank {
	struct listing listing;
	struct map indexes[SHELF_COUNT];
	struct info_record *hints;
	bool has_device;
	uint64_t habit;
	struct map awaited; /* completions so far, by queue */
	struct map owed;    /* those that never came */
};

struct program {
	const struct dialect *dialect;
	const struct finding *finding;
	const struct model *model;
	VECTOR(struct step) steps;
	struct rank *ranks;
	struct map extents; /* by region */
	struct map posts;   /* indexes of steps, plus one, by process and time */
	struct phrase provider;
	bool has_tags;
	uint64_t writes;
	FILE *out;
};

struct dialect {
	const char *library, *includes, *runtime;
	void (*word)(struct program *program, const struct step *step);
};

extern const struct dialect ofi_dialect, verbs_dialect;
extern const char ranks_template[], ofi_template[], verbs_template[];

/* Its `self` is the program. */
extern const struct observer steps_observer;
/* The evidence that tells of this moment of the process, or NULL. */
const char *program_evidence(const struct program *program, const struct process *process,
			     int64_t time);
/* Gives an index on first use. */
uint64_t program_index(struct program *program, const struct process *process, enum shelf shelf,
		       uint64_t id);
uint64_t index_of(struct program *program, const struct object *object, enum shelf shelf);
/* "cards[1].window[0].addr + 64" and its key, with this between them. */
void add_remote(struct program *program, struct statement *statement, const struct step *step,
		const char *between);
/* "FI_SEND | FI_RECV" */
struct phrase say_constant(enum role role, uint64_t value);
void schedule(struct program *program);

static inline struct listing *listing_of(const struct program *program, const struct step *step)
{
	return &program->ranks[step->process->index].listing;
}
