#include "format/pattern.h"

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

/* Two groups at a time: the low words of both, and then the high ones. */
static size_t fill_pairs(char *to, size_t len, uint64_t label, uint64_t offset)
{
	typedef uint64_t pair __attribute__((vector_size(PATTERN_GROUP)));
	uint64_t shade = (label_shade(label) << 4) * EACH_BYTE;
	pair scramblers = {scrambler(offset), scrambler(offset + PATTERN_GROUP)};
	size_t done = 0;

	for (; done + 2 * sizeof(pair) <= len; done += 2 * sizeof(pair)) {
		pair spelt = scramblers ^ label, low = (spelt & LOW_HALVES) | shade,
		     high = (spelt >> 4 & LOW_HALVES) | shade;

		memcpy(to + done, &(pair){low[0], high[0]}, sizeof(pair));
		memcpy(to + done + sizeof(pair), &(pair){low[1], high[1]}, sizeof(pair));
		scramblers += scrambler(2 * sizeof(pair));
	}
	return done;
}

void pattern_fill(void *to, size_t len, uint64_t label, uint64_t offset)
{
	uint64_t group[2];

	for (size_t done = 0, part; done < len; done += part) {
		size_t lead = (offset + done) % PATTERN_GROUP;

		part = lead ? 0 : fill_pairs((char *)to + done, len - done, label, offset + done);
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

size_t pattern_compare(const void *bytes, size_t len, uint64_t label, uint64_t offset,
		       size_t *first)
{
	unsigned char expected[COMPARED_AT_ONCE];
	size_t wrong = 0;

	for (size_t done = 0, part; done < len; done += part) {
		const unsigned char *found = (const unsigned char *)bytes + done;

		part = MIN(sizeof(expected), len - done);
		pattern_fill(expected, part, label, offset + done);
		if (!memcmp(found, expected, part))
			continue;
		for (size_t i = 0; i < part; i++)
			if (found[i] != expected[i] && !wrong++)
				*first = done + i;
	}
	return wrong;
}
