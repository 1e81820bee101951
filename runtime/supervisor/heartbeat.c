#include "runtime/supervisor/heartbeat.h"

#include "base/time.h"
#include "runtime/supervisor/process.h"

#include <sys/param.h>
#include <unistd.h>

enum { PF_SIGNALED = 0x400 };

void heartbeat_note(struct heartbeat *heartbeat, int pid, int64_t now)
{
	uint64_t fields[STAT_USER_TIME + 2 - STAT_FLAGS];

	if (thread_is_in(pid, pid, "Z") || !process_stat(pid, STAT_FLAGS, fields, countof(fields)))
		return;
	/* Unpinning much memory, or dumping core, takes seconds that are no part of any wait. */
	if (fields[0] & PF_SIGNALED) {
		heartbeat->ring->flags |= RING_DYING;
		return;
	}

	const uint64_t *times = &fields[STAT_USER_TIME - STAT_FLAGS];

	if (heartbeat->seen && now - heartbeat->seen >= SECOND / 10) {
		double share = (double)(times[0] + times[1] - heartbeat->cpu_ticks) /
			       (double)sysconf(_SC_CLK_TCK) * SECOND /
			       (double)(now - heartbeat->seen);

		heartbeat->ring->busy = (uint32_t)MIN(share * 100, UINT16_MAX) + 1;
	}
	if (!heartbeat->seen || now - heartbeat->seen >= SECOND / 10) {
		heartbeat->cpu_ticks = times[0] + times[1];
		heartbeat->seen = now;
	}
	heartbeat->ring->heartbeat = now;
}
