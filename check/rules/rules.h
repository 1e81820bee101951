/* A rule is an observer of the model, one to a file. Its `self` is the inquiry. */
#pragma once

#include "check/report.h"
#include "check/symbols.h"

#include <inttypes.h>

struct inquiry {
	struct report *report;
	const struct tapeset *set, *recording;
	struct symbols symbols;
	struct map memory; /* what the rules keep, by keys of their own */
};

extern const struct observer bandwidth_anomaly_rule, buffer_reuse_rule, completion_mismatch_rule,
	context_reuse_rule, data_mismatch_rule, duplicate_completion_rule, early_completion_rule,
	error_completion_rule, incomplete_tape_rule, lost_message_rule, ordering_hazard_rule,
	provider_choice_rule, qp_mismatch_rule, queue_overflow_rule, receiver_not_ready_rule,
	rma_range_rule, setup_failure_rule, stall_rule, thread_violation_rule;

/* The wording that the rules share. */
struct phrase say_process(const struct inquiry *inquiry, const struct process *process);
struct phrase say_moment(int64_t time);
/* "rank 0 at 1.200000 s: WHAT, in FUNCTION (FILE:LINE)", for the next line of evidence. */
struct phrase say_event(struct inquiry *inquiry, const struct origin *origin, const char *what);
/* "fi_tsend of 64 B with tag 0x1 to rank 1" */
struct phrase say_operation(const struct inquiry *inquiry, const struct operation *operation);
struct phrase say_post(struct inquiry *inquiry, const struct operation *operation);
/* Empty if it is not known. */
const char *say_site(struct inquiry *inquiry, const struct origin *origin);
/* The fields that are not zero, by name. */
struct phrase say_fields(const struct record *record);
/* The hints may be NULL. */
struct phrase say_request(const struct getinfo_record *call, const struct info_record *hints,
			  const struct tape *tape);
struct phrase say_error(const struct completion_record *entry);
struct phrase say_ending(const struct process *process);

/* Equal for the same call from the same line, in whichever process. */
uint64_t key_of_origin(struct inquiry *inquiry, const struct origin *origin);
/* Whether the process's tape has all that it did. */
bool is_whole(const struct process *process);
