/* A tape from a stranger must not exhaust the machine, so a replay takes at most half of it. */
#pragma once

#include "base/text.h"

#include <stdbool.h>
#include <sys/types.h>

enum { MAX_WORKERS = 1024, MAX_WORKER_THREADS = 8192 };

struct budget {
	const char *folder;
	uint64_t memory, disk; /* that were free at the start */
	int64_t last_look;
};

void budget_start(struct budget *budget, const char *folder);
/* Makes the calling worker the first that the kernel kills for memory. */
void budget_join(void);
bool budget_is_due(struct budget *budget, size_t workers);
uint64_t budget_memory_of(pid_t worker);
/* What the workers, which take this much memory, have too much of; or nothing. */
struct phrase budget_excess(const struct budget *budget, uint64_t memory);
