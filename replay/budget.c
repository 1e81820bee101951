#include "replay/budget.h"

#include "base/file.h"
#include "base/time.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

#define INTERVAL (50 * MILLISECOND)
#define INTERVAL_PER_WORKER (2 * MILLISECOND)

/* From a file of /proc with lines such as "Name:   12 kB". */
static uint64_t bytes_in(const char *path, const char *name)
{
	FILE *file = fopen(path, "re");
	uint64_t kibibytes = 0;
	char line[256];

	while (file && !kibibytes && fgets(line, sizeof(line), file))
		if (!strncmp(line, name, strlen(name)))
			kibibytes = strtoull(line + strlen(name), NULL, 10);
	if (file)
		fclose(file);
	return kibibytes * 1024;
}

static uint64_t free_disk(const char *folder)
{
	struct statvfs system;

	return statvfs(folder, &system) ? 0 : system.f_bavail * system.f_frsize;
}

void budget_start(struct budget *budget, const char *folder)
{
	*budget = (struct budget){folder, bytes_in("/proc/meminfo", "MemAvailable:"),
				  free_disk(folder), time_now()};
}

void budget_join(void)
{
	file_write("/proc/self/oom_score_adj", "1000", strlen("1000"));
}

bool budget_is_due(struct budget *budget, size_t workers)
{
	int64_t now = time_now();

	if (now - budget->last_look < INTERVAL + (int64_t)workers * INTERVAL_PER_WORKER)
		return false;
	budget->last_look = now;
	return true;
}

uint64_t budget_memory_of(pid_t worker)
{
	return bytes_in(phrase("/proc/%d/status", worker).text, "RssAnon:");
}

struct phrase budget_excess(const struct budget *budget, uint64_t memory)
{
	if (budget->memory && memory > budget->memory / 2)
		return phrase("the replay takes over half of the %s of memory that were free; "
			      "spread it over more nodes",
			      phrase_size(budget->memory).text);
	if (free_disk(budget->folder) < budget->disk / 2)
		return phrase("the replay takes over half of the %s that were free in %s",
			      phrase_size(budget->disk).text, budget->folder);
	return (struct phrase){{0}};
}
