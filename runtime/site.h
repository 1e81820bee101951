/*
 * Call sites. Each stack gets a number, and is put on the tape the first time. With many stacks,
 * new ones keep fewer of their outer frames, but no site has a frame that its call did not have.
 */
#pragma once

#include "runtime/stack.h"

/* May append records, so call it before reserving one. Zero is no site. */
uint64_t site_of(struct thread *thread, struct caller caller);
/* The same for a long wait, which has time to unwind, and keeps all its frames. */
uint64_t site_of_wait(struct thread *thread, struct caller caller);
/* For a stack that belongs to no call. Puts its records in the room, and returns their size. */
size_t site_describe(const struct stack *stack, unsigned char *room, uint64_t *site);
/* Other code may come to lie where a library was. */
void sites_note_unloading(void);
void sites_forget(void);
