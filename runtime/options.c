#include "runtime/options.h"

#include "base/memory.h"
#include "base/text.h"
#include "format/pattern.h"
#include "format/ring.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

const struct option_info option_table[OPTION_COUNT] = {
	[OPTION_OUTPUT] = {"FABTAPE_OUTPUT", NULL, ""},
	[OPTION_PAYLOAD] = {"FABTAPE_PAYLOAD", "none|sum|full", "sum"},
	[OPTION_STACKS] = {"FABTAPE_STACKS", "none|site|all", "site"},
	[OPTION_RECHECK] = {"FABTAPE_RECHECK", "0|1", "0"},
	[OPTION_READBACK] = {"FABTAPE_READBACK", "0|1", "0"},
	[OPTION_FAULT] = {"FABTAPE_FAULT", NULL, ""},
	[OPTION_LAST] = {"FABTAPE_LAST", NULL, ""},
	[OPTION_ALL_TRAFFIC] = {"FABTAPE_ALL_TRAFFIC", "0|1", "0"},
	[OPTION_HANG_AFTER] = {"FABTAPE_HANG_AFTER", NULL, ""},
	[OPTION_RINGS] = {"FABTAPE_RINGS", NULL, ""},
	[OPTION_RING_FOLDER] = {"FABTAPE_RING_FOLDER", NULL, ""},
	[OPTION_TOKEN] = {"FABTAPE_TOKEN", NULL, ""},
	[OPTION_OWNER] = {"FABTAPE_OWNER", NULL, "0"},
	[OPTION_JOB_NAME] = {"FABTAPE_JOB_NAME", NULL, ""},
	[OPTION_REPLAYS] = {"FABTAPE_REPLAYS", NULL, ""},
	[OPTION_STEERED] = {"FABTAPE_STEERED", NULL, ""},
	[OPTION_WATCHER] = {"FABTAPE_WATCHER", NULL, "0"},
};

int option_choice(enum option_id option, const char *value)
{
	const char *choice = option_table[option].choices;

	for (int place = 0; choice; place++) {
		size_t length = strcspn(choice, "|");

		if (strlen(value) == length && !strncasecmp(choice, value, length))
			return place;
		choice = choice[length] ? choice + length + 1 : NULL;
	}
	return -1;
}

const char *option_value(enum option_id option)
{
	const char *value = getenv(option_table[option].variable);

	return value && *value ? value : option_table[option].fallback;
}

static int chosen(enum option_id option)
{
	int place = option_choice(option, option_value(option));

	return place >= 0 ? place : option_choice(option, option_table[option].fallback);
}

/* Absolute, because the program may change its directory. */
static void read_output(char *output, size_t size)
{
	const char *folder = option_value(OPTION_OUTPUT);
	char fresh[NAME_MAX], here[PATH_MAX];

	if (!*folder) {
		options_default_folder(fresh, sizeof(fresh));
		folder = fresh;
	}
	if (folder[0] != '/' && getcwd(here, sizeof(here)))
		snprintf(output, size, "%s/%s", here, folder);
	else
		snprintf(output, size, "%s", folder);
}

void options_read(struct options *options)
{
	read_output(options->output, sizeof(options->output));
	options->payload = (enum payload_mode)chosen(OPTION_PAYLOAD);
	options->replays = *option_value(OPTION_REPLAYS);
	if (options->payload == PAYLOAD_FULL)
		options->kept_bytes = SIZE_MAX;
	else
		options->kept_bytes = options->replays ? PATTERN_SHORT : 0;
	options->stacks = (enum stack_mode)chosen(OPTION_STACKS);
	snprintf(options->ring_folder, sizeof(options->ring_folder), "%s",
		 option_value(OPTION_RING_FOLDER));
	snprintf(options->job, sizeof(options->job), "%s", option_value(OPTION_JOB_NAME));
	if (!*options->job)
		options_default_folder(options->job, sizeof(options->job));
	options->last = parse_size(option_value(OPTION_LAST));
	options->last = options->last < LEAST_LAST ? 0 : options->last;
	options->recheck = chosen(OPTION_RECHECK);
	options->readback =
		chosen(OPTION_READBACK) && !options->replays && options->payload != PAYLOAD_NONE;
	options->thorough = options->payload == PAYLOAD_FULL || options->readback ||
			    *option_value(OPTION_FAULT);
	options->usual = !options->recheck && !options->readback;
	options->owner = strtoull(option_value(OPTION_OWNER), NULL, 16);
	options->watcher = (int)strtol(option_value(OPTION_WATCHER), NULL, 10);
}

/* The owner's mark keeps it apart from that of an earlier process with the same number. */
void options_outside_path(const struct options *options, int pid, bool ring, char path[PATH_MAX])
{
	struct utsname system;

	uname(&system);
	snprintf(path, PATH_MAX, "%s/%s-%d-outside-%08x%s",
		 ring && *options->ring_folder ? options->ring_folder : options->output,
		 system.nodename, pid, (uint32_t)options->owner,
		 ring ? ".0" RING_SUFFIX : TAPE_SUFFIX);
}

/* Other tools may use the prefix too, so only a name close to one of ours is taken for a mistake.
 */
static bool is_near(const char *typed, size_t length, const char *name, unsigned slips)
{
	for (; length && *typed == *name; length--, typed++)
		name++;
	if (!length || !*name)
		return length + strlen(name) <= slips;
	return slips && (is_near(typed + 1, length - 1, name + 1, slips - 1) ||
			 is_near(typed + 1, length - 1, name, slips - 1) ||
			 is_near(typed, length, name + 1, slips - 1));
}

static void verify_variable(const char *variable, void (*warn)(const char *message))
{
	size_t length = strcspn(variable, "=");
	char message[256] = "";

	for (enum option_id option = 0; option < OPTION_COUNT; option++) {
		const struct option_info *info = &option_table[option];

		if (is_near(variable, length, info->variable, 0)) {
			message[0] = '\0';
			if (info->choices && option_choice(option, option_value(option)) < 0)
				snprintf(message, sizeof(message), "%s is not one of %s; using %s",
					 variable, info->choices, info->fallback);
			if (option == OPTION_LAST && *option_value(option) &&
			    parse_size(option_value(option)) < LEAST_LAST)
				snprintf(message, sizeof(message),
					 "%s is not a size of 100k or more; keeping everything",
					 variable);
			if (option == OPTION_HANG_AFTER && *option_value(option) &&
			    parse_duration(option_value(option)) < LEAST_HANG_AFTER)
				snprintf(message, sizeof(message),
					 "%s is not a time of 100ms or more, such as 2s or 5m; "
					 "ignoring it",
					 variable);
			break;
		}
		if (is_near(variable, length, info->variable, 2))
			snprintf(message, sizeof(message),
				 "%.*s is not a variable of fabtape, but %s is; ignoring it",
				 (int)length, variable, info->variable);
	}
	if (message[0])
		warn(message);
}

void options_verify(void (*warn)(const char *message))
{
	for (char **variable = environ; variable && *variable; variable++)
		if (!strncmp(*variable, "FABTAPE_", strlen("FABTAPE_")))
			verify_variable(*variable, warn);
}

uint64_t launcher_rank(void)
{
	/* Slurm's comes last, because launchers nested in a job step inherit it. */
	static const char *const variables[] = {
		"OMPI_COMM_WORLD_RANK", "PMIX_RANK",	  "PMI_RANK",	  "MV2_COMM_WORLD_RANK",
		"PALS_RANKID",		"FLUX_TASK_RANK", "SLURM_PROCID",
	};

	for (size_t i = 0; i < countof(variables); i++) {
		const char *value = getenv(variables[i]);

		if (value && isdigit((unsigned char)*value))
			return strtoull(value, NULL, 10);
	}
	return RANK_UNKNOWN;
}

bool launcher_rank_is_first(void)
{
	uint64_t rank = launcher_rank();

	return !rank || rank == RANK_UNKNOWN;
}

bool launcher_job(char *name, size_t size)
{
	const char *pmix = getenv("PMIX_NAMESPACE");
	const char *job = getenv("SLURM_JOB_ID");
	const char *step = getenv("SLURM_STEP_ID");

	if (pmix)
		snprintf(name, size, "%s", pmix);
	else if (job && step)
		snprintf(name, size, "%s.%s", job, step);
	else
		return false;
	for (; *name; name++)
		if (!isalnum((unsigned char)*name) && *name != '.')
			*name = '-';
	return true;
}

void options_default_folder(char *name, size_t size)
{
	char job[128];

	if (launcher_job(job, sizeof(job)))
		snprintf(name, size, "fabtape-%s", job);
	else if (getenv("PMI_FD")) /* MPICH's launcher names no job, but is the parent of a node's
				      ranks */
		snprintf(name, size, "fabtape-%d", getppid());
	else
		snprintf(name, size, "fabtape-%ld-%d", (long)time(NULL), getpid());
}
