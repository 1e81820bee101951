/*
 * The statements of one function. Their numbers stay apart from their text, so that statements
 * which differ only by steps in their numbers fold into loops.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/text.h"
#include "base/vector.h"

enum { MAX_NUMBERS = 16 };

/* In the text, # is a decimal number, $ a hexadecimal one, and ~ one that may be made larger. */
struct statement {
	struct phrase text;
	uint64_t numbers[MAX_NUMBERS];
	unsigned count;
	bool is_comment;
};

struct listing {
	VECTOR(struct statement) statements;
};

#define NUMBERS(...) \
	(const uint64_t[MAX_NUMBERS]) \
	{ \
		__VA_ARGS__ \
	}

/* The pattern is ours, or made of names from our own tables: never text from a tape. */
void statement_add(struct statement *statement, const char *pattern, const uint64_t *numbers);
void listing_add(struct listing *listing, const char *pattern, const uint64_t *numbers);
void listing_comment(struct listing *listing, const char *text);
void listing_print(const struct listing *listing, FILE *out);
/* Any text as lines of a comment, each after the lead. Nothing in it can end the comment. */
void print_comment_lines(FILE *out, const char *lead, const char *text);
