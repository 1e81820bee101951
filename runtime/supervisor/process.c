#include "runtime/supervisor/process.h"

#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void read_into(const char *path, char *text, size_t size)
{
	int file = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = file < 0 ? 0 : read(file, text, size - 1);

	text[length < 0 ? 0 : length] = '\0';
	if (file >= 0)
		close(file);
}

struct phrase read_start(const char *path)
{
	struct phrase text;

	read_into(path, text.text, sizeof(text.text));
	return text;
}

void read_numbers(const char *text, unsigned skipped, uint64_t *numbers, size_t count)
{
	while (skipped--)
		text = strchrnul(text + strspn(text, " "), ' ');
	for (size_t i = 0; i < count; i++)
		numbers[i] = strtoull(text, (char **)&text, 0);
}

bool process_stat(pid_t pid, enum stat_field first, uint64_t *numbers, size_t count)
{
	char line[2048];

	read_into(phrase("/proc/%d/stat", pid).text, line, sizeof(line));
	if (strrchr(line, ')'))
		read_numbers(strrchr(line, ')'), first, numbers, count);
	return strrchr(line, ')');
}

uint64_t process_status(pid_t pid, const char *name)
{
	FILE *status = fopen(phrase("/proc/%d/status", pid).text, "re");
	uint64_t number = 0;
	char *line = NULL;
	size_t size;

	while (status && getline(&line, &size, status) > 0)
		if (!strncmp(line, name, strlen(name)) && strrchr(line, '\t'))
			number = strtoull(strrchr(line, '\t'), NULL, 10);
	free(line);
	if (status)
		fclose(status);
	return number;
}

struct pids process_threads(pid_t pid)
{
	DIR *listing = opendir(phrase("/proc/%d/task", pid).text);
	struct pids threads = {0};

	for (const struct dirent *entry; listing && (entry = readdir(listing));)
		if (entry->d_name[0] != '.')
			vector_push(&threads.list, (pid_t)strtol(entry->d_name, NULL, 10));
	if (listing)
		closedir(listing);
	return threads;
}

struct pids process_children(pid_t pid)
{
	struct pids threads = process_threads(pid), children = {0};
	char *word = NULL;
	size_t size;

	vector_each(thread, &threads.list) {
		FILE *list = fopen(phrase("/proc/%d/task/%d/children", pid, *thread).text, "re");

		while (list && getdelim(&word, &size, ' ', list) > 0)
			vector_push(&children.list, (pid_t)strtol(word, NULL, 10));
		if (list)
			fclose(list);
	}
	free(word);
	vector_free(&threads.list);
	return children;
}

bool thread_is_in(pid_t pid, pid_t thread, const char *states)
{
	struct phrase line = read_start(phrase("/proc/%d/task/%d/stat", pid, thread).text);
	const char *after_name = strrchr(line.text, ')');

	return after_name && after_name[1] && after_name[2] && strchr(states, after_name[2]);
}

/* The first thread does not speak for the process: it may have ended, or wait for the others. */
static pid_t thread_in(pid_t pid, const char *states)
{
	struct pids threads = process_threads(pid);
	pid_t found = 0;

	vector_each(thread, &threads.list)
		if (!found && thread_is_in(pid, *thread, states))
			found = *thread;
	vector_free(&threads.list);
	return found;
}

pid_t process_living_thread(pid_t pid)
{
	return thread_in(pid, "RSDTtI");
}

bool process_is_stopped(pid_t pid)
{
	return thread_in(pid, "T");
}

bool process_is_busy(pid_t pid)
{
	return thread_in(pid, "RDt");
}

bool process_is_asleep(pid_t pid)
{
	return thread_in(pid, "ST") && !process_is_busy(pid);
}

void close_files_from(int first)
{
	DIR *files = opendir("/proc/self/fd");

	if (!files)
		return;
	for (const struct dirent *entry; (entry = readdir(files));) {
		int file = (int)strtol(entry->d_name, NULL, 10);

		if (file >= first && file != dirfd(files))
			close(file);
	}
	closedir(files);
}
