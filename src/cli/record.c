#include "base/file.h"
#include "base/message.h"
#include "base/time.h"
#include "cli/commands.h"
#include "cli/parts.h"
#include "cli/recorder_options.h"
#include "runtime/launch.h"
#include "runtime/options.h"
#include "supervise/courier.h"
#include "supervise/inquest.h"
#include "supervise/no_tape.h"
#include "supervise/salvage.h"
#include "supervise/witness.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define WITNESS_INTERVAL (200 * MILLISECOND)

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static void read_options(int count, char **arguments)
{
	static const struct option options[] = {
		{"output", required_argument, NULL, 'o'}, RECORDER_OPTIONS, {0}};

	for (int option; (option = next_option(count, arguments, "+:o:", options)) >= 0;) {
		if (option == 'o')
			launch_set(OPTION_OUTPUT, optarg);
		else
			take_recorder_option(option);
	}
	if (optind == count)
		die("record needs a command to run; see fabtape record --help");
	verify_recorder_options();
}

static _Noreturn void become(char **command)
{
	execvp(command[0], command);

	int error = errno;

	complain("cannot run %s: %s", command[0], strerror(error));
	_exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static void run_program(char **command, const sigset_t *mask, pid_t parent)
{
	char *shim = find_part(PART_SHIM);

	/* Whoever kills us outright means the program too. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(EXIT_CANNOT_RUN);
	launch_preload(shim);
	launch_hook(shim);
	sigprocmask(SIG_SETMASK, mask, NULL);
	become(command);
}

/* What the terminal sends, it sends to the program as well. */
static int wait_and_forward(pid_t child, const sigset_t *signals, struct courier *courier)
{
	struct witness witness = {.folder = courier->output,
				  .rings = courier->local ? courier->local : courier->output,
				  .child = child};
	int status;

	while (waitpid(child, &status, WNOHANG) != child) {
		siginfo_t info;

		witness_attest(&witness);
		courier_tend(courier);

		int signal = sigtimedwait(signals, &info,
					  &(struct timespec){.tv_nsec = WITNESS_INTERVAL});

		/* SIGKILL may follow before the program is gone. */
		if (signal == SIGTERM)
			courier_deliver(courier);
		if (signal > 0 && signal != SIGCHLD && info.si_code != SI_KERNEL &&
		    info.si_pid != child)
			kill(child, signal);
	}
	witness_finish(&witness);
	return status;
}

static int supervise(char **command, struct courier *courier, pid_t *child)
{
	sigset_t signals, original;
	pid_t self = getpid();

	sigfillset(&signals);
	/* These stop us together with the program, as job control expects. */
	sigdelset(&signals, SIGTSTP);
	sigdelset(&signals, SIGTTIN);
	sigdelset(&signals, SIGTTOU);
	sigprocmask(SIG_BLOCK, &signals, &original);

	void (*on_child)(int) = signal(SIGCHLD, SIG_DFL);

	*child = fork();
	if (*child < 0)
		die("cannot start %s: %s", command[0], strerror(errno));
	if (!*child) {
		signal(SIGCHLD, on_child);
		run_program(command, &original, self);
	}
	return wait_and_forward(*child, &signals, courier);
}

/* Launchers tell a signal from an exit status, so we end as the program did. */
static int pass_on(int status)
{
	sigset_t fatal;

	if (WIFEXITED(status))
		return WEXITSTATUS(status);
	setrlimit(RLIMIT_CORE, &(struct rlimit){0});
	signal(WTERMSIG(status), SIG_DFL);
	sigemptyset(&fatal);
	sigaddset(&fatal, WTERMSIG(status));
	sigprocmask(SIG_UNBLOCK, &fatal, NULL);
	raise(WTERMSIG(status));
	return 128 + WTERMSIG(status);
}

static void tell_outcome(const char *command, const char *folder, bool named, size_t tapes,
			 int status)
{
	uint64_t rank = launcher_rank();

	if ((rank && rank != RANK_UNKNOWN) ||
	    (WIFEXITED(status) && WEXITSTATUS(status) >= EXIT_CANNOT_RUN && !tapes))
		return;
	/* If the folder is gone, the recorder has said so. */
	if (!tapes && named && WIFEXITED(status) && access(folder, F_OK))
		return;
	if (!tapes)
		complain("no tape was written on this host: %s",
			 why_no_tape(command, named ? folder : NULL).text);
	else if (!named)
		complain("the tapes are in %s", folder);
}

int record_command(int count, char **arguments)
{
	struct options options;
	struct courier courier;
	pid_t child;

	read_options(count, arguments);

	bool named = *option_value(OPTION_OUTPUT);

	options_read(&options);
	free(find_part(PART_SHIM));
	/* The job may have queued for days, so it runs all the same. */
	if (named && (!folder_make(options.output) || access(options.output, W_OK))) {
		complain("cannot write to %s: %s; the program runs unrecorded", options.output,
			 strerror(errno));
		become(arguments + optind);
	}
	launch_set(OPTION_OUTPUT, options.output);
	courier_start(&courier, options.output, option_value(OPTION_RINGS));
	launch_set(OPTION_RING_FOLDER, courier.local ? courier.local : "");

	uint64_t owner = launch_claim();
	int status = supervise(arguments + optind, &courier, &child);
	struct obituary obituary = {(uint64_t)child,
				    WIFEXITED(status) ? ENDING_EXIT : ENDING_SIGNAL,
				    WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status)};

	courier_finish(&courier);
	tell_outcome(arguments[optind], options.output, named,
		     salvage_folder(options.output, owner, &obituary, 1), status);
	if (status) {
		char *shim = find_part(PART_SHIM);

		inquest_hold(shim, options.output, owner);
		free(shim);
	}
	return pass_on(status);
}
