/* Text for people. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Returned by value, so that a call can stand in an argument list: printf("%s", f(x).text). */
struct phrase {
	char text[512];
};

struct phrase phrase(const char *pattern, ...) __attribute__((format(printf, 1, 2)));
void phrase_add(struct phrase *phrase, const char *pattern, ...)
	__attribute__((format(printf, 2, 3)));
struct phrase phrase_duration(int64_t nanoseconds);
struct phrase phrase_size(uint64_t bytes);
struct phrase phrase_rate(double bytes_per_second);
struct phrase phrase_count(uint64_t count, const char *singular, const char *plural);

/* "100k", "1.5 MB", "64MiB". Zero if it is no size. */
uint64_t parse_size(const char *text);
/* "500ms", "2s", "1.5m", "1h", or seconds. Zero if it is no duration. */
int64_t parse_duration(const char *text);
/* Replaces control characters and broken UTF-8, so that foreign text stays text. */
void text_sanitize(char *text, size_t size);
char *text_copy(const void *bytes, size_t size);
