#include "report/repro/bounded.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "base/time.h"
#include "replay/budget.h"

enum { TICK_MS = 10, TICKS_TO_STOP = 300, LINES_TO_READ = 1000 };

static _Noreturn void become_child(const struct bounded *bounded, const char *log)
{
	int input = open("/dev/null", O_RDONLY | O_CLOEXEC);
	int output = open(log, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);

	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	setrlimit(RLIMIT_CORE, &(struct rlimit){0});
	memory_unlimit();
	budget_join();
	setenv("TMPDIR", bounded->folder, true);
	if (dup2(input, STDIN_FILENO) < 0 || dup2(output, STDOUT_FILENO) < 0 ||
	    dup2(output, STDERR_FILENO) < 0)
		_exit(EXIT_CANNOT_START);
	_exit(bounded->run(bounded->self));
}

static uint64_t memory_of_group(pid_t group)
{
	DIR *processes = opendir("/proc");
	uint64_t memory = 0;

	for (const struct dirent *entry; processes && (entry = readdir(processes));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0 && getpgid(pid) == group)
			memory += budget_memory_of(pid);
	}
	if (processes)
		closedir(processes);
	return memory;
}

/* It is not reaped, so its number cannot go to another group meanwhile. */
static bool has_ended(pid_t child)
{
	siginfo_t info = {0};

	return waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) || info.si_pid;
}

/* Returns why it must be stopped, or nothing. */
static struct phrase watch(const struct bounded *bounded, pid_t child)
{
	int64_t deadline = time_now() + bounded->longest;
	struct budget budget;

	budget_start(&budget, bounded->folder);
	for (; !has_ended(child); poll(NULL, 0, TICK_MS)) {
		if (interrupt_caught())
			return phrase("it was interrupted");
		if (time_now() > deadline)
			return phrase("it takes over %s", phrase_duration(bounded->longest).text);
		if (budget_is_due(&budget, 1) &&
		    budget_excess(&budget, memory_of_group(child)).text[0])
			return phrase("it takes over half of the free memory or disk");
	}
	return (struct phrase){{0}};
}

/* They get a moment to remove a provider's files. */
static int stop_group(pid_t child)
{
	int status = 0;

	kill(-child, SIGTERM);
	for (int tick = 0; tick < TICKS_TO_STOP && (!has_ended(child) || memory_of_group(child));
	     tick++)
		poll(NULL, 0, TICK_MS);
	kill(-child, SIGKILL);
	waitpid(child, &status, 0);
	return status;
}

/* The first with that word, or else the last. */
static struct phrase telling_line(const char *log, const char *word)
{
	FILE *file = fopen(log, "re");
	struct phrase line = {{0}};

	for (int left = LINES_TO_READ; file && left-- && !strstr(line.text, word);)
		if (!fgets(line.text, sizeof(line.text), file))
			break;
	if (file)
		fclose(file);
	line.text[strcspn(line.text, "\n")] = '\0';
	text_sanitize(line.text, strlen(line.text));
	return line;
}

struct bounded_result bounded_run(const struct bounded *bounded, const char *telling_word)
{
	struct phrase log = phrase("%s/said", bounded->folder);

	fflush(NULL);

	pid_t child = fork();

	if (child < 0)
		return (struct bounded_result){-1, phrase("cannot fork: %s", strerror(errno))};
	if (!child)
		become_child(bounded, log.text);
	setpgid(child, child);

	struct phrase reason = watch(bounded, child);
	int status = stop_group(child);

	if (reason.text[0])
		return (struct bounded_result){-1, reason};
	if (!WIFEXITED(status))
		return (struct bounded_result){
			-1, phrase("it was killed by SIG%s", sigabbrev_np(WTERMSIG(status)))};
	return (struct bounded_result){WEXITSTATUS(status), telling_line(log.text, telling_word)};
}
