#pragma once
/* What can differ between two runs of one program. */

#include "check/report.h"

/* In the order in which a difference is likely to be a cause. */
enum topic {
	TOPIC_OUTCOME,
	TOPIC_VERSION,
	TOPIC_LIMIT,
	TOPIC_PROVIDER,
	TOPIC_ENVIRONMENT,
	TOPIC_GRANT
};

struct trait_of_run {
	enum topic topic;
	char *name, *value;
};

struct setup_call {
	enum call call;
	int64_t result;
	uint64_t site;
};

/* Of a run, as its first process that failed shows it, or else its first process. */
struct profile {
	const struct tape *tape;
	size_t process;
	bool failed;
	VECTOR(struct trait_of_run) traits;
	VECTOR(struct setup_call) calls;
};

/* Takes the run's process of that rank, if it has one. */
void profile_make(struct profile *profile, const struct tapeset *set, const struct report *report,
		  size_t run, uint64_t rank);
/* NULL if the run has no such trait. */
const char *profile_value(const struct profile *profile, const char *name);
void profile_free(struct profile *profile);
const char *topic_name(enum topic topic);
