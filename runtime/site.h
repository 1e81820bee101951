/* Call sites. Each gets a number, and its stack is put on the tape the first time. */
#pragma once

#include "runtime/stack.h"

/* May append records, so call it before reserving one. Zero is no site. */
uint64_t site_of(struct thread *thread, struct caller caller);
/* For a stack that belongs to no call. Puts its records in the room, and returns their size. */
size_t site_describe(const struct stack *stack, unsigned char *room, uint64_t *site);
void sites_forget(void);
