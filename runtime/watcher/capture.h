/*
 * The stacks of all threads of a process, one thread at a time.
 *
 * A child of ours takes them. The kernel lets its tracees go when it ends, so neither a thread that
 * never stops nor a stack that crashes the unwinder can hold up the program, or us.
 */
#pragma once

#include "runtime/watcher/unwind.h"

struct thread_stack {
	pid_t thread;
	struct sleep sleep; /* that it was in, or has gone back to; else zeros */
	struct frames frames;
};

/* All zeros is none. */
struct capture {
	VECTOR(struct thread_stack) stacks;
	int64_t held; /* how long threads were stopped for it */
	int refusal;  /* an errno, if a thread could not be traced */
};

/* Replaces the last capture of that process. */
void capture_take(struct capture *capture, pid_t pid, const struct images *images);
