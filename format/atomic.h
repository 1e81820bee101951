/*
 * The atomics of a replay. They keep the recorded operation and type, and their operands follow
 * from a label, so that whoever knows the value before one knows the value after it. What a swap
 * compares with is zero. A value is the bits of one element.
 */
#pragma once

#include "format/calls.h"

struct atomic {
	uint8_t op;   /* in libfabric's numbers */
	uint8_t size; /* of an element; zero if its values are not followed */
	bool is_signed, is_real;
};

struct atomic atomic_of(const struct post_record *post);
bool atomic_only_reads(struct atomic atomic);
/* Whether two of them leave the same value in either order. */
bool atomics_commute(struct atomic first, struct atomic second);

uint64_t atomic_operand(struct atomic atomic, uint64_t label);
/* False if the result is not known. */
bool atomic_apply(struct atomic atomic, uint64_t label, uint64_t *value);
/* The element that a write with this label has put at that offset. False if it is not known. */
bool atomic_value_of_write(struct atomic atomic, uint64_t label, uint64_t offset, uint64_t *value);

static inline uint64_t word_at(const void *bytes, size_t size)
{
	uint64_t word = 0;

	memcpy(&word, bytes, size < sizeof(word) ? size : sizeof(word));
	return word;
}
