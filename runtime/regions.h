/* The memory that peers may write. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct exposed_region {
	uint64_t region, domain;
	uintptr_t start;
	uint64_t len;
	uint64_t remote_start; /* what a writer calls the first byte */
	bool counted;	       /* the program has learnt of writes from a counter, and may use them
				  unannounced */
};

extern _Atomic unsigned exposed_region_count;

/* A region that is exposed again grows to hold both ranges. */
void regions_expose(const struct exposed_region *exposed);
void regions_withdraw(uint64_t region);
void regions_note_counted(uint64_t domain);
/* The newest region that holds the address. */
bool regions_find(uintptr_t address, struct exposed_region *exposed);
/* The domain's region, if it has just one. */
bool regions_sole(uint64_t domain, struct exposed_region *exposed);
