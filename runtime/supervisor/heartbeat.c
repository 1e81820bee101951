#include "runtime/supervisor/heartbeat.h"

#include "base/time.h"
#include "runtime/supervisor/process.h"

#include <sys/param.h>
#include <unistd.h>

enum { PF_SIGNALED = 0x400 };

/* On a crowded node a process that spins mostly waits for a CPU. */
static int64_t cpu_time_wanted(int pid, const uint64_t ticks[2])
{
	uint64_t kept_waiting = 0;

	read_numbers(read_start(phrase("/proc/%d/schedstat", pid).text).text, 1, &kept_waiting, 1);
	return (int64_t)(ticks[0] + ticks[1]) * (SECOND / sysconf(_SC_CLK_TCK)) +
	       (int64_t)kept_waiting;
}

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

	if (!heartbeat->seen || now - heartbeat->seen >= SECOND / 10) {
		int64_t wanted = cpu_time_wanted(pid, &fields[STAT_USER_TIME - STAT_FLAGS]);

		if (heartbeat->seen)
			heartbeat->ring->busy =
				(uint32_t)MIN(100 * MAX(wanted - heartbeat->wanted, 0) /
						      (now - heartbeat->seen),
					      UINT16_MAX) +
				1;
		heartbeat->wanted = wanted;
		heartbeat->seen = now;
	}
	heartbeat->ring->heartbeat = now;
}
