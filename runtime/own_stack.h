/* The part of a thread's own stack that it has been seen to use. That stays readable. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct own_stack {
	uintptr_t top;	   /* its last word */
	size_t size, most; /* down from the top */
};

extern _Thread_local struct own_stack own_stack __attribute__((tls_model("initial-exec")));

static inline size_t own_stack_above(uintptr_t sp)
{
	return own_stack.top - sp;
}

static inline bool own_stack_holds(uintptr_t sp)
{
	return own_stack_above(sp) < own_stack.size;
}

/* False for a coroutine's stack, and for the depths of a very large one. */
bool own_stack_extend(uintptr_t sp);
/* Up to the highest stack of the process, beyond which a fault may not tell its address. */
size_t room_above(uintptr_t sp);
