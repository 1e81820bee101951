#include "runtime/supervisor/watcher.h"

#include "base/message.h"
#include "base/text.h"
#include "runtime/launch.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_MILLISECONDS = 3000 };

/* In a session of its own, since a stop of the job must not catch it while it holds a thread. */
static _Noreturn void become_watcher(const char *path, pid_t parent, int socket)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	signal(SIGCHLD, SIG_DFL);
	setsid();
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* Unlike the original, a copy stays open on exec. */
	socket = dup(socket);
	if (getppid() == parent && dup2(socket, STDIN_FILENO) >= 0 &&
	    dup2(socket, STDOUT_FILENO) >= 0)
		execl(path, basename(path), (char *)NULL);
	complain("cannot run %s: %s", path, strerror(errno));
	_exit(EXIT_FAILURE);
}

struct watcher watcher_start(const char *path)
{
	pid_t parent = getpid();
	int ends[2];

	launch_set(OPTION_WATCHER, "");
	if (!path)
		return (struct watcher){0};

	pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) ? -1 : fork();

	if (pid < 0) {
		complain("--hang-after has no effect: %s", strerror(errno));
		return (struct watcher){0};
	}
	if (!pid)
		become_watcher(path, parent, ends[1]);
	close(ends[1]);
	launch_set(OPTION_WATCHER, phrase("%d", pid).text);
	return (struct watcher){pid, ends[0]};
}

void watcher_admit(void)
{
	long pid = strtol(option_value(OPTION_WATCHER), NULL, 10);

	if (pid)
		prctl(PR_SET_PTRACER, pid);
}

void watcher_dismiss(struct watcher *watcher)
{
	if (!watcher->pid)
		return;
	shutdown(watcher->socket, SHUT_WR);
	poll(&(struct pollfd){.fd = watcher->socket, .events = POLLIN}, 1, PATIENCE_MILLISECONDS);
	kill(watcher->pid, SIGKILL);
	waitpid(watcher->pid, NULL, 0);
	close(watcher->socket);
	*watcher = (struct watcher){0};
}
