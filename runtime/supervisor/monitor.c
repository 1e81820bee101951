#include "runtime/supervisor/monitor.h"

#include "base/time.h"
#include "format/hash.h"
#include "format/tape.h"
#include "runtime/supervisor/heartbeat.h"
#include "runtime/supervisor/process.h"
#include "runtime/supervisor/salvage.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <unistd.h>

#define WRITING_INTERVAL (5 * SECOND)

enum { EAGER_CALLS = 100, SLOW_CALLS = 25, MAX_MONITORED = 1024, MAX_DEPTH = 8 };

/* What counts retries and congestion in the drivers of mlx5, rxe and EFA, and on any InfiniBand
 * port. */
static const char counters_pattern[] =
	"/sys/class/infiniband/*/ports/*/{hw_counters/"
	"{local_ack_timeout_err,rnr_nak_retry_err,out_of_buffer,"
	"out_of_sequence,packet_seq_err,np_cnp_sent,completer_retry_err,rcvd_rnr_err,rcvd_seq_err,"
	"retrans_pkts},counters/{port_xmit_wait,port_xmit_discards,link_error_recovery}}";

static char *path_of(const char *folder, int pid, const char *suffix)
{
	struct utsname system;

	uname(&system);
	return format("%s/%s-%d%s", folder, system.nodename, pid, suffix);
}

static void adopt(struct monitor *monitor, int pid)
{
	char *path = path_of(monitor->rings, pid, ".1" RING_SUFFIX);
	int file = open(path, O_RDWR | O_CLOEXEC);
	void *ring = MAP_FAILED;
	struct stat status;

	if (file >= 0 && !fstat(file, &status) && status.st_size == sizeof(struct ring))
		ring = mmap(NULL, offsetof(struct ring, records), PROT_READ | PROT_WRITE,
			    MAP_SHARED, file, 0);
	if (file >= 0)
		close(file);
	if (ring != MAP_FAILED) {
		((struct heartbeat *)map_obtain(&monitor->processes, (uint64_t)pid,
						sizeof(struct heartbeat)))
			->ring = ring;
	}
	if (ring != MAP_FAILED && !monitor->tape) {
		monitor->tape = path_of(monitor->folder, pid, TAPE_SUFFIX);
		monitor->first_ring = ring;
	}
	free(path);
}

static void search_family(struct monitor *monitor, int pid, unsigned depth)
{
	struct pids children = depth < MAX_DEPTH ? process_children(pid) : (struct pids){0};

	if (!map_get(&monitor->processes, (uint64_t)pid) &&
	    monitor->processes.count < MAX_MONITORED)
		adopt(monitor, pid);
	vector_each(child, &children.list)
		search_family(monitor, *child, depth + 1);
	vector_free(&children.list);
}

static bool claim_node(struct monitor *monitor)
{
	struct sockaddr_un name = {.sun_family = AF_UNIX};
	glob_t found;

	snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, "fabtape-%" PRIx64,
		 hash_bytes(monitor->folder, strlen(monitor->folder)));
	monitor->claim = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (monitor->claim < 0 || bind(monitor->claim, (struct sockaddr *)&name, sizeof(name))) {
		close(monitor->claim);
		monitor->claim = 0;
		return false;
	}
	if (glob(counters_pattern, GLOB_BRACE, NULL, &found))
		return true;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *path = found.gl_pathv[i],
			   *device = path + strlen("/sys/class/infiniband/");

		vector_push(&monitor->counters,
			    (struct port_counter){format("%s", path),
						  format("%.*s %s", (int)strcspn(device, "/"),
							 device, strrchr(path, '/') + 1),
						  strtoull(read_start(path).text, NULL, 10)});
	}
	globfree(&found);
	return true;
}

static struct sample_record *add_sample(struct monitor *monitor, int64_t now, const char *counter,
					uint64_t value)
{
	vector_reserve(&monitor->samples,
		       monitor->samples.count + sizeof(struct sample_record) + TEXT_MAX);

	struct sample_record *sample =
		record_start(monitor->samples.items + monitor->samples.count, CALL_SAMPLE, 0);

	sample->from = (uint64_t)monitor->sampled;
	sample->until = (uint64_t)now;
	sample->counter = record_attach_text(&sample->head, counter);
	sample->value = value;
	monitor->samples.count += sample->head.size;
	return sample;
}

static void sample_node(struct monitor *monitor, int64_t now)
{
	enum { IDLE = 3, IOWAIT, COLUMNS = 8 };
	uint64_t ticks[COLUMNS], all = 0, runnable;

	read_numbers(read_start("/proc/stat").text, 1, ticks, COLUMNS);
	read_numbers(read_start("/proc/loadavg").text, 3, &runnable, 1);
	for (size_t i = 0; i < COLUMNS; i++)
		all += ticks[i];

	uint64_t busy = all - ticks[IDLE] - ticks[IOWAIT];

	/* We are one of the runnable. */
	if (monitor->sampled && all > monitor->all_ticks)
		add_sample(monitor, now, NULL, MAX(runnable, 1) - 1)->busy =
			100 * (busy - monitor->busy_ticks) / (all - monitor->all_ticks);
	vector_each(counter, &monitor->counters) {
		uint64_t value = strtoull(read_start(counter->path).text, NULL, 10);

		if (value > counter->value && monitor->sampled)
			add_sample(monitor, now, counter->name, value - counter->value);
		counter->value = value;
	}
	monitor->busy_ticks = busy;
	monitor->all_ticks = all;
	monitor->sampled = now;
}

static void write_samples(struct monitor *monitor, int64_t now)
{
	if (monitor->samples.count && !(monitor->first_ring->flags & RING_ABANDONED) &&
	    allowance_take(&monitor->allowance, monitor->folder, ROOM_TO_GROW,
			   monitor->samples.count))
		tape_append_facts(monitor->tape,
				  (struct bytes){monitor->samples.items, monitor->samples.count});
	monitor->samples.count = 0;
	monitor->written = now;
}

void monitor_update(struct monitor *monitor)
{
	int64_t now = time_now();

	/* A script never gets a ring, and many ranks may share the file server that we ask. */
	if (monitor->calls < EAGER_CALLS || monitor->calls % SLOW_CALLS == 0)
		search_family(monitor, monitor->child, 0);
	monitor->calls++;
	map_each(slot, &monitor->processes)
		heartbeat_note(slot->value, (int)slot->key, now);
	if (!monitor->tape || (!monitor->claim && !claim_node(monitor)))
		return;
	sample_node(monitor, now);
	if (now - monitor->written > WRITING_INTERVAL)
		write_samples(monitor, now);
}

void monitor_finish(struct monitor *monitor)
{
	if (monitor->claim) {
		sample_node(monitor, time_now());
		write_samples(monitor, 0);
		close(monitor->claim);
	}
	vector_each(counter, &monitor->counters) {
		free(counter->path);
		free(counter->name);
	}
	map_free(&monitor->processes, free);
	vector_free(&monitor->counters);
	vector_free(&monitor->samples);
	free(monitor->tape);
}
