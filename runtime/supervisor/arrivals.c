#include "runtime/supervisor/arrivals.h"

#include "base/time.h"
#include "runtime/supervisor/process.h"

#include <signal.h>
#include <string.h>

#define SHORTEST_HOLD (100 * MILLISECOND)
#define LONGEST_HOLD SECOND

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

void arrivals_note(struct arrivals *arrivals, const struct signalfd_siginfo *signal,
		   enum receiver receiver)
{
	bool known = false;

	vector_each(arrival, &arrivals->held) {
		if (arrival->received & receiver || !is_alike(&arrival->signal, signal) ||
		    (known && !merges(&arrival->signal, signal)))
			continue;
		arrival->received |= receiver;
		known = true;
	}
	if (!known)
		vector_push(&arrivals->held, (struct arrival){*signal, receiver, time_now()});
}

/* On a crowded node the sender can lose its CPU half way through the job. */
bool arrivals_due(const struct arrivals *arrivals)
{
	if (!arrivals->held.count)
		return false;

	const struct arrival *oldest = arrivals->held.items;
	int64_t age = time_now() - oldest->time;

	return age >= LONGEST_HOLD ||
	       (age >= SHORTEST_HOLD && !process_is_busy((pid_t)oldest->signal.ssi_pid));
}

static bool stops(uint32_t signal)
{
	return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

static bool undoes(uint32_t later, uint32_t earlier)
{
	return (later == SIGCONT && stops(earlier)) || (stops(later) && earlier == SIGCONT);
}

struct arrival arrivals_take(struct arrivals *arrivals)
{
	struct arrival *items = arrivals->held.items, oldest = items[0];

	memmove(items, items + 1, --arrivals->held.count * sizeof(*items));
	/* One that went to the program directly has overtaken it, and must have the last word. */
	vector_each(later, &arrivals->held)
		if (oldest.received == BY_RECORD && later->received != BY_RECORD &&
		    undoes(later->signal.ssi_signo, oldest.signal.ssi_signo))
			oldest.received = 0;
	return oldest;
}
