/* The table of calls as a tape carries it: all that coding its records takes. */
#pragma once

#include "format/calls.h"

enum { LAYOUT_MAX_CALLS = 512, LAYOUT_MAX_TEXT = 64 * 1024, CALL_UNKNOWN = CALL_COUNT };

/* The masks have a bit for each word of the writer's record. */
struct call_layout {
	uint64_t used, sums, strings;
	uint8_t words;
	bool fact;
	/* Where this build keeps the call and each word; word 0 stands for an unknown field. */
	uint16_t call;
	uint8_t places[RECORD_MAX_WORDS];
};

struct layout {
	unsigned count;
	struct call_layout calls[LAYOUT_MAX_CALLS];
};

void layout_own(struct layout *layout);
/* Writes this build's table into LAYOUT_MAX_TEXT bytes, and returns its length. */
size_t layout_describe(char *text);
/* Reads a table, which it cuts into words in place. */
bool layout_parse(char *text, struct layout *layout);
