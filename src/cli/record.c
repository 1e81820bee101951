#include "base/message.h"
#include "base/time.h"
#include "cli/commands.h"
#include "format/courier.h"
#include "format/salvage.h"
#include "format/witness.h"
#include "replay/inquest.h"
#include "runtime/launch.h"
#include "runtime/options.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define WITNESS_INTERVAL (200 * MILLISECOND)

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static void set_choice(enum option_id option, const char *name, const char *value)
{
	if (option_choice(option, value) < 0)
		die("%s takes %s, not '%s'", name, option_table[option].choices, value);
	launch_set(option, value);
}

static void set_last(const char *size)
{
	if (size_option("--last", size) < LEAST_LAST)
		die("--last takes 100k or more, not '%s'", size);
	launch_set(OPTION_LAST, size);
}

static void refuse(const char *message)
{
	die("%.*s", (int)strcspn(message, ";"), message);
}

static void read_options(int count, char **arguments)
{
	static const struct option options[] = {
		{"output", required_argument, NULL, 'o'}, {"payload", required_argument, NULL, 'p'},
		{"stacks", required_argument, NULL, 's'}, {"recheck", no_argument, NULL, 'r'},
		{"fault", required_argument, NULL, 'f'},  {"last", required_argument, NULL, 'l'},
		{"rings", required_argument, NULL, 'R'},  {0}};
	struct phrase faults = {{0}};

	for (int option;
	     (option = next_option(&record_command, count, arguments, "+:o:", options)) >= 0;) {
		if (option == 'o')
			launch_set(OPTION_OUTPUT, optarg);
		else if (option == 'p')
			set_choice(OPTION_PAYLOAD, "--payload", optarg);
		else if (option == 's')
			set_choice(OPTION_STACKS, "--stacks", optarg);
		else if (option == 'r')
			launch_set(OPTION_RECHECK, "1");
		else if (option == 'l')
			set_last(optarg);
		else if (option == 'R')
			launch_set(OPTION_RINGS, optarg);
		else
			add_fault(&faults, optarg);
	}
	if (optind == count)
		die("record needs a command to run; see fabtape record --help");
	if (!faults.text[0])
		add_fault(&faults, option_value(OPTION_FAULT));
	launch_set(OPTION_FAULT, faults.text);
	options_verify(refuse);
}

static void run_program(char **command, const sigset_t *mask, pid_t parent)
{
	char *shim = find_part("libfabtape.so");

	/* Whoever kills us outright means the program too. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(EXIT_CANNOT_RUN);
	launch_preload(shim);
	sigprocmask(SIG_SETMASK, mask, NULL);
	execvp(command[0], command);

	int error = errno;

	complain("cannot run %s: %s", command[0], strerror(error));
	_exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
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

static void tell_outcome(const char *folder, bool named, size_t tapes, int status)
{
	uint64_t rank = launcher_rank();

	if ((rank && rank != RANK_UNKNOWN) ||
	    (WIFEXITED(status) && WEXITSTATUS(status) >= EXIT_CANNOT_RUN && !tapes))
		return;
	if (!tapes)
		complain("no tape was written on this host: the program made no call to libfabric "
			 "or verbs that a preload can see, as when they are linked statically");
	else if (!named)
		complain("the tapes are in %s", folder);
}

static int run(int count, char **arguments)
{
	struct options options;
	struct courier courier;
	pid_t child;

	read_options(count, arguments);

	bool named = *option_value(OPTION_OUTPUT);

	options_read(&options);
	if (named && (!folder_make(options.output) || access(options.output, W_OK)))
		die("cannot write to %s: %s", options.output, strerror(errno));
	launch_set(OPTION_OUTPUT, options.output);
	courier_start(&courier, options.output, option_value(OPTION_RINGS));
	launch_set(OPTION_RING_FOLDER, courier.local ? courier.local : "");

	uint64_t owner = launch_claim();
	int status = supervise(arguments + optind, &courier, &child);
	struct obituary obituary = {(uint64_t)child,
				    WIFEXITED(status) ? ENDING_EXIT : ENDING_SIGNAL,
				    WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status)};

	courier_finish(&courier);
	tell_outcome(options.output, named, salvage_folder(options.output, owner, &obituary, 1),
		     status);
	if (status) {
		char *shim = find_part("libfabtape.so");

		inquest_hold(shim, options.output, owner);
		free(shim);
	}
	return pass_on(status);
}

const struct command record_command = {
	"record", "run a program and write a tape for each of its processes",
	"Usage: fabtape record [OPTION...] -- COMMAND [ARGUMENT...]\n\n"
	"Runs COMMAND with the recorder preloaded. Put it after mpirun or srun.\n\n"
	"  -o, --output DIR         where the tapes go; a fresh folder by default\n"
	"  --payload none|sum|full  keep nothing, checksums (the default) or the bytes\n"
	"  --stacks none|site|all   a stack for no call, each call site (the default) or every "
	"call\n"
	"  --recheck                sum each source again when it completes\n"
	"  --last SIZE              keep only the end of each tape, within SIZE on disk\n"
	"  --rings DIR              local storage for what is not on the tape yet; by default\n"
	"                           TMPDIR, if the output is on a network file system\n"
	"  --fault SPEC             misbehave on purpose: weak-completion, late-tail, corrupt,\n"
	"                           drop, delay, duplicate or fail, as in "
	"drop:call=fi_send,nth=3\n\n"
	"Each option is also a variable, such as FABTAPE_PAYLOAD. The exit status is COMMAND's.\n\n"
	"Example: mpirun -np 4 fabtape record -o run -- ./app\n",
	run};
