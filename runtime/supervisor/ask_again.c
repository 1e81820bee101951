#include "runtime/supervisor/ask_again.h"

#include "format/request.h"
#include "runtime/supervisor/owned.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONGEST_SECONDS = 20, MAX_ASKED = 2, MAX_TAPE_SIZE = 16 << 20 };

static bool needs_one(const char *path)
{
	struct phrase error;
	struct mapping file = {0};
	bool small = file_map(path, &file) && file.size <= MAX_TAPE_SIZE;
	struct tape *tape = small ? tape_open(path, &error) : NULL;
	struct last_request request =
		tape && tape_ended_badly(tape) ? last_request_of(tape) : (struct last_request){0};
	bool needed = request.call;

	last_request_free(&request);
	file_unmap(&file);
	if (tape)
		tape_close(tape);
	return needed;
}

static _Noreturn void ask(const char *program, const char *tape)
{
	int nowhere = open("/dev/null", O_RDWR);
	sigset_t none;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	memory_unlimit();
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGALRM, SIG_DFL);
	alarm(LONGEST_SECONDS);
	/* What the providers print would pass for the program's. */
	for (int file = STDIN_FILENO; file <= STDERR_FILENO; file++)
		dup2(nowhere, file);
	setenv("IPATH_NO_BACKTRACE", "1", true);
	execl(program, program, tape, (char *)NULL);
	_exit(EXIT_FAILURE);
}

void ask_again_if_setup_failed(const char *shim, const char *folder, uint64_t owner)
{
	char *program = format("%.*s/fabtape-ask-ofi", (int)(strrchr(shim, '/') - shim), shim);
	struct paths tapes = owned_tapes(folder, owner);
	unsigned left = MAX_ASKED;

	vector_each(path, &tapes.list) {
		pid_t child = left && needs_one(*path) ? fork() : -1;

		if (!child)
			ask(program, *path);
		if (child > 0 && waitpid(child, NULL, 0))
			left--;
	}
	paths_free(&tapes, false);
	free(program);
}
