/* The memory that peers may write or read. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct exposed_region {
	uint64_t region, domain;
	uintptr_t start;
	uint64_t len;
	uint64_t remote_start; /* what a peer calls the first byte */
	bool readable, writable;
	/* The program has learnt of writes from a counter, and may use them unannounced. */
	bool counted;
};

extern _Atomic unsigned writable_region_count;

/* A region that is exposed again grows to hold both ranges. True if it is new. */
bool regions_expose(const struct exposed_region *exposed);
/* False if it was not exposed. */
bool regions_withdraw(uint64_t region, struct exposed_region *exposed);
void regions_note_counted(uint64_t domain);
/* The newest writable region that holds the address. */
bool regions_find(uintptr_t address, struct exposed_region *exposed);
/* The domain's writable region, if it has just one. */
bool regions_sole(uint64_t domain, struct exposed_region *exposed);
/* The newest is at zero. It takes no lock, which a thread that has crashed may hold. */
bool regions_by_age(unsigned age, struct exposed_region *exposed);
