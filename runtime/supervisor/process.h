/* What /proc tells of another process. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* By a signal, and not by a debugger. */
bool process_is_stopped(pid_t pid);
/* Whether a thread of it is on a CPU, waits for one, or is held up by the kernel or a tracer. */
bool process_is_busy(pid_t pid);
/* Whether it lives, and is not busy. */
bool process_is_asleep(pid_t pid);
