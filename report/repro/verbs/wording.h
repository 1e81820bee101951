/* What the files of the dialect of verbs share. */
#pragma once

#include "report/repro/program.h"

/* settings.c: the recorded values, lowered only where the device at hand may be smaller. */
void word_device(const struct kept_step *kept, const struct program *program, uint64_t id);
void word_qp(struct program *program, const struct kept_step *kept);
void word_modify(struct program *program, const struct kept_step *kept);
void word_failed_handle(struct program *program, const struct kept_step *kept);
/* Adds the value, which is within the member of `limits` unless its call failed. */
void add_limited(const struct kept_step *kept, uint64_t value, const char *limit);

/* events.c: completion channels, and the calls that wait for acknowledgements */
void word_arming(struct program *program, const struct kept_step *kept);
void word_cq_event(struct program *program, const struct kept_step *kept);
void word_destroy(struct program *program, const struct kept_step *kept);

/* arrange.c */
void verbs_arrange(struct program *program);
/* A call on the object that never returned, after all other steps. */
void add_last_step(struct program *program, struct rank *rank, enum call call, uint64_t object);

/* manager.c, for librdmacm */
void manager_arrange(struct program *program);
void manager_word(struct program *program, const struct kept_step *kept);
/* The id of the call in which this step is nested, or on which it follows. */
uint64_t manager_id_before(const struct program *program, const struct kept_step *kept);

extern const struct dialect manager_dialect;

static inline bool is_call(const struct kept_step *kept, enum call call)
{
	return kept->step.record && kept->step.record->call == call;
}

static inline bool has_failed(const struct kept_step *kept)
{
	return kept->step.record->result < 0;
}

/* A post that failed, and that the program did not go on trying. */
static inline bool is_given_up_at(const struct program *program, const struct kept_step *kept)
{
	return kept->step.kind == STEP_FAILED_POST && !kept->step.record->repeats &&
	       is_named(program, kept);
}

/* Before a call that never returned. */
static inline void word_time_limit(const struct kept_step *kept)
{
	if (record_unfinished(kept->step.record))
		listing_add(&kept->rank->listing, NULL, "alarm(PATIENCE);");
}
