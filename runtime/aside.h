/*
 * Keeps our large needs off the program's stack, which may be a coroutine's few pages.
 *
 * Areas of our own are lent out and never unmapped. Each has a stack, and a room for data.
 */
#pragma once

enum { ASIDE_ROOM = 4096 };

/*
 * Runs `work` on another stack, at the cost of two system calls. Signals wait meanwhile, since a
 * handler may expect its thread's stack, as a collector's does. An unwinder finds the way back.
 */
void aside_run(void (*work)(void *argument), void *argument);

/* ASIDE_ROOM bytes of any content, without a system call as a rule. NULL if there is no memory. */
void *aside_borrow(void);
/* Takes NULL too. */
void aside_give_back(void *room);
