/* When regions get their snapshots, and how much those may cost. */
#pragma once

#include "runtime/regions.h"
#include "runtime/thread.h"

/* After a registration that gives peers access. The thread may be NULL, here and below. */
void exposure_begin(struct thread *thread, const struct exposed_region *region);
/* Before the region is closed. */
void exposure_end(struct thread *thread, uint64_t region);
/* For the regions that are left when the process ends. Only the first call counts. */
void exposures_finish(bool ends_badly);
/* How long that took, in ticks, which is no part of the process's life. */
int64_t exposures_delay(void);
/* Known only under --readback: no other process can have stored into any region. */
bool exposures_were_private(void);
