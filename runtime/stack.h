/* The program's stack, by a private copy of the compiler's unwinder, which opens no descriptor. */
#pragma once

#include "runtime/signals.h"
#include "runtime/thread.h"

enum { MAX_FRAMES = 64 };

/* Return addresses, from the caller's outwards. */
struct stack {
	uintptr_t frames[MAX_FRAMES];
	size_t count;
};

void stack_take(struct caller caller, struct stack *stack);
/* Whether the call comes, however indirectly, from a library with this in its name. */
bool stack_passes_through(struct caller caller, const char *library);
/*
 * Whether a signal handler is running; false when stacks are not taken. If it is for a signal that
 * the dispatcher has noted, gives that and the stack that it interrupted.
 */
bool stack_of_signal(struct stack *stack, struct caught_signal *signal);
