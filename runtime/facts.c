#include "runtime/facts.h"

#include "base/map.h"
#include "base/text.h"
#include "format/chunk.h"
#include "format/settings.h"
#include "runtime/clock.h"
#include "runtime/options.h"
#include "runtime/system.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

uint64_t facts_identity(void)
{
	uint64_t entropy = 0;
	const void *random = (const void *)getauxval(AT_RANDOM);

	/* Those bytes seed the stack protector, so only a hash of part of them leaves. */
	if (random)
		memcpy(&entropy, (const char *)random + 4, sizeof(uint32_t));
	return hash_pair(hash_pair(entropy, (uint64_t)getpid()), (uint64_t)time_on(CLOCK_REALTIME));
}

/* /proc may be that of another namespace, in which only "self" finds us. */
static struct phrase proc_path(const struct newcomer *who, const char *file)
{
	return who->pid == getpid() ? phrase("/proc/self/%s", file)
				    : phrase("/proc/%d/%s", who->pid, file);
}

static uint64_t limit_on(const struct newcomer *who, int resource)
{
	struct rlimit limit = {0};

	prlimit(who->pid, resource, NULL, &limit);
	return limit.rlim_cur;
}

static uint64_t attach_command(struct record *record, const struct newcomer *who)
{
	char command[TEXT_MAX];
	size_t length = system_read_file(proc_path(who, "cmdline").text, command, sizeof(command));

	for (size_t i = 0; i + 1 < length; i++)
		if (!command[i])
			command[i] = ' ';
	return record_attach_text(record, command);
}

static uint32_t describe_process(void *room, const struct newcomer *who)
{
	struct process_record *process = record_start(room, CALL_PROCESS, who->tick);
	struct stat network = {0};
	struct utsname system;
	cpu_set_t cpus;
	char boot[64];

	process->wall_time = (uint64_t)who->wall_time;
	uname(&system);
	stat(proc_path(who, "ns/net").text, &network);
	system_read_line("/proc/sys/kernel/random/boot_id", boot, sizeof(boot));
	process->pid = (uint64_t)who->pid;
	process->parent = (uint64_t)who->parent;
	process->rank = *option_value(OPTION_REPLAYS)
				? strtoull(option_value(OPTION_REPLAYS), NULL, 10)
				: launcher_rank();
	process->identity = who->identity;
	process->forked = who->forked;
	process->true_stacks = true;
	process->network = network.st_ino;
	process->host = record_attach_text(room, system.nodename);
	process->boot = record_attach_text(room, boot);
	process->command = attach_command(room, who);
	process->recorder = record_attach_text(room, FABTAPE_VERSION);
	process->clock = record_attach_text(room, tape_clock.cycles ? "cycles" : "monotonic");
	process->ticks_per_second = (uint64_t)tape_clock.millisecond * 1000;
	if (!sched_getaffinity(who->pid, sizeof(cpus), &cpus))
		process->cpus_allowed = (uint64_t)CPU_COUNT(&cpus);
	process->cpus_online = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
	process->memlock_limit = limit_on(who, RLIMIT_MEMLOCK);
	process->file_limit = limit_on(who, RLIMIT_NOFILE);
	return process->head.size;
}

/* The length of a value without what `fabtape record` has put at its end. */
static size_t length_as_given(const char *variable, const char *value)
{
	bool is_hook = !strncmp(variable, "FI_HOOK=", strlen("FI_HOOK="));
	const char *separator = strrchr(value, is_hook ? ';' : ':'),
		   *last = separator ? separator + 1 : value;

	if (is_hook ? !strcmp(last, HOOK_NAME)
		    : !strncmp(variable, "FI_PROVIDER_PATH=", strlen("FI_PROVIDER_PATH=")) &&
			      strstr(last, FABTAPE_PRIVATE_DIR))
		return separator ? (size_t)(separator - value) : 0;
	return strlen(value);
}

static uint32_t describe_variable(void *room, int64_t tick, const char *variable)
{
	const char *equals = strchr(variable, '=');

	if (!equals)
		return 0;

	const char *value = equals + 1;
	size_t length = (size_t)(equals - variable), given = length_as_given(variable, value);
	enum keeping keeping = setting_keeping(variable, length, value, given);

	if (keeping == KEEP_NOTHING || (*value && !given))
		return 0;

	struct setting_record *setting = record_start(room, CALL_SETTING, tick);

	setting->name = record_attach(room, variable, length);
	setting->value = keeping == KEEP_VALUE ? record_attach(room, value, given)
					       : record_attach_text(room, SETTING_WITHHELD);
	return setting->head.size;
}

static uint32_t describe_runtime(void *room, const struct newcomer *who)
{
	if (!who->runtime)
		return 0;

	struct setting_record *setting = record_start(room, CALL_SETTING, who->tick);

	setting->name = record_attach_text(room, SETTING_RUNTIME);
	setting->value = record_attach_text(room, who->runtime->name);
	return setting->head.size;
}

struct bytes facts_gather(void *room, const struct newcomer *who)
{
	size_t used = describe_process(room, who);

	used += describe_runtime((char *)room + used, who);
	for (char **variable = environ; variable && *variable; variable++)
		if (used + RECORD_MAX_SIZE < CHUNK_INPUT_SIZE)
			used += describe_variable((char *)room + used, who->tick, *variable);
	return (struct bytes){room, used};
}
