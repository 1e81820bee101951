/* Which processes and exchanges of a survey go into an excerpt. */
#pragma once

#include "report/excerpt/survey.h"

struct choice {
	const struct survey *survey;
	bool *processes;
	struct map exchanges; /* by number */
};

enum process_scope {
	SCOPE_INVOLVED, /* the processes that the finding mentions, and their partners in it */
	SCOPE_RUN,	/* all those of its run */
};

/* What the finding mentions, and up to this many of the exchanges nearest to it. */
void choice_around(struct choice *choice, const struct survey *survey, enum process_scope scope,
		   size_t count);
void choice_copy(struct choice *copy, const struct choice *choice);
/* Both take an announced write together with its announcement. */
void choice_add(struct choice *choice, const struct exchange *exchange);
void choice_drop(struct choice *choice, const struct exchange *exchange);
void choice_drop_process(struct choice *choice, size_t process);
size_t choice_process_count(const struct choice *choice);
void choice_free(struct choice *choice);

static inline bool choice_has(const struct choice *choice, const struct exchange *exchange)
{
	return map_get(&choice->exchanges, exchange->number);
}
