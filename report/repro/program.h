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
	enum { MEETING_IF_NEEDED, MEETING_ALWAYS, MEETING_NEVER } meeting; /* before it */
	bool waits_for_next; /* a post that is made in one call with the next */
	uint64_t number;     /* of a post, among those of its rank */
	bool may_fail, follows_refusal;
};

/* An object that the program has. */
struct declared {
	enum array array; /* ARRAY_COUNT: it has no variable */
	uint64_t index, domain;
	uint64_t queues;	    /* a bit for each that a poll of it reads */
	enum call opener;	    /* where the array does not say what it is */
	uint64_t context_counts[2]; /* that a domain's attributes have now; zero for the usual */
	uint64_t lane_bits;	    /* of a table's addresses, which choose a context */
	/* Of an endpoint. A context or an alias has the number of its endpoint as its root. */
	uint64_t prefix, table, root, transmit_queues;
	bool sends_datagrams, is_connected, has_name;
};

/* Queues, a bit for each. */
struct polled {
	uint64_t read, touched; /* the second with a count of zero */
};

struct rank {
	uint32_t index;
	const struct script *script;
	struct tape *tape;
	struct listing listing;
	size_t opening_count; /* of its first statements */
	struct map indexes[ARRAY_COUNT];
	struct map objects;    /* struct declared, by its number on the tape */
	struct map posts;      /* struct kept_step, by operation */
	struct map contacts;   /* the pairs of endpoint and peer that it has transmitted on */
	uint64_t named_region; /* the one that the failure tells of, or zero */
	uint64_t post_count, open_transmits;
	struct polled polling; /* while it waits */
	struct map awaited;    /* completions so far, by queue */
	bool has_unclear_entries, was_refused;
	struct map missing;		    /* those that never came */
	const struct write_check *unlanded; /* a write that it watched for in vain, or NULL */
};

/* The endpoint that has a name on the board. */
struct name_owner {
	struct rank *rank;
	uint64_t endpoint;
};

/* Between these times, that rank polls nothing but what it awaits. */
struct quiet {
	const struct rank *rank; /* or NULL */
	int64_t from, until;
};

struct program {
	const struct dialect *dialect;
	const struct finding *finding;
	VECTOR(struct rank) ranks;
	VECTOR(struct kept_step) steps; /* in order of time */
	size_t post_count;
	struct quiet quiet;
	struct map name_owners; /* by slot */
	VECTOR(char *) texts;
	VECTOR(struct phrase) providers;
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
	const char *more_runtime;
	void (*print_macros)(const struct program *program, FILE *out);
	void (*arrange)(struct program *program);    /* moves steps to other sections */
	const char *(*name_in_file)(enum call call); /* of the call that the file makes for it */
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
void steps_sort(struct program *program);
void steps_number_posts(struct program *program);
bool step_posts(const struct step *step, enum action action);
void steps_free(struct program *program);

/* failure.c */
bool is_about(const struct program *program, enum finding_kind kind);
/* The evidence that tells of this moment of the process, or NULL. */
const char *evidence_of(const struct program *program, size_t process, int64_t time);
bool is_named(const struct program *program, const struct kept_step *kept);
/* Only that atomic gets an operand other than zero, so its target can tell when it has come. */
bool is_named_flag(const struct program *program, const struct kept_step *kept);
/* The poll of the process that waited in vain, or NULL. */
const struct mention *failure_wait(const struct program *program);
bool failure_is_of_data(const struct program *program);
bool failure_shows_in_read(const struct program *program);
bool failure_needs_check(const struct program *program, const struct write_check *check);
/* Leaves out what followed from the failure, and marks the posts that may fail. */
void failure_prepare(struct program *program);
/* Those of the runtime's that are the failure. A program that meets another could not run. */
const char *failure_symptoms(const struct program *program);
/* The call that must crash or fail, as the runtime names it; or NULL for any. */
const char *failure_call(const struct program *program);

/* missing.c */
void missing_gather(struct program *program);
bool waits_in_vain(const struct rank *rank);

/* promise.c */
void promise_prepare(struct program *program);

/* reads.c */
bool reads_need_filling(const struct program *program, uint32_t extent);
/* For any post that has completed. */
void reads_word_check(const struct program *program, const struct kept_step *read);

/* waits.c */
void word_wait(struct program *program, const struct kept_step *kept);
void word_check(struct rank *rank, const char *function, const struct write_check *check);
void word_flag(const struct program *program, struct rank *rank, const struct flag *flag);
void word_strictness(struct rank *rank);
void word_vain_waits(struct rank *rank);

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
const char *say_queues(struct program *program, struct polled polled);
