/* Runs the program as a child of `fabtape record`, and attends to it until it ends. */
#pragma once

#include "runtime/supervisor/spool.h"

#include <sys/types.h>

struct supervised {
	char **command;
	const char *shim;
	/* In the child, which has the signal state that we were started with. It does not return.
	 */
	void (*run)(const struct supervised *program);

	pid_t pid;
	int status; /* as from waitpid */
};

/* It leaves all signals blocked, so that the caller can finish the tapes. */
void supervise(struct supervised *program, struct spool *spool);
/* Launchers tell a signal from an exit status. This dies of the signal, or returns the status. */
int end_like(const struct supervised *program);
