/* A connection could not be made, and that was the end of its process. A part of setup-failure. */
#pragma once

#include "check/rules/rules.h"

/* A process that lives this long after a failure has coped with it. */
#define OUTLIVED (3 * WAITING)

/* `failed_call` is another fatal call of the set-up, or NULL. True if that needs no report. */
bool report_failed_connection(struct inquiry *inquiry, const struct model *model,
			      const struct process *process, const struct origin *failed_call);
