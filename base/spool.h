/* Sorts any number of items in little memory: sorted runs go to a temporary file, and are merged.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/vector.h"

struct spool_run {
	off_t next, end;
	unsigned char *items;
	size_t at, size;
};

/* All zeros but the first three members is an empty one. */
struct spool {
	const char *folder;
	size_t item_size;
	int (*compare)(const void *, const void *);
	VECTOR(unsigned char) batch;
	VECTOR(struct spool_run) runs; /* a heap, once reading has begun */
	FILE *file;
	bool reading;
};

void spool_add(struct spool *spool, const void *item);
/* The least item, or NULL. Nothing may be added afterwards. */
const void *spool_peek(struct spool *spool);
void spool_pop(struct spool *spool);
void spool_free(struct spool *spool);
