#include "cli/selftest_crew.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/message.h"
#include "base/time.h"
#include "cli/parts.h"
#include "replay/cluster/meeting.h"
#include "runtime/options.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE (300 * SECOND)
#define TIME_TO_GATHER (30 * SECOND)

enum { SIGNALLED = 128, OPEN_FOLDERS = 8 };

/* A number is a file's size, which appears at once. */
static void leave_number(const char *path, int number)
{
	struct phrase draft = phrase("%s.draft", path);

	if (!file_write(draft.text, "", 0) || truncate(draft.text, number) ||
	    rename(draft.text, path))
		die("cannot write %s: %s", path, strerror(errno));
}

static int await_within(const char *path, int64_t time)
{
	int64_t deadline = time_now() + time;
	struct stat file;

	while (stat(path, &file)) {
		if (time_now() > deadline)
			die("another task never wrote %s; do all tasks share that folder?", path);
		time_sleep(5 * MILLISECOND);
	}
	return (int)file.st_size;
}

static int await_number(const char *path)
{
	return await_within(path, PATIENCE);
}

static char *fresh_folder(const struct crew *crew)
{
	char name[NAME_MAX];

	if (crew->tasks > 1 && !launcher_job(name, sizeof(name)))
		return format("fabtape-selftest");
	options_default_folder(name, sizeof(name));
	return format("%s-selftest", name);
}

void crew_gather(struct crew *crew, const char *folder)
{
	struct meeting meeting = {0};

	meeting_find_place(&meeting);
	*crew = (struct crew){meeting.task, MAX(meeting.tasks, 1), NULL, find_part(PART_COMMAND)};
	crew->folder = folder ? format("%s", folder) : fresh_folder(crew);

	struct phrase own = phrase("%s/task.%zu", crew->folder, crew->task);

	if (strlen(crew->folder) > sizeof(own.text) / 2)
		die("the name of the folder is too long: %s", crew->folder);
	/* It is removed afterwards, so nothing else may be in it. */
	if (!crew->task && mkdir(crew->folder, 0700))
		die("cannot make the folder %s: %s", crew->folder, strerror(errno));
	/* Task 0's file is there only until all have come, so an old folder lets nobody in. */
	if (crew->task)
		await_within(phrase("%s/task.0", crew->folder).text, TIME_TO_GATHER);
	leave_number(own.text, 0);
	for (size_t task = 1; !crew->task && task < crew->tasks; task++)
		await_number(phrase("%s/task.%zu", crew->folder, task).text);
	if (!crew->task)
		unlink(own.text);
}

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *place)
{
	(void)file, (void)kind, (void)place;
	return remove(path);
}

void crew_disband(struct crew *crew, bool keeps_folder)
{
	if (crew->task)
		leave_number(phrase("%s/left.%zu", crew->folder, crew->task).text, 0);
	for (size_t task = 1; !crew->task && task < crew->tasks; task++)
		await_number(phrase("%s/left.%zu", crew->folder, task).text);
	if (!crew->task && !keeps_folder)
		nftw(crew->folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
	free(crew->folder);
	free(crew->fabtape);
}

bool crew_decide(const struct crew *crew, const char *place, bool value)
{
	struct phrase path = phrase("%s/decided", place);

	if (!crew->task)
		leave_number(path.text, value);
	return await_number(path.text);
}

static pid_t start(const char *const *arguments, const char *output, const char *errors)
{
	posix_spawn_file_actions_t files;
	pid_t pid;

	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, output,
					 O_WRONLY | O_CREAT | O_APPEND, 0600);
	posix_spawn_file_actions_addopen(&files, STDERR_FILENO, errors,
					 O_WRONLY | O_CREAT | O_APPEND, 0600);

	int error =
		posix_spawn(&pid, arguments[0], &files, NULL, (char *const *)arguments, environ);

	if (error)
		die("cannot run %s: %s", arguments[0], strerror(error));
	posix_spawn_file_actions_destroy(&files);
	return pid;
}

static int status_of(int status)
{
	return WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status);
}

int command_run(const char *const *arguments, const char *output, const char *errors)
{
	int status = 0;

	waitpid(start(arguments, output, errors), &status, 0);
	return status_of(status);
}

int crew_run_pair(const struct crew *crew, const char *place, const char *const *const arguments[2])
{
	pid_t pids[2] = {0};
	int status, worst = 0;

	for (unsigned side = 0; side < 2; side++) {
		struct phrase said = phrase("%s/said.%u", place, side);

		if (crew->tasks == 1 || crew->task == side)
			pids[side] = start(arguments[side], said.text, said.text);
	}
	for (pid_t pid; (pid = wait(&status)) > 0;)
		if (pid == pids[0] || pid == pids[1])
			leave_number(phrase("%s/gone.%u", place, pid == pids[1]).text,
				     status_of(status));
	for (unsigned side = 0; !crew->task && side < 2; side++) {
		status = await_number(phrase("%s/gone.%u", place, side).text);
		worst = MAX(worst, status);
	}
	return worst;
}
