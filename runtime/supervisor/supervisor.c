#include "runtime/supervisor/supervisor.h"

#include "base/message.h"
#include "base/time.h"
#include "runtime/supervisor/monitor.h"
#include "runtime/supervisor/relay.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define MONITOR_INTERVAL (200 * MILLISECOND)

/* The child goes on when we write to the descriptor that this returns. */
static int fork_program(struct supervised *program)
{
	sigset_t all, original;
	int gate[2];
	char go;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &original);

	void (*on_child)(int) = signal(SIGCHLD, SIG_DFL);

	program->pid = pipe2(gate, O_CLOEXEC) ? -1 : fork();
	if (program->pid < 0)
		die("cannot start %s: %s", program->command[0], strerror(errno));
	close(gate[program->pid ? 0 : 1]);
	if (program->pid)
		return gate[1];
	/* Whoever kills us outright means the program too. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (read(gate[0], &go, 1) == 1) {
		signal(SIGCHLD, on_child);
		sigprocmask(SIG_SETMASK, &original, NULL);
		program->run(program);
	}
	_exit(EXIT_FAILURE);
}

/* Such a lock stays with us, and guards the program's work until we close the file. */
static bool holds_record_lock(int file)
{
	struct flock lock = {.l_type = F_WRLCK};

	return !fcntl(file, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK && lock.l_pid == getpid();
}

/* MPICH's launcher kills the ranks when it closes, and would then report our signal 9. */
static bool is_launchers_socket(const char *number)
{
	const char *socket = getenv("PMI_FD");

	return socket && !strcmp(socket, number);
}

/* The other end of a pipe or a socket must see when the program closes it. Ours close on exec. */
static void drop_inherited_files(void)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	DIR *files = opendir("/proc/self/fd");

	for (const struct dirent *entry; files && (entry = readdir(files));) {
		int file = (int)strtol(entry->d_name, NULL, 10);

		if (*entry->d_name == '.' || file == STDERR_FILENO || fcntl(file, F_GETFD) ||
		    holds_record_lock(file) || is_launchers_socket(entry->d_name))
			continue;
		if (file > STDERR_FILENO || dup2(null, file) < 0)
			close(file);
	}
	if (files)
		closedir(files);
	close(null);
}

static void attend(struct supervised *program, struct relay *relay, struct spool *spool)
{
	struct monitor monitor = {.folder = spool->output,
				  .rings = spool->local ? spool->local : spool->output,
				  .child = program->pid};
	int64_t next_round = 0;

	while (waitpid(program->pid, &program->status, WNOHANG) != program->pid) {
		int64_t now = time_now();

		if (now >= next_round) {
			monitor_update(&monitor);
			spool_flush_if_due(spool);
			next_round = now + MONITOR_INTERVAL;
		}
		relay_wait(relay, next_round - now + MILLISECOND);

		int stop = relay_stop_to_follow(relay);

		/* SIGKILL may follow either. */
		if (relay->got_sigterm || stop)
			spool_flush(spool);
		relay->got_sigterm = false;
		if (stop)
			relay_follow_stop(relay, stop);
	}
	monitor_finish(&monitor);
}

void supervise(struct supervised *program, struct spool *spool)
{
	int gate = fork_program(program);
	char *sentinel = format("%.*s/" SENTINEL_NAME,
				(int)(strrchr(program->shim, '/') - program->shim), program->shim);
	struct relay relay = {
		.program = program->pid, .command = program->command, .sentinel_path = sentinel};

	drop_inherited_files();
	/* Before the program can have a handler, which would count a signal that came twice. */
	relay_start(&relay);
	if (write(gate, "", 1) != 1)
		kill(program->pid, SIGKILL);
	close(gate);
	attend(program, &relay, spool);
	relay_finish(&relay);
	free(sentinel);
}

int end_like(const struct supervised *program)
{
	int fatal = WTERMSIG(program->status);
	sigset_t only;

	if (WIFEXITED(program->status))
		return WEXITSTATUS(program->status);
	/* A core of ours could take the place of the program's. */
	prctl(PR_SET_DUMPABLE, 0);
	signal(fatal, SIG_DFL);
	sigemptyset(&only);
	sigaddset(&only, fatal);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	raise(fatal);
	return 128 + fatal;
}
