/* A child that may come from a stranger's tape: it has a replay's budget, and a limit of time. */
#pragma once

#include "base/text.h"

enum { EXIT_CANNOT_START = 127 };

struct bounded {
	const char *folder; /* its working and temporary folder */
	int64_t longest;
	int (*run)(const void *self); /* in the child; it returns the exit status */
	const void *self;
};

struct bounded_result {
	int status;	    /* negative if it was stopped or killed */
	struct phrase said; /* the line of its output that tells most, or why it was stopped */
};

/* Between interrupt_defer and interrupt_allow. Nothing that it started outlives it. */
struct bounded_result bounded_run(const struct bounded *bounded, const char *telling_word);
