/* What a check found. */
#pragma once

#include "check/traffic.h"

/* clang-format off */
/* In the order of a report: a cause comes before its consequences. */
#define FINDING_KINDS(X) \
	X(SETUP_FAILURE, "setup-failure") X(QP_MISMATCH, "qp-mismatch") X(RMA_RANGE, "rma-range") \
	X(THREAD_VIOLATION, "thread-violation") X(CONTEXT_REUSE, "context-reuse") \
	X(QUEUE_OVERFLOW, "queue-overflow") X(RECEIVER_NOT_READY, "receiver-not-ready") \
	X(BUFFER_REUSE, "buffer-reuse") X(DATA_MISMATCH, "data-mismatch") \
	X(EARLY_COMPLETION, "early-completion") X(COMPLETION_MISMATCH, "completion-mismatch") \
	X(DUPLICATE_COMPLETION, "duplicate-completion") X(ERROR_COMPLETION, "error-completion") \
	X(LOST_MESSAGE, "lost-message") X(STALL, "stall") X(ORDERING_HAZARD, "ordering-hazard") \
	X(BANDWIDTH_ANOMALY, "bandwidth-anomaly") X(INCOMPLETE_TAPE, "incomplete-tape") \
	X(PROVIDER_CHOICE, "provider-choice")
/* clang-format on */

enum finding_kind {
#define X(id, name) FINDING_##id,
	FINDING_KINDS(X)
#undef X
		FINDING_KIND_COUNT
};

enum severity { SEVERITY_ERROR, SEVERITY_WARNING, SEVERITY_NOTE };
enum blame { BLAME_UNKNOWN, BLAME_APPLICATION, BLAME_PROVIDER, BLAME_SYSTEM };

/* A call that a line of evidence tells of. */
struct mention {
	size_t line, process;
	enum call call;
	int64_t time;
};

struct finding {
	enum finding_kind kind;
	enum severity severity;
	enum blame blame;
	uint64_t count;
	int64_t time;
	bool waited;	/* it shows only if a replay keeps the length of the waits that follow */
	bool leads;	/* the report, unless a set-up failure does */
	int64_t weight; /* among those of its kind */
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
	int64_t on; /* a process, or negative */
};

struct report {
	size_t processes;
	struct tally tally;
	int64_t duration;    /* from the first post to the last post or completion */
	int64_t uncertainty; /* as in the model */
	VECTOR(struct finding *) findings;
	struct map by_key;
	struct finding *being_written;
	VECTOR(struct standing) standstill; /* by process, if there is a stall */
	VECTOR(size_t) runs;		    /* by process, numbered from one in order of time */
	size_t run_count;
	size_t unread_files;
	struct phrase excerpt_of; /* what the tapes were cut from, or empty */
	struct traffic traffic;
};

const char *finding_kind_name(enum finding_kind kind);
/* FINDING_KIND_COUNT if there is none. */
enum finding_kind finding_kind_named(const char *name);
const char *severity_name(enum severity severity);
/* "error:stall" */
struct phrase finding_key(const struct finding *finding);
const char *blame_name(enum blame blame);
const char *nature_name(enum nature nature);
const char *excuse_text(enum excuse excuse);
uint64_t tally_unverified(const struct tally *tally);

/* Repeats under one key fold into one finding. Returns it only the first time, to be filled in. */
struct finding *report_add(struct report *report, enum finding_kind kind, uint64_t key,
			   enum severity severity, enum blame blame, int64_t time);
void finding_add(struct finding *finding, const char *pattern, ...)
	__attribute__((format(printf, 2, 3)));
void report_remove(struct report *report, size_t index);
void report_sort(struct report *report);
bool report_has(const struct report *report, enum finding_kind kind, enum severity least);
bool report_has_errors(const struct report *report);
void report_free(struct report *report);
