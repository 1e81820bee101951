/*
 * The statements of one function. Their numbers stay apart from their text, so that statements
 * which differ only by steps in their numbers fold into loops.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/vector.h"

/* In the text, # is a decimal number, $ a hexadecimal one, and ~ one that may be made larger. */
struct statement {
	char *text;
	VECTOR(uint64_t) numbers;
	bool is_comment;
};

struct listing {
	VECTOR(struct statement) statements;
};

#define NUMBERS(...) ((const uint64_t[]){__VA_ARGS__})

/*
 * These start a statement, and add to the last one. The pattern is for printf, and there is a
 * number for each mark in the result. Its strings are ours, or names from our own tables: never
 * text from a tape.
 */
void listing_add(struct listing *listing, const uint64_t *numbers, const char *pattern, ...)
	__attribute__((format(printf, 3, 4)));
void listing_extend(struct listing *listing, const uint64_t *numbers, const char *pattern, ...)
	__attribute__((format(printf, 3, 4)));
/* Closes the brace of a list whose members each end with ", ". */
void listing_end_initializer(struct listing *listing);
void listing_comment(struct listing *listing, const char *lead, const char *text);
/* How many statements the two start with alike. */
size_t listing_common_start(const struct listing *a, const struct listing *b);
void listing_print(const struct listing *listing, size_t start, size_t end, FILE *out);
void listing_free(struct listing *listing);
/* Any text as lines of a comment, each after the lead. Nothing in it can end the comment. */
void print_comment_lines(FILE *out, const char *lead, const char *text);
