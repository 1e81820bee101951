/* Checks a recording, and from the same pass writes a plan and a script for each process. */
#pragma once

#include "check/check.h"
#include "replay/plan.h"

/* Fails only if the files cannot be written. */
bool planner_run(struct tapeset *set, const char *scratch, struct report *report,
		 struct board_shape *board);
