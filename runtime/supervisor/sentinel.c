#include "runtime/supervisor/sentinel.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_MILLISECONDS = 100, MAX_WAITS = 50 };

/*
 * Its name and its executable are not ours, and its command line has the program's. So pkill and
 * killall find it when they find both `record` and the program, and not when they find only us.
 */
static _Noreturn void become_sentinel(const char *path, char **command, int socket, pid_t group)
{
	size_t count = 0;

	while (command[count])
		count++;

	char **arguments = allocate(count + 2, sizeof(*arguments));

	arguments[0] = SENTINEL_NAME;
	memcpy(arguments + 1, command, count * sizeof(*arguments));
	if (group != getpgrp() && setpgid(0, group))
		setpgid(0, 0);
	dup2(socket, STDIN_FILENO);
	fcntl(STDIN_FILENO, F_SETFD, 0);
	execv(path, arguments);
	_exit(EXIT_FAILURE);
}

void sentinel_start(struct sentinel *sentinel, const char *path, char **command, pid_t group)
{
	pid_t parent = getpid();
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return;

	pid_t pid = fork();

	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (getppid() != parent)
			_exit(EXIT_FAILURE);
		become_sentinel(path, command, ends[1], group);
	}
	close(ends[1]);
	if (pid > 0)
		*sentinel = (struct sentinel){.pid = pid, .socket = ends[0]};
	else
		close(ends[0]);
}

void sentinel_tell(struct sentinel *sentinel, struct sentinel_message message)
{
	if (sentinel->pid &&
	    send(sentinel->socket, &message, sizeof(message), MSG_DONTWAIT | MSG_NOSIGNAL) > 0)
		sentinel->unanswered++;
}

/* Only if it is stopped, because SIGCONT would discard a SIGTSTP that it has yet to report. */
static void wake(const struct sentinel *sentinel)
{
	siginfo_t stop = {0};

	if (!waitid(P_PID, (id_t)sentinel->pid, &stop, WSTOPPED | WNOHANG) && stop.si_pid)
		kill(sentinel->pid, SIGCONT);
}

static void await_answer(const struct sentinel *sentinel)
{
	struct pollfd socket = {.fd = sentinel->socket, .events = POLLIN};

	for (int waits = 0; waits < MAX_WAITS; waits++) {
		wake(sentinel);
		if (poll(&socket, 1, PATIENCE_MILLISECONDS) > 0)
			return;
	}
}

bool sentinel_report(struct sentinel *sentinel, struct signalfd_siginfo *signal)
{
	while (sentinel->pid) {
		if (sentinel->unanswered)
			await_answer(sentinel);

		ssize_t size = recv(sentinel->socket, signal, sizeof(*signal), MSG_DONTWAIT);

		if (size < 0 && errno == EAGAIN) {
			sentinel->unanswered = 0;
			return false;
		}
		if (size <= 0)
			sentinel_dismiss(sentinel);
		else if (signal->ssi_signo)
			return true;
		else if (sentinel->unanswered)
			sentinel->unanswered--;
	}
	return false;
}

void sentinel_dismiss(struct sentinel *sentinel)
{
	if (!sentinel->pid)
		return;
	kill(sentinel->pid, SIGKILL);
	waitpid(sentinel->pid, NULL, 0);
	close(sentinel->socket);
	*sentinel = (struct sentinel){0};
}
