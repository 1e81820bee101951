/* Times are nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

static inline int64_t time_on(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

static inline int64_t time_now(void)
{
	return time_on(CLOCK_MONOTONIC);
}

static inline void time_sleep(int64_t duration)
{
	nanosleep(&(struct timespec){duration / SECOND, duration % SECOND}, NULL);
}
