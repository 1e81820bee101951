#include "interpose/ofi/av_indexes.h"

#include "runtime/recorder.h"
#include "runtime/system.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static uint64_t lowest_free(struct av_indexes *indexes)
{
	while (indexes->first_word < indexes->words && !indexes->free[indexes->first_word])
		indexes->first_word++;
	if (indexes->first_word == indexes->words)
		return indexes->end;
	return indexes->first_word * 64 +
	       (uint64_t)__builtin_ctzll(indexes->free[indexes->first_word]);
}

uint64_t av_indexes_take(struct av_indexes *indexes, const uint64_t *told)
{
	lock_take(&indexes->lock);

	uint64_t index = told ? *told : lowest_free(indexes);

	if (index / 64 < indexes->words)
		indexes->free[index / 64] &= ~(UINT64_C(1) << index % 64);
	indexes->end += index == indexes->end;
	lock_release(&indexes->lock);
	return index;
}

static bool grow(struct av_indexes *indexes)
{
	PRESERVE_CALLER_STATE;
	size_t words = indexes->end / 32 + 1;
	uint64_t *larger = reallocarray(indexes->free, words, sizeof(*larger));

	if (!larger) {
		recorder_give_up("cannot follow an address vector");
		return false;
	}
	memset(larger + indexes->words, 0, (words - indexes->words) * sizeof(*larger));
	indexes->free = larger;
	indexes->words = words;
	return true;
}

void av_indexes_give_back(struct av_indexes *indexes, uint64_t index)
{
	lock_take(&indexes->lock);
	if (index < indexes->end && (index / 64 < indexes->words || grow(indexes))) {
		indexes->free[index / 64] |= UINT64_C(1) << index % 64;
		indexes->first_word = MIN(indexes->first_word, index / 64);
	}
	lock_release(&indexes->lock);
}
