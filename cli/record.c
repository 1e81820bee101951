#include "base/file.h"
#include "base/message.h"
#include "base/room.h"
#include "cli/all_traffic.h"
#include "cli/commands.h"
#include "cli/parts.h"
#include "cli/recorder_options.h"
#include "runtime/launch.h"
#include "runtime/options.h"
#include "runtime/supervisor/ask_again.h"
#include "runtime/supervisor/no_tape.h"
#include "runtime/supervisor/salvage.h"
#include "runtime/supervisor/spool.h"
#include "runtime/supervisor/supervisor.h"
#include "runtime/supervisor/watcher.h"

#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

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

static void run_recorded(const struct supervised *program)
{
	launch_preload(program->shim);
	launch_hook(program->shim);
	watcher_admit();
	become(program->command);
}

static void tell_outcome(const char *command, const char *folder, bool named, size_t tapes,
			 int status)
{
	if (!launcher_rank_is_first() ||
	    (WIFEXITED(status) && WEXITSTATUS(status) >= EXIT_CANNOT_RUN && !tapes))
		return;
	/* If the folder is gone, the recorder has said so. */
	if (!tapes && named && WIFEXITED(status) && access(folder, F_OK))
		return;
	/* As it has if there was no room to begin one. */
	if (!tapes && room_in(folder, ROOM_TO_END).spare < ROOM_FOR_OPENING)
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
	struct spool spool;

	read_options(count, arguments);

	bool named = *option_value(OPTION_OUTPUT);
	char *shim = find_part(PART_SHIM);
	char *watcher_path = *option_value(OPTION_HANG_AFTER) ? find_part(PART_WATCHER) : NULL;
	struct supervised program = {
		.command = arguments + optind, .shim = shim, .run = run_recorded};

	options_read(&options);
	/* The job may have queued for days, so it runs all the same. */
	if (named && (!folder_make(options.output) || access(options.output, W_OK))) {
		complain("cannot write to %s: %s; the program runs unrecorded", options.output,
			 strerror(errno));
		become(program.command);
	}
	if (option_choice(OPTION_ALL_TRAFFIC, option_value(OPTION_ALL_TRAFFIC)) > 0)
		steer_all_traffic(program.command);
	launch_set(OPTION_OUTPUT, options.output);
	spool_start(&spool, options.output, option_value(OPTION_RINGS));
	launch_set(OPTION_RING_FOLDER, spool.local ? spool.local : "");

	uint64_t owner = launch_claim();
	struct watcher watcher = watcher_start(watcher_path);

	supervise(&program, &spool);
	watcher_dismiss(&watcher);

	int status = program.status;
	struct child_exit child_exit = {(uint64_t)program.pid,
					WIFEXITED(status) ? ENDING_EXIT : ENDING_SIGNAL,
					WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status)};

	spool_finish(&spool);
	tell_outcome(arguments[optind], options.output, named,
		     salvage_folder(options.output, owner, &child_exit, 1), status);
	if (status)
		ask_again_if_setup_failed(shim, options.output, owner);
	free(watcher_path);
	free(shim);
	return end_like(&program);
}
