/*
 * Launchers, shells and users take `fabtape record` for the program. The relay makes that true of
 * signals: the program gets each one once, and the two stop and continue together.
 *
 * The program stays in our process group, so the terminal and a pipeline treat it as they would
 * untraced. What is sent to the group or to the whole job reaches it directly, and a sentinel too.
 * We pass on only what no sentinel got.
 *
 * A program may make a group of its own. If we lead ours, that call would have changed nothing
 * untraced. Then the two groups count as one: they share their signals and the terminal.
 */
#pragma once

#include "runtime/supervisor/held_signals.h"
#include "runtime/supervisor/sentinel.h"

struct relay {
	pid_t program;
	char **command;
	const char *sentinel_path;

	int signals;
	pid_t other_group; /* the program's, once it has left ours */
	struct sentinel insider, outsider;
	struct held_signals held;
	bool got_sigterm; /* for the caller to clear */
};

/* The caller has set the first three members, and has all signals blocked. */
void relay_start(struct relay *relay);
/* Returns when something has happened, or after that long. */
void relay_wait(struct relay *relay, int64_t longest);
/* The signal that has stopped the program, if it is time for us to stop too. Or zero. */
int relay_stop_to_follow(struct relay *relay);
/* Returns when we are continued. */
void relay_follow_stop(struct relay *relay, int signal);
void relay_finish(struct relay *relay);
