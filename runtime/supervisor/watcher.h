/* Starts and ends the program of runtime/watcher/, which takes stacks for --hang-after. */
#pragma once

#include <sys/types.h>

/* All zeros is none. */
struct watcher {
	pid_t pid;
	int socket;
};

/* It watches the caller's descendants, with the options in the environment. NULL starts none. */
struct watcher watcher_start(const char *path);
/* In the program's process: lets the watcher trace it where Yama allows that to ancestors only. */
void watcher_admit(void);
/* Afterwards it holds no ring, and writes to no tape. */
void watcher_dismiss(struct watcher *watcher);
