#include "runtime/supervisor/held_signals.h"

#include "base/time.h"
#include "runtime/supervisor/process.h"

#include <signal.h>
#include <string.h>

/* On a crowded node the sender can lose its CPU half way through the job. */
#define HOLD_FOR_BUSY_SENDER SECOND
/* The kernel, or a process outside our namespace. */
#define HOLD_FOR_UNSEEN_SENDER (100 * MILLISECOND)
/* A script may start a `kill` for each process. */
#define HOLD_FOR_ENDED_SENDER (20 * MILLISECOND)

/* The senders may differ, since a script may run a command for each process. */
static bool is_alike(const struct signalfd_siginfo *one, const struct signalfd_siginfo *other)
{
	return one->ssi_signo == other->ssi_signo && one->ssi_code == other->ssi_code &&
	       one->ssi_ptr == other->ssi_ptr;
}

/*
 * The kernel counts real-time signals, and merges others that come close together. `timeout`
 * relies on that, when it signals first its child and then its group.
 */
static bool merges(const struct signalfd_siginfo *one, const struct signalfd_siginfo *other)
{
	return (int)one->ssi_signo < SIGRTMIN && one->ssi_pid == other->ssi_pid;
}

void held_signals_note(struct held_signals *held, const struct signalfd_siginfo *signal,
		       enum receiver receiver)
{
	bool known = false;

	vector_each(one, &held->list) {
		if (one->received & receiver || !is_alike(&one->signal, signal) ||
		    (known && !merges(&one->signal, signal)))
			continue;
		one->received |= receiver;
		known = true;
	}
	if (!known)
		vector_push(&held->list, (struct held_signal){*signal, receiver, time_now()});
}

bool held_signals_due(const struct held_signals *held)
{
	if (!held->list.count)
		return false;

	const struct held_signal *oldest = held->list.items;
	int64_t age = time_now() - oldest->time;
	pid_t sender = (pid_t)oldest->signal.ssi_pid;

	if (!sender)
		return age >= HOLD_FOR_UNSEEN_SENDER;
	return process_is_asleep(sender) ||
	       age >= (process_is_busy(sender) ? HOLD_FOR_BUSY_SENDER : HOLD_FOR_ENDED_SENDER);
}

static bool stops(uint32_t signal)
{
	return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

static bool undoes(uint32_t later, uint32_t earlier)
{
	return (later == SIGCONT && stops(earlier)) || (stops(later) && earlier == SIGCONT);
}

struct held_signal held_signals_take(struct held_signals *held)
{
	struct held_signal *items = held->list.items, oldest = items[0];

	memmove(items, items + 1, --held->list.count * sizeof(*items));
	/* One that went to the program directly has overtaken it, and must have the last word. */
	vector_each(later, &held->list)
		if (oldest.received == BY_RECORD && later->received != BY_RECORD &&
		    undoes(later->signal.ssi_signo, oldest.signal.ssi_signo))
			oldest.received = 0;
	return oldest;
}
