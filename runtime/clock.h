/* The clock of a tape: the cycle counter where the kernel itself trusts it. */
#pragma once

#include "base/time.h"

#include <stdbool.h>

/* Ticks of about ten nanoseconds make most differences of time one or two bytes. */
enum { CYCLES_SHIFT = 5, NANOSECONDS_SHIFT = 3 };

struct clock {
	bool cycles;
	int64_t millisecond; /* in ticks */
};

struct clock_reading {
	int64_t ticks, nanoseconds;
};

extern struct clock tape_clock;

static inline int64_t clock_ticks(void)
{
#ifdef __x86_64__
	if (__builtin_expect(tape_clock.cycles, true))
		return (int64_t)(__builtin_ia32_rdtsc() >> CYCLES_SHIFT);
#endif
	return time_now() >> NANOSECONDS_SHIFT;
}

static inline int64_t clock_nanoseconds(int64_t ticks)
{
	return (int64_t)((double)ticks * MILLISECOND / (double)tape_clock.millisecond);
}

void clock_start(void);
struct clock_reading clock_read_both(void);
