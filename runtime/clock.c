#include "runtime/clock.h"

#include "runtime/system.h"

#include <string.h>

enum { READING_ATTEMPTS = 3 };

#define CALIBRATION (100 * MICROSECOND)

struct clock tape_clock;

struct clock_reading clock_read_both(void)
{
	struct clock_reading best = {0};
	int64_t narrowest = INT64_MAX;

	/* Losing the CPU between the two clocks would spoil a single reading. */
	for (int attempt = 0; attempt < READING_ATTEMPTS; attempt++) {
		int64_t before = clock_ticks();
		int64_t nanoseconds = time_now();
		int64_t width = clock_ticks() - before;

		if (width < narrowest) {
			narrowest = width;
			best = (struct clock_reading){before + width / 2, nanoseconds};
		}
	}
	return best;
}

void clock_start(void)
{
#ifdef __x86_64__
	char source[32];

	system_read_line("/sys/devices/system/clocksource/clocksource0/current_clocksource", source,
			 sizeof(source));
	tape_clock.cycles = !strcmp(source, "tsc");
#endif
	struct clock_reading first = clock_read_both(), last;

	do
		last = clock_read_both();
	while (last.nanoseconds - first.nanoseconds < CALIBRATION);
	tape_clock.millisecond = (int64_t)((double)(last.ticks - first.ticks) * MILLISECOND /
					   (double)(last.nanoseconds - first.nanoseconds));
}
