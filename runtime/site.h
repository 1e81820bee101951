/* Call sites. Each gets a number, and its stack is put on the tape the first time. */
#pragma once

#include "runtime/thread.h"

/* May append records, so call it before reserving one. Zero is no site. */
uint64_t site_of(struct thread *thread, struct caller caller);
void sites_forget(void);
