#include "runtime/supervisor/process.h"

#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static bool thread_is_in(DIR *threads, const char *name, const char *states)
{
	char text[128] = "";
	int file = openat(dirfd(threads), phrase("%s/stat", name).text, O_RDONLY | O_CLOEXEC);

	if (file < 0)
		return false;

	const char *after_name = read(file, text, sizeof(text) - 1) > 0 ? strrchr(text, ')') : NULL;

	close(file);
	return after_name && after_name[1] && after_name[2] && strchr(states, after_name[2]);
}

/* The first thread does not speak for the process: it may have ended, or wait for the others. */
static bool has_thread_in(pid_t pid, const char *states)
{
	DIR *threads = opendir(phrase("/proc/%d/task", pid).text);
	bool found = false;

	if (!threads)
		return false;
	for (const struct dirent *entry; !found && (entry = readdir(threads));)
		found = entry->d_name[0] != '.' && thread_is_in(threads, entry->d_name, states);
	closedir(threads);
	return found;
}

bool process_is_stopped(pid_t pid)
{
	return has_thread_in(pid, "T");
}

bool process_is_busy(pid_t pid)
{
	return has_thread_in(pid, "RDt");
}

bool process_is_asleep(pid_t pid)
{
	return has_thread_in(pid, "ST") && !process_is_busy(pid);
}
