/* What a check found. */
#pragma once

#include "check/kinds.h"
#include "check/subject.h"
#include "check/symbols.h"
#include "check/traffic.h"

enum { MAX_SUBJECTS = 3 };

enum blame { BLAME_UNKNOWN, BLAME_APPLICATION, BLAME_PROVIDER, BLAME_SYSTEM };

/* A call that a line of evidence tells of. */
struct mention {
	size_t line, process;
	enum call call;
	int64_t time;
	const struct user_place *place;
	bool is_last_act; /* it only tells what a process did last */
};

/* The part that a call plays in a finding. */
enum call_role {
	AS_TRANSMIT,
	AS_RECEIVE,
	AS_WAIT,
	AS_SETUP,
	AS_ANNOUNCEMENT, /* the message that points at a write, or the flag behind it */
	AS_EARLIER,	 /* the operation that another one collides with */
	CALL_ROLE_COUNT
};

struct role_call {
	bool present;
	enum call call;
	size_t process;
	uint64_t site;
	int64_t time;
};

/* What a rule has seen, once or `count` times. */
struct claim {
	enum cause cause; /* it implies the kind */
	enum severity severity;
	enum blame blame;
	int64_t time;
	uint64_t key; /* claims that agree in this, and in cause, severity and blame, are repeats */
	uint64_t count;
	bool is_guess; /* it stands only for a run that ended badly, and shows no other cause */
	/* Any may be NULL. The role of the first two follows from what they do. */
	const struct origin *calls[2], *announcement, *earlier;
	struct subject subjects[MAX_SUBJECTS];
};

struct finding {
	/* Its identity. */
	enum finding_kind kind;
	enum cause cause;
	struct role_call calls[CALL_ROLE_COUNT];

	struct subject subjects[MAX_SUBJECTS]; /* of its first claim; report_names knows all */
	size_t serial;
	bool is_guess;
	bool is_remainder; /* it counts all claims of its cause that found no room */
	enum severity severity;
	enum blame blame;
	uint64_t count;
	int64_t time;
	bool waited;	 /* it shows only if a replay keeps the length of the waits that follow */
	bool leads;	 /* the report, unless a set-up failure does */
	bool is_symptom; /* of any error before it */
	bool in_users_terms; /* of a runtime, whose user does not choose the provider */
	int64_t weight;	     /* among those of its kind */
	struct phrase summary, advice;
	VECTOR(char *) evidence;
	VECTOR(struct mention) mentions;
	/* A --fault that would imitate it, or empty. */
	struct phrase imitation;
	/* Of a data-mismatch. */
	enum nature nature;
	uint64_t offset;
	/* Of a bandwidth-anomaly at one size. */
	enum action action;
	uint64_t size;
};

/* One process in a stall. */
struct standing {
	char *name;
	const char *state;
	char *awaits; /* NULL if it waits for nothing */
	char *site;
	int64_t since;
	int64_t on;	    /* a process, or negative */
	int64_t peer;	    /* of the awaited operation, even if it is not that one's turn */
	char *call, *place; /* a runtime's entry, and the user's line; either may be NULL */
};

/* The call of the set-up that failed or crashed, in one process. */
struct fatal_call {
	size_t process;
	enum call call;
	int64_t time;
	uint32_t thread;
	uint64_t position;
};

/* A process that a finding has counted a claim about. */
struct sighting {
	struct finding *finding;
	size_t process;
};

struct report {
	size_t processes;
	struct tally tally;
	bool is_of_replay;
	int64_t duration;    /* from the first post to the last post or completion */
	int64_t uncertainty; /* as in the model */
	VECTOR(struct finding *) findings;
	struct map by_key;
	struct map subjects; /* to the kinds that name each, as bits */
	struct map sightings;
	uint32_t per_cause[CAUSE_COUNT];
	VECTOR(struct fatal_call) fatal_calls;
	struct finding *being_written;
	VECTOR(struct standing) standstill; /* by process, if there is a stall */
	VECTOR(size_t) runs;		    /* by process, numbered from one in order of time */
	VECTOR(enum cause) unseen;	    /* by process, or empty; see may_talk_unseen */
	size_t run_count;
	size_t unread_files;
	struct phrase excerpt_of; /* what the tapes were cut from, or empty */
	struct traffic traffic;
	struct symbols symbols; /* it owns the places */
};

const char *call_role_name(enum call_role role);
const char *severity_name(enum severity severity);
/* "error:stall" */
struct phrase finding_key(const struct finding *finding);
const char *blame_name(enum blame blame);
const char *nature_name(enum nature nature);
const char *unverified_text(enum unverified reason);
uint64_t tally_unverified(const struct tally *tally);
/* What would verify more, if most payloads are unverified; else NULL. */
const char *tally_remedy(const struct tally *tally);

/* Repeats fold into one finding. Returns it only the first time, to be filled in. */
struct finding *report_add(struct report *report, const struct claim *claim);
/* The finding that has counted the claim. */
struct finding *report_find(const struct report *report, const struct claim *claim);
/* For a finding with more subjects than a claim holds. */
void report_add_subject(struct report *report, enum finding_kind kind, struct subject subject);
/* Whether a finding of one of the kinds, a bit for each, has named the subject so far. */
bool report_names(const struct report *report, uint64_t kinds, struct subject subject);
/* Unless another call has that role. */
void finding_give_role(struct finding *finding, enum call_role role, const struct origin *origin);
void finding_add(struct finding *finding, const char *pattern, ...)
	__attribute__((format(printf, 2, 3)));
void report_remove(struct report *report, size_t index);
void report_sort(struct report *report);
bool report_has(const struct report *report, enum finding_kind kind, enum severity least);
bool report_has_errors(const struct report *report);
void report_free(struct report *report);
