#include "base/interrupt.h"

#include "base/vector.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TICK_MS = 10, TICKS_TO_STOP = 200 };

/* The handler reads these, so they change only while signals are blocked. */
static VECTOR(char *) temporaries;
static pid_t owner, child;

static volatile sig_atomic_t deferrals, caught;

static void remove_path(const char *path)
{
	int folder = unlink(path) ? open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW) : -1;
	_Alignas(struct dirent64) char entries[4096];

	if (folder < 0)
		return;
	for (ssize_t size; (size = getdents64(folder, entries, sizeof(entries))) > 0;) {
		for (ssize_t at = 0; at < size;) {
			const struct dirent64 *entry = (const struct dirent64 *)(entries + at);

			unlinkat(folder, entry->d_name, 0);
			at += entry->d_reclen;
		}
	}
	close(folder);
	rmdir(path);
}

/* It gets a moment to remove its own files. */
static void stop_child(void)
{
	kill(-child, SIGTERM);
	for (int tick = 0; tick < TICKS_TO_STOP && !kill(-child, 0); tick++) {
		poll(NULL, 0, TICK_MS);
		waitpid(child, NULL, WNOHANG);
	}
	kill(-child, SIGKILL);
	waitpid(child, NULL, 0);
}

static void clean_up(void)
{
	/* A worker is a copy of us until it has called exec. */
	if (getpid() != owner)
		return;
	if (child)
		stop_child();
	vector_each(path, &temporaries)
		remove_path(*path);
}

static void end_by(int number)
{
	clean_up();
	signal(number, SIG_DFL);
	raise(number);
}

static void on_signal(int number)
{
	if (deferrals && (number == SIGINT || number == SIGTERM || number == SIGHUP))
		caught = number;
	else
		end_by(number);
}

static void catch_signal(int number)
{
	struct sigaction action = {.sa_handler = on_signal};

	sigfillset(&action.sa_mask);
	sigaction(number, &action, NULL);
}

static void start_watching(void)
{
	static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXFSZ, SIGXCPU};

	if (owner)
		return;
	owner = getpid();
	atexit(clean_up);
	for (size_t i = 0; i < countof(signals); i++) {
		struct sigaction before;

		/* As under nohup. */
		if (!sigaction(signals[i], NULL, &before) && before.sa_handler != SIG_IGN)
			catch_signal(signals[i]);
	}
}

static sigset_t block_signals(void)
{
	sigset_t all, before;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	start_watching();
	return before;
}

static void restore_signals(const sigset_t *before)
{
	sigprocmask(SIG_SETMASK, before, NULL);
}

FILE *temporary_file(char *pattern)
{
	sigset_t before = block_signals();
	int descriptor = mkostemp(pattern, O_CLOEXEC);

	if (descriptor >= 0)
		vector_push(&temporaries, format("%s", pattern));
	restore_signals(&before);
	return descriptor < 0 ? NULL : fdopen(descriptor, "w");
}

bool temporary_folder(char *pattern)
{
	sigset_t before = block_signals();
	bool made = mkdtemp(pattern);

	if (made)
		vector_push(&temporaries, format("%s", pattern));
	restore_signals(&before);
	return made;
}

static void forget(const char *path)
{
	sigset_t before = block_signals();

	vector_each(known, &temporaries) {
		if (!strcmp(*known, path)) {
			free(*known);
			*known = temporaries.items[--temporaries.count];
			break;
		}
	}
	restore_signals(&before);
}

bool temporary_keep(const char *path, const char *name)
{
	if (rename(path, name))
		return false;
	forget(path);
	return true;
}

void temporary_remove(const char *path)
{
	remove_path(path);
	forget(path);
}

/* In a group of its own it gets no Ctrl-C, which it might not take quietly while it starts. */
static pid_t spawn(char *const *arguments, int input, int output, const sigset_t *mask)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
	posix_spawnattr_setsigmask(&attributes, mask);

	int error = posix_spawnp(&pid, arguments[0], &actions, &attributes, arguments, environ);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return error ? 0 : pid;
}

int child_run(char *const *arguments, int input, int output)
{
	sigset_t before = block_signals(), mask = before;
	int status;

	/* Outside the foreground group, a write to the terminal could stop it otherwise. */
	sigaddset(&mask, SIGTTOU);
	child = spawn(arguments, input, output, &mask);
	restore_signals(&before);
	if (!child || waitpid(child, &status, 0) != child)
		status = -1;
	block_signals();
	child = 0;
	restore_signals(&before);
	return status;
}

void interrupt_defer(void)
{
	deferrals++;
	start_watching();
	/* A script's background jobs ignore it, and the script may want to stop this one. */
	catch_signal(SIGINT);
}

void interrupt_allow(void)
{
	if (!--deferrals && caught) {
		fflush(stdout);
		end_by(caught);
	}
}

int interrupt_caught(void)
{
	return caught;
}
