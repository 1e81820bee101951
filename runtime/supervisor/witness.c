#include "runtime/supervisor/witness.h"

#include "base/time.h"
#include "format/hash.h"
#include "format/tape.h"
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

enum { EAGER_CALLS = 100, SLOW_CALLS = 25, MAX_WARDS = 1024, MAX_DEPTH = 8 };

/* What counts retries and congestion in the drivers of mlx5, rxe and EFA, and on any InfiniBand
 * port. */
static const char counters_pattern[] =
	"/sys/class/infiniband/*/ports/*/{hw_counters/"
	"{local_ack_timeout_err,rnr_nak_retry_err,out_of_buffer,"
	"out_of_sequence,packet_seq_err,np_cnp_sent,completer_retry_err,rcvd_rnr_err,rcvd_seq_err,"
	"retrans_pkts},counters/{port_xmit_wait,port_xmit_discards,link_error_recovery}}";

struct ward {
	struct ring *ring;
	uint64_t cpu_ticks;
	int64_t seen;
};

static struct phrase read_start(const char *path)
{
	struct phrase text = {{0}};
	int file = open(path, O_RDONLY | O_CLOEXEC);

	if (file >= 0 && read(file, text.text, sizeof(text.text) - 1) < 0)
		text.text[0] = '\0';
	if (file >= 0)
		close(file);
	return text;
}

static char *path_of(const char *folder, int pid, const char *suffix)
{
	struct utsname system;

	uname(&system);
	return format("%s/%s-%d%s", folder, system.nodename, pid, suffix);
}

static void adopt(struct witness *witness, int pid)
{
	char *path = path_of(witness->rings, pid, ".1" RING_SUFFIX);
	int file = open(path, O_RDWR | O_CLOEXEC);
	void *ring = MAP_FAILED;
	struct stat status;

	if (file >= 0 && !fstat(file, &status) && status.st_size == sizeof(struct ring))
		ring = mmap(NULL, offsetof(struct ring, records), PROT_READ | PROT_WRITE,
			    MAP_SHARED, file, 0);
	if (file >= 0)
		close(file);
	if (ring != MAP_FAILED) {
		((struct ward *)map_obtain(&witness->wards, (uint64_t)pid, sizeof(struct ward)))
			->ring = ring;
	}
	if (ring != MAP_FAILED && !witness->tape) {
		witness->tape = path_of(witness->folder, pid, TAPE_SUFFIX);
		witness->first_ring = ring;
	}
	free(path);
}

static void search_family(struct witness *witness, int pid, unsigned depth)
{
	FILE *children = depth < MAX_DEPTH
				 ? fopen(phrase("/proc/%d/task/%d/children", pid, pid).text, "re")
				 : NULL;
	char *word = NULL;
	size_t size;

	if (!map_get(&witness->wards, (uint64_t)pid) && witness->wards.count < MAX_WARDS)
		adopt(witness, pid);
	while (children && getdelim(&word, &size, ' ', children) > 0)
		search_family(witness, (int)strtol(word, NULL, 10), depth + 1);
	free(word);
	if (children)
		fclose(children);
}

/* The numbers of a line of /proc, from the given field on. */
static void read_numbers(const char *text, unsigned skipped, uint64_t *numbers, size_t count)
{
	while (skipped--)
		text = strchrnul(text + strspn(text, " "), ' ');
	for (size_t i = 0; i < count; i++)
		numbers[i] = strtoull(text, (char **)&text, 10);
}

static void watch(struct ward *ward, int pid, int64_t now)
{
	enum { FIELDS_BEFORE_UTIME = 12 };
	struct phrase status = read_start(phrase("/proc/%d/stat", pid).text);
	const char *after_name = strrchr(status.text, ')');
	uint64_t times[2];

	if (!after_name || !strncmp(after_name, ") Z", strlen(") Z")))
		return;
	read_numbers(after_name, FIELDS_BEFORE_UTIME, times, countof(times));
	if (ward->seen && now - ward->seen >= SECOND / 10) {
		double share = (double)(times[0] + times[1] - ward->cpu_ticks) /
			       (double)sysconf(_SC_CLK_TCK) * SECOND / (double)(now - ward->seen);

		ward->ring->busy = (uint32_t)MIN(share * 100, UINT16_MAX) + 1;
	}
	if (!ward->seen || now - ward->seen >= SECOND / 10) {
		ward->cpu_ticks = times[0] + times[1];
		ward->seen = now;
	}
	ward->ring->witnessed = now;
}

static bool claim_node(struct witness *witness)
{
	struct sockaddr_un name = {.sun_family = AF_UNIX};
	glob_t found;

	snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, "fabtape-%" PRIx64,
		 hash_bytes(witness->folder, strlen(witness->folder)));
	witness->claim = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (witness->claim < 0 || bind(witness->claim, (struct sockaddr *)&name, sizeof(name))) {
		close(witness->claim);
		witness->claim = 0;
		return false;
	}
	if (glob(counters_pattern, GLOB_BRACE, NULL, &found))
		return true;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *path = found.gl_pathv[i],
			   *device = path + strlen("/sys/class/infiniband/");

		vector_push(&witness->counters,
			    (struct port_counter){format("%s", path),
						  format("%.*s %s", (int)strcspn(device, "/"),
							 device, strrchr(path, '/') + 1),
						  strtoull(read_start(path).text, NULL, 10)});
	}
	globfree(&found);
	return true;
}

static struct sample_record *add_sample(struct witness *witness, int64_t now, const char *counter,
					uint64_t value)
{
	vector_reserve(&witness->samples,
		       witness->samples.count + sizeof(struct sample_record) + TEXT_MAX);

	struct sample_record *sample =
		record_start(witness->samples.items + witness->samples.count, CALL_SAMPLE, 0);

	sample->from = (uint64_t)witness->sampled;
	sample->until = (uint64_t)now;
	sample->counter = record_attach_text(&sample->head, counter);
	sample->value = value;
	witness->samples.count += sample->head.size;
	return sample;
}

static void sample_node(struct witness *witness, int64_t now)
{
	enum { IDLE = 3, IOWAIT, COLUMNS = 8 };
	uint64_t ticks[COLUMNS], all = 0, runnable;

	read_numbers(read_start("/proc/stat").text, 1, ticks, COLUMNS);
	read_numbers(read_start("/proc/loadavg").text, 3, &runnable, 1);
	for (size_t i = 0; i < COLUMNS; i++)
		all += ticks[i];

	uint64_t busy = all - ticks[IDLE] - ticks[IOWAIT];

	/* We are one of the runnable. */
	if (witness->sampled && all > witness->all_ticks)
		add_sample(witness, now, NULL, MAX(runnable, 1) - 1)->busy =
			100 * (busy - witness->busy_ticks) / (all - witness->all_ticks);
	vector_each(counter, &witness->counters) {
		uint64_t value = strtoull(read_start(counter->path).text, NULL, 10);

		if (value > counter->value && witness->sampled)
			add_sample(witness, now, counter->name, value - counter->value);
		counter->value = value;
	}
	witness->busy_ticks = busy;
	witness->all_ticks = all;
	witness->sampled = now;
}

static void write_samples(struct witness *witness, int64_t now)
{
	if (witness->samples.count && !(witness->first_ring->flags & RING_ABANDONED) &&
	    allowance_take(&witness->allowance, witness->folder, ROOM_TO_GROW,
			   witness->samples.count))
		tape_append_facts(witness->tape,
				  (struct bytes){witness->samples.items, witness->samples.count});
	witness->samples.count = 0;
	witness->written = now;
}

void witness_attest(struct witness *witness)
{
	int64_t now = time_now();

	/* A script never gets a ring, and many ranks may share the file server that we ask. */
	if (witness->calls < EAGER_CALLS || witness->calls % SLOW_CALLS == 0)
		search_family(witness, witness->child, 0);
	witness->calls++;
	map_each(slot, &witness->wards)
		watch(slot->value, (int)slot->key, now);
	if (!witness->tape || (!witness->claim && !claim_node(witness)))
		return;
	sample_node(witness, now);
	if (now - witness->written > WRITING_INTERVAL)
		write_samples(witness, now);
}

void witness_finish(struct witness *witness)
{
	if (witness->claim) {
		sample_node(witness, time_now());
		write_samples(witness, 0);
		close(witness->claim);
	}
	vector_each(counter, &witness->counters) {
		free(counter->path);
		free(counter->name);
	}
	map_free(&witness->wards, free);
	vector_free(&witness->counters);
	vector_free(&witness->samples);
	free(witness->tape);
}
