/* The tape and the rings that a process writes itself. */
#pragma once

#include "runtime/options.h"

#include <sys/types.h>

/* The path of its latest, or NULL. The number is the one that the process knows itself by. */
char *own_tape_find(const struct options *options, pid_t pid);
/* The tick of the last progress of any of its threads, or zero. */
int64_t own_tape_progress(const struct options *options, const char *tape);
