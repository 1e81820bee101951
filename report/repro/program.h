/*
 * A reproducer in the making. steps.c reads the scripts that a replay would follow, failure.c picks
 * what the program must check, schedule.c puts the steps into phases with meetings between them,
 * and the dialect of an API words each call.
 */
#pragma once

#include "check/report.h"
#include "format/api_list.h"
#include "replay/script/script.h"
#include "report/repro/listing.h"

/* The program's arrays of objects. */
enum array {
	ARRAY_DOMAIN,
	ARRAY_QUEUE,
	ARRAY_TABLE,
	ARRAY_ENDPOINT,
	ARRAY_REGION,
	ARRAY_PEER,
	ARRAY_COUNT
};

/* Where a call stands in the program. The set-up comes first, whenever it was recorded. */
enum section {
	SECTION_REFUSED,  /* so is a call without a row */
	SECTION_LEFT_OUT, /* it changes nothing that the program needs */
	SECTION_OPENING,
	SECTION_REGISTERING, /* some providers bind a region to an endpoint */
	SECTION_CONNECTING,  /* after the ranks have swapped their names */
	SECTION_TRAFFIC,
	SECTION_IF_IN_FAILURE, /* traffic if the finding tells of it, and else left out */
};

/* A step that outlasts its reader. */
struct kept_step {
	struct step step;
	struct rank *rank;
	size_t order;
	struct info_record *info; /* the attributes that its call was given, or NULL */
	enum section section;
	bool may_fail;
};

/* An object that the program has. */
struct declared {
	enum array array; /* ARRAY_COUNT: it has no variable */
	uint64_t index, domain;
	uint64_t queues; /* a bit for each that a poll of it reads */
	/* Of an endpoint. */
	uint64_t prefix, table;
	bool sends_datagrams;
};

struct rank {
	uint32_t index;
	const struct script *script;
	struct tape *tape;
	struct listing listing;
	struct map indexes[ARRAY_COUNT];
	struct map objects; /* struct declared, by its number on the tape */
	uint64_t polling;   /* the queues that it polls while it waits */
	struct map awaited; /* completions so far, by queue */
	bool has_unclear_entries;
	struct map missing; /* those that never came */
};

/* The endpoint that has a name on the board. */
struct name_owner {
	struct rank *rank;
	uint64_t endpoint;
};

struct program {
	const struct dialect *dialect;
	const struct finding *finding;
	VECTOR(struct rank) ranks;
	VECTOR(struct kept_step) steps; /* in order of time */
	size_t post_count;
	struct map name_owners; /* by slot */
	VECTOR(char *) texts;
	struct phrase provider;
};

struct wording {
	enum section section;
	void (*word)(struct program *program, const struct kept_step *kept);
	const char *arguments;					 /* for that function */
	enum section (*section_of)(const struct record *record); /* where the arguments decide it */
};

struct dialect {
	const char *library, *runtime;	/* the second is a template, as helpers.h describes */
	const struct wording *wordings; /* by call */
	/* These may be NULL. */
	void (*print_macros)(const struct program *program, FILE *out);
	void (*word_start)(const struct program *program, struct listing *listing);
};

#define X(name) extern const struct dialect name##_dialect;
API_LIST(X)
#undef X
extern const char ranks_template[];

/* repro.c */
const struct dialect *dialect_of(uint32_t api);

/* steps.c. It exits on a step that a C file cannot have. */
void steps_gather(struct program *program);
void steps_free(struct program *program);

/* failure.c */
bool is_about(const struct program *program, enum finding_kind kind);
/* The evidence that tells of this moment of the process, or NULL. */
const char *evidence_of(const struct program *program, size_t process, int64_t time);
bool failure_needs_check(const struct program *program, const struct write_check *check);
/* Marks the posts that may fail, and counts what each rank must await in vain. */
void failure_prepare(struct program *program);
/* Those of the runtime's that are the failure. A program that meets another could not run. */
const char *failure_symptoms(const struct program *program);
void failure_word_start(const struct program *program, struct listing *listing);

/* schedule.c */
void schedule(struct program *program);

/* names.c: what the program calls things. An index is given on first use. */
uint64_t index_in(struct rank *rank, enum array array, uint64_t key);
struct declared *declare(struct rank *rank, enum array array, uint64_t id, uint64_t parent);
/* Exits if the tapes never open it. */
struct declared *declared_object(struct rank *rank, uint64_t id);
/* NULL if it has no tape. */
const struct name_owner *owner_of_name(const struct program *program, uint32_t slot);
/* Adds "cards[1].extent[0].addr + 64" to the last statement; or its key. */
void add_remote_address(struct program *program, struct listing *listing,
			struct remote_address address);
void add_remote_key(struct program *program, struct listing *listing,
		    struct remote_address address);
/* Calls the function for each piece of memory that a registration must make. */
void each_exposure(struct program *program, const struct kept_step *kept,
		   void (*expose)(struct program *program, const struct kept_step *kept,
				  uint64_t index, const struct extent *extent));
/* Adds this statement for each extent of the region that the step closes. */
void close_extents(const struct kept_step *kept, const char *statement);
/* What the runtime's `filled` makes the bytes of a write from. */
uint64_t seed_of(uint64_t label);
/* These last as long as the program. */
const char *say_constant(struct program *program, enum role role, uint64_t value);
const char *say_queues(struct program *program, uint64_t queues);
