/* The tasks of a selftest, which all take the same steps and keep in time through files. */
#pragma once

#include "base/text.h"

#include <stdbool.h>
#include <stddef.h>

struct crew {
	size_t task, tasks;
	char *folder, *fabtape;
};

/* Makes the folder, of that name or a fresh one. */
void crew_gather(struct crew *crew, const char *folder);
/* Task 0 removes the folder, unless it is to be kept. */
void crew_disband(struct crew *crew, bool keeps_folder);

/* Every task gets the value of task 0. `place` is a folder in which this is asked once. */
bool crew_decide(const struct crew *crew, const char *place, bool value);

/* Its output goes to the end of that file. The arguments end with NULL. Returns the exit status. */
int command_run(const char *const *arguments, const char *output, const char *errors);
/*
 * Runs the two commands of a pair at once, here or on tasks 0 and 1. Task 0 gets the greater of
 * their exit statuses. When one has ended, `place` has a file gone.N.
 */
int crew_run_pair(const struct crew *crew, const char *place,
		  const char *const *const arguments[2]);
