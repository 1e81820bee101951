/* A program need not ask which index an address gets in a table: it is the lowest that is free. */
#pragma once

#include "runtime/lock.h"

#include <stddef.h>
#include <stdint.h>

struct av_indexes {
	struct lock lock;
	uint64_t end;	/* above all that were given out */
	uint64_t *free; /* a bit for each */
	size_t words, first_word;
};

/* `told` is what the provider has said that it is, or NULL. */
uint64_t av_indexes_take(struct av_indexes *indexes, const uint64_t *told);
void av_indexes_give_back(struct av_indexes *indexes, uint64_t index);
