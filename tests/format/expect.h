#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define EXPECT(condition) \
	((condition) ? (void)0 : expectation_failed(__FILE__, __LINE__, #condition))

static inline _Noreturn void expectation_failed(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: %s does not hold\n", file, line, condition);
	exit(1);
}

/* The same numbers on every run. */
static inline uint64_t next_random(void)
{
	static uint64_t state = 1;

	state ^= state << 13;
	state ^= state >> 7;
	return state ^= state << 17;
}
