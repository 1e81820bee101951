/* Builds and runs a C file on this machine, and holds what it shows against a replay. */
#pragma once

#include "replay/replay.h"

struct trial {
	const char *text, *library;
	struct tapeset *set;
	const struct finding *finding; /* NULL if the file should pass */
	struct replay_request replay;  /* its faults are for the file too */
};

enum trial_outcome {
	TRIAL_NOT_BUILT,
	TRIAL_NOT_RUN, /* nor did the replay show the failure */
	TRIAL_PASSES,
	TRIAL_FAILS,
	TRIAL_DISAGREES, /* with the replay */
};

struct trial_result {
	enum trial_outcome outcome;
	struct phrase said; /* by the compiler or the file */
};

/* An interrupt ends the command, after all is cleaned up. */
struct trial_result trial_run(const struct trial *trial);
