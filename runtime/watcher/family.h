/* Tells the job's own processes from those that only start or serve them. */
#pragma once

#include "runtime/watcher/images.h"

/* One of fabtape's programs. A nested `record` looks after its own descendants. */
bool is_part_of_fabtape(pid_t pid);
/* A launcher, one of its daemons, a shell, or a tool that a shell runs beside the job. */
bool is_plumbing(pid_t pid);
/* Whether it has no runtime loaded, and only waits for its children, as `timeout` does. */
bool is_wrapper(pid_t pid, const struct images *images);
/* Whether it was started by that rank, and is no rank itself. */
bool is_helper_of(pid_t pid, pid_t rank);

struct environment {
	char **ours, *text;
};

/* Makes `environ` that with which the process started. */
struct environment environment_borrow(pid_t pid);
void environment_give_back(struct environment *environment);
