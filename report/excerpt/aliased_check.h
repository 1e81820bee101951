/*
 * Findings quote hosts, command lines and the paths of tapes. In a finished sentence those cannot
 * be told from the words around them, so the rules are shown the stand-ins instead.
 */
#pragma once

#include "check/check.h"
#include "report/excerpt/alias.h"

/* Without aliases it is check_run. The tapes are as before when it returns. */
void check_with_aliases(const struct check_request *request, struct aliases *aliases,
			struct report *report);
