/*
 * The payloads of a replay, which say whose they are.
 *
 * A label is an operation's number above a shade of 1 to 15. Every byte has the shade in its high
 * half, so it differs from zeroed memory and from any byte of another shade. The low halves of each
 * group of 16 bytes spell the number, scrambled by the group's place.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	PATTERN_GROUP = 16,
	PATTERN_SHADES = 15,
	/* Payloads this short may be too damaged to name themselves, so a replay records their
	   bytes, unless they are whole. */
	PATTERN_SHORT = 128,
};

static inline uint64_t label_make(uint64_t number, unsigned shade)
{
	return number << 4 | shade;
}

static inline uint64_t label_number(uint64_t label)
{
	return label >> 4;
}

static inline unsigned label_shade(uint64_t label)
{
	return label & 0xf;
}

/* Writes the bytes that a payload has from this offset on. */
void pattern_fill(void *to, size_t len, uint64_t label, uint64_t offset);
/* The label whose group this is, if it stands at this offset; else zero. */
uint64_t pattern_label(const void *group, uint64_t offset);
/* Whether a short payload is all of some label's. One group is not, as damage gives another label.
 */
bool pattern_is_whole(const void *bytes, size_t len);
/* Counts the bytes that differ from the pattern, and finds the first. */
size_t pattern_compare(const void *bytes, size_t len, uint64_t label, uint64_t offset,
		       size_t *first);
