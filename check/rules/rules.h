/*
 * A rule reads the model and makes claims of one kind, from one file. Its `self` is its inquiry.
 *
 * The model may be ahead of the event that a rule hears of. So a rule compares a time with
 * `model->now`, and does not take a time that is set for one that has passed.
 */
#pragma once

#include "check/symbols.h"
#include "check/wording.h"

#include <inttypes.h>

struct rule {
	struct observer on;
	size_t per_process; /* the size of an element of `processes` in its inquiry */
};

#define X(id, name, ...) extern const struct rule name##_rule;
FINDING_KINDS(X)
#undef X

struct inquiry {
	enum finding_kind kind;
	uint64_t explained_by;
	struct report *report;
	const struct tapeset *set, *recording;
	struct symbols *symbols;

	/* The rule's own state. It starts as zeros, and is freed for it. */
	void *processes;
	struct map memory;
};

/* Whether a finding of a kind that explains this rule's has named the subject. */
static inline bool is_explained(const struct inquiry *inquiry, struct subject subject)
{
	return report_names(inquiry->report, inquiry->explained_by, subject);
}

/* How often a rule may compare a send with a receive there. It keeps the work linear. */
uint64_t comparisons_allowed(const struct receive_queue *receive_queue);
/* Says in the report that the rule gave up, and so may have missed something. */
void note_limit(struct inquiry *inquiry, const char *what);

/* The wording that the rules share. */
struct phrase say_process(const struct inquiry *inquiry, const struct process *process);
struct phrase say_moment(int64_t time);
/* "rank 0 at 1.200000 s: WHAT, in FUNCTION (FILE:LINE)", for the next line of evidence. */
struct phrase say_event(struct inquiry *inquiry, const struct origin *origin, const char *what);
/* "CALL of 64 B with tag 0x1 to rank 1" */
struct phrase say_operation(const struct inquiry *inquiry, const struct operation *operation);
struct phrase say_post(struct inquiry *inquiry, const struct operation *operation);
/* Empty if it is not known. */
const char *say_site(struct inquiry *inquiry, const struct origin *origin);
/* The first wrong byte, or its block. */
struct phrase say_bad_place(const struct mismatch *mismatch);
/* Why the second of two one-sided operations may take effect first. */
struct phrase say_lack_of_order(const struct operation *first, const struct operation *second);
/* The fields that are not zero, by name. */
struct phrase say_fields(const struct record *record);
struct phrase say_error(const struct completion_record *entry);
struct phrase say_ending(const struct process *process);

/* For a replay, that of the recorded call. */
const struct user_place *place_of_origin(const struct inquiry *inquiry,
					 const struct origin *origin);
/* Whether a runtime or another shared library made the call. */
bool is_in_library(const struct inquiry *inquiry, const struct origin *origin);
/* Equal for the same call from the same line, in whichever process. */
uint64_t key_of_origin(struct inquiry *inquiry, const struct origin *origin);
/* Whether the process's tape has all that it did. */
bool is_whole(const struct process *process);
/* Whether traffic between the two may have passed the recorder. `b` may be NULL, for anybody. Only
 * rules that unseen-traffic explains can ask, and only at the end. */
bool may_talk_unseen(struct inquiry *inquiry, const struct process *a, const struct process *b);
