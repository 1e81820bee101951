#include "format/pattern.h"

#include "base/speed.h"

#include <string.h>
#include <sys/param.h>

#define LOW_HALVES UINT64_C(0x0f0f0f0f0f0f0f0f)
#define EACH_BYTE UINT64_C(0x0101010101010101)

enum { COMPARED_AT_ONCE = 4096 };

static uint64_t scrambler(uint64_t offset)
{
	return offset / PATTERN_GROUP * 0x9e3779b97f4a7c15;
}

static void make_group(uint64_t group[2], uint64_t label, uint64_t offset)
{
	uint64_t spelt = label ^ scrambler(offset), shade = (label_shade(label) << 4) * EACH_BYTE;

	group[0] = (spelt & LOW_HALVES) | shade;
	group[1] = (spelt >> 4 & LOW_HALVES) | shade;
}

/*
 * Goes through whole pairs of groups, and returns how many bytes that were. It fills them; or it
 * compares them, and then returns zero if any differs.
 */
static ALWAYS_INLINE size_t run_pairs(bool fills, char *bytes, size_t len, uint64_t label,
				      uint64_t offset)
{
	typedef uint64_t pair __attribute__((vector_size(2 * PATTERN_GROUP)));
	uint64_t shade = (label_shade(label) << 4) * EACH_BYTE, first = scrambler(offset),
		 second = scrambler(offset + PATTERN_GROUP);
	pair scramblers = {first, first, second, second}, differences = {0}, found;
	size_t done = 0;

#pragma GCC unroll 4
	for (; done + sizeof(pair) <= len; done += sizeof(pair)) {
		pair expected = ((scramblers ^ label) >> (pair){0, 4, 0, 4} & LOW_HALVES) | shade;

		if (fills) {
			memcpy(bytes + done, &expected, sizeof(pair));
		} else {
			memcpy(&found, bytes + done, sizeof(pair));
			differences |= found ^ expected;
		}
		scramblers += scrambler(sizeof(pair));
	}
	return differences[0] | differences[1] | differences[2] | differences[3] ? 0 : done;
}

#ifdef __x86_64__
static __attribute__((target("avx2"))) size_t run_wide_pairs(bool fills, char *bytes, size_t len,
							     uint64_t label, uint64_t offset)
{
	return fills ? run_pairs(true, bytes, len, label, offset)
		     : run_pairs(false, bytes, len, label, offset);
}
#endif

static size_t pairs(bool fills, char *bytes, size_t len, uint64_t label, uint64_t offset)
{
	if (offset % PATTERN_GROUP)
		return 0;
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2"))
		return run_wide_pairs(fills, bytes, len, label, offset);
#endif
	return fills ? run_pairs(true, bytes, len, label, offset)
		     : run_pairs(false, bytes, len, label, offset);
}

void pattern_fill(void *to, size_t len, uint64_t label, uint64_t offset)
{
	uint64_t group[2];

	for (size_t done = 0, part; done < len; done += part) {
		size_t lead = (offset + done) % PATTERN_GROUP;

		part = pairs(true, (char *)to + done, len - done, label, offset + done);
		if (part)
			continue;
		part = MIN(PATTERN_GROUP - lead, len - done);
		make_group(group, label, offset + done);
		memcpy((char *)to + done, (char *)group + lead, part);
	}
}

uint64_t pattern_label(const void *group, uint64_t offset)
{
	uint64_t words[2], expected[2];

	memcpy(words, group, sizeof(words));

	uint64_t label =
		((words[0] & LOW_HALVES) | (words[1] & LOW_HALVES) << 4) ^ scrambler(offset);

	make_group(expected, label, offset);
	return label_shade(label) && !memcmp(words, expected, sizeof(words)) ? label : 0;
}

bool pattern_is_whole(const void *bytes, size_t len)
{
	uint64_t label = len >= (size_t)2 * PATTERN_GROUP ? pattern_label(bytes, 0) : 0, group[2];

	for (size_t done = PATTERN_GROUP; label && done < len; done += PATTERN_GROUP) {
		const char *found = (const char *)bytes + done;

		make_group(group, label, done);
		if (len - done >= PATTERN_GROUP ? memcmp(found, group, PATTERN_GROUP) != 0
						: memcmp(found, group, len - done) != 0)
			return false;
	}
	return label;
}

size_t pattern_compare(const void *bytes, size_t len, uint64_t label, uint64_t offset,
		       size_t *first)
{
	unsigned char expected[COMPARED_AT_ONCE];
	size_t wrong = 0;

	for (size_t done = 0, part; done < len; done += part) {
		const unsigned char *found = (const unsigned char *)bytes + done;
		size_t lead = (offset + done) % PATTERN_GROUP,
		       most = MIN(lead ? PATTERN_GROUP - lead : sizeof(expected), len - done);

		part = pairs(false, (char *)found, most, label, offset + done);
		if (part)
			continue;
		part = most;
		pattern_fill(expected, part, label, offset + done);
		if (!memcmp(found, expected, part))
			continue;
		for (size_t i = 0; i < part; i++)
			if (found[i] != expected[i] && !wrong++)
				*first = done + i;
	}
	return wrong;
}
