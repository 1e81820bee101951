/*
 * A worker keeps the recorded order of all steps, through shared memory. A C file has meetings of
 * all ranks instead, wherever the order is one that a provider or a check can notice. The steps
 * between two meetings are a phase.
 */
#pragma once

#include "report/repro/program.h"

/* The latest steps of one rank in a phase, by their places in the program from one; or zero. */
struct latest {
	size_t send, receive, arrival;
};

struct phase_steps {
	const struct kept_step *first, *last;
	struct latest *latest; /* by rank */
	VECTOR(const struct write_check *) checks;
};

/* A long program has fewer meetings, or its statements would not fold into loops. */
bool is_long(const struct program *program);
/* For a phase that has a step. */
bool phase_ends_before(const struct program *program, const struct phase_steps *phase,
		       const struct kept_step *kept);
void phase_add(const struct program *program, struct phase_steps *phase,
	       const struct kept_step *kept);
void phase_clear(const struct program *program, struct phase_steps *phase);
