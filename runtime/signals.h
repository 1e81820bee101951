/*
 * Catches the faults of our own reads of the program's memory, and no others.
 *
 * The kernel runs our dispatcher in place of each of the program's handlers, and for the signals of
 * a crash also in place of the default, so that the tape can tell of it. The program sees only its
 * own actions. A fault that is blocked kills, so whatever may change a thread's mask makes us ask
 * the kernel again.
 */
#pragma once

#include "format/record.h"
#include "format/signals.h"

#include <setjmp.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>

/* A read in progress. A fault on these pages continues in `abandon`. */
struct guarded_read {
	const struct iovec *segments;
	size_t count;
	void (*abandon)(void);
};

struct signal_state {
	struct guarded_read *read;
	int64_t known_until; /* in ticks, for the next member */
	bool catches_faults;
	unsigned generation; /* as it was then */
};

extern _Thread_local struct signal_state signal_state __attribute__((tls_model("initial-exec")));
/* Grows when the action for a fault changes, which concerns every thread. */
extern _Atomic unsigned signals_generation;

/* One that crashes or stops a process, on its way to the program's handler or to the default. */
struct caught_signal {
	int number;
	enum sender sender;
	uintptr_t address, instruction;
	int64_t time; /* in ticks */
};

/* The function runs just before a crash takes its course, or a handler hears that it is to stop. */
void signals_start(void (*on_ending)(int signal));
/* NULL if there is none. Only the last few are kept. */
const struct caught_signal *signals_latest(void);
const struct caught_signal *signals_caught_at(uintptr_t instruction);
/* For work in a process that may be damaged. Any fault ends it, where the dispatcher gets that. */
void signals_run_guarded(void (*work)(void *argument), void *argument);

void signals_verify(int64_t now);

/* Whether a fault of this thread would reach the dispatcher. */
static inline bool signals_catch_faults(int64_t now)
{
	if (__builtin_expect(
		    now >= signal_state.known_until ||
			    signal_state.generation !=
				    atomic_load_explicit(&signals_generation, memory_order_relaxed),
		    false))
		signals_verify(now);
	return signal_state.catches_faults;
}

void signals_mask_may_change(void);
void signals_action_may_change(int signal);

/* sigaction, as the program must see it. */
int signals_exchange(int signal, const struct sigaction *action, struct sigaction *old);
/* The same for signal() and its kind, which reach the kernel by a way of their own. */
sighandler_t signals_exchange_by(sighandler_t (*set)(int, sighandler_t), int signal,
				 sighandler_t handler);
