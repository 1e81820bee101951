/*
 * A signal does not say whether it was sent to one process or to many. So `fabtape record` keeps a
 * sentinel beside the program: a process that nobody has reason to signal by itself, and that
 * reports each signal that it gets. It also stops the program when `record` gets SIGSTOP, which
 * `record` cannot do. See sentinel_main.c for its side.
 */
#pragma once

#include <stdbool.h>
#include <sys/signalfd.h>
#include <sys/types.h>

#define SENTINEL_NAME "signal-sentinel"

/* The sentinel answers each with a report of signal 0, after all the signals that it has got. */
enum sentinel_news {
	RECORD_RUNS,
	RECORD_STOPS, /* because the program has stopped */
};

struct sentinel_message {
	enum sentinel_news news;
	pid_t program;
};

/* All zeros is none. */
struct sentinel {
	pid_t pid;
	int socket;
	unsigned unanswered;
};

/* In that process group, or in its own if it cannot join. The caller has all signals blocked. */
void sentinel_start(struct sentinel *sentinel, const char *path, char **command, pid_t group);
void sentinel_tell(struct sentinel *sentinel, struct sentinel_message message);
/* The next signal that it got. It waits only while an answer is due. */
bool sentinel_report(struct sentinel *sentinel, struct signalfd_siginfo *signal);
void sentinel_dismiss(struct sentinel *sentinel);
