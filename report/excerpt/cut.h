/*
 * Cuts tapes down to a choice of processes and exchanges, and keeps them valid: all set-up stays,
 * a read that brought what is left out becomes one that brought nothing, and counters count what is
 * left. Call sites become names.
 */
#pragma once

#include "check/identity.h"
#include "report/excerpt/alias.h"
#include "report/excerpt/choice.h"

struct cut_options {
	bool whole; /* every record of the chosen processes, at its own time */
	bool with_payloads;
	bool hurried; /* idle time goes too, but for the waits that show the finding */
	uint64_t
		largest; /* if not zero: longer transfers are made this long, and lose their sums */
	struct aliases *aliases;
	/* For the tapes of a replay: the recording, which has their ranks and call sites. */
	const struct tapeset *recording;
	struct symbols *symbols;
};

/* An excerpt, in memory, and what check finds in it. */
struct excerpt {
	struct tapeset set;
	struct report report;
};

void excerpt_cut(struct excerpt *excerpt, const struct choice *choice,
		 const struct cut_options *options);
/* The last part of a flight recorder's tapes, without the operations that the edge has cut in two.
 */
void excerpt_trim_edges(struct excerpt *excerpt, struct tapeset *set);
void excerpt_free(struct excerpt *excerpt);
