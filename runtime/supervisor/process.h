/* What /proc tells of another process. */
#pragma once

#include "base/text.h"
#include "base/vector.h"

#include <stdbool.h>
#include <sys/types.h>

/* In /proc/PID/stat, counted from the parenthesis that ends the name. */
enum stat_field { STAT_FLAGS = 7, STAT_USER_TIME = 12, STAT_START = 20, STAT_EXIT_CODE = 50 };

struct pids {
	VECTOR(pid_t) list;
};

/* The start of a file of /proc or /sys, or nothing. */
struct phrase read_start(const char *path);
/* The numbers of a line there, from the given field on. */
void read_numbers(const char *text, unsigned skipped, uint64_t *numbers, size_t count);

/* False if the process is gone. */
bool process_stat(pid_t pid, enum stat_field first, uint64_t *numbers, size_t count);
/* The last number in this line of its status, or zero. A thread's number will do for `pid`. */
uint64_t process_status(pid_t pid, const char *name);
struct pids process_threads(pid_t pid);
/* Those of all its threads. */
struct pids process_children(pid_t pid);
/* States are the letters that ps shows. */
bool thread_is_in(pid_t pid, pid_t thread, const char *states);
/* The first that has not ended, or zero. */
pid_t process_living_thread(pid_t pid);

/* By a signal, and not by a debugger. */
bool process_is_stopped(pid_t pid);
/* Whether a thread of it is on a CPU, waits for one, or is held up by the kernel or a tracer. */
bool process_is_busy(pid_t pid);
/* Whether it lives, and is not busy. */
bool process_is_asleep(pid_t pid);

/* Closes our own descriptors, from this one on. */
void close_files_from(int first);
