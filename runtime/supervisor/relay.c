#include "runtime/supervisor/relay.h"

#include "base/time.h"
#include "runtime/supervisor/process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define HOLDING_INTERVAL (2 * MILLISECOND)

/* Further signals wait in the kernel, which has a limit of its own. */
enum { MAX_HELD = 4096 };

static bool groups_are_one(const struct relay *relay)
{
	return relay->other_group && getpgrp() == getpid();
}

/* A process that met the terminal in other hands has been stopped, and must try again. */
static bool pass_terminal(pid_t from, pid_t to)
{
	int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	bool passed = terminal >= 0 && tcgetpgrp(terminal) == from && !tcsetpgrp(terminal, to);

	if (terminal >= 0)
		close(terminal);
	if (passed)
		killpg(to, SIGCONT);
	return passed;
}

static bool wants_terminal(int signal)
{
	return signal == SIGTTIN || signal == SIGTTOU;
}

/* News of our children, what our own calls and limits raise, and what we and the sentinels send. */
static bool is_our_own(const struct relay *relay, const struct signalfd_siginfo *signal)
{
	pid_t sender = (pid_t)signal->ssi_pid;

	if (signal->ssi_code > 0)
		return signal->ssi_signo == SIGCHLD || signal->ssi_signo == SIGXCPU;
	return sender && (sender == getpid() || sender == relay->insider.pid ||
			  sender == relay->outsider.pid);
}

static void note(struct relay *relay, const struct signalfd_siginfo *signal, enum receiver receiver)
{
	/* What the program sends to its group, it gets by itself. */
	if (!is_our_own(relay, signal) && (pid_t)signal->ssi_pid != relay->program)
		held_signals_note(&relay->held, signal, receiver);
}

static void gather_ours(struct relay *relay)
{
	struct signalfd_siginfo signal;

	for (size_t room = MAX_HELD; room > relay->held.list.count; room--) {
		if (read(relay->signals, &signal, sizeof(signal)) <= 0)
			break;
		relay->got_sigterm |= signal.ssi_signo == SIGTERM;
		note(relay, &signal, BY_RECORD);
	}
}

static void gather_reports(struct relay *relay, struct sentinel *sentinel, enum receiver receiver)
{
	struct signalfd_siginfo signal;

	for (int left = MAX_HELD; left && sentinel_report(sentinel, &signal); left--) {
		/* First our copy of it, so that it cannot pass for a later signal. */
		gather_ours(relay);
		note(relay, &signal, receiver);
	}
}

static void gather(struct relay *relay)
{
	gather_reports(relay, &relay->insider, BY_INSIDER);
	gather_reports(relay, &relay->outsider, BY_OUTSIDER);
	gather_ours(relay);
}

/* Afterwards we know of every signal that a sentinel had got, however slowly it runs. */
static void ask_sentinels(struct relay *relay, enum sentinel_news news)
{
	sentinel_tell(&relay->insider, (struct sentinel_message){news, relay->program});
	sentinel_tell(&relay->outsider, (struct sentinel_message){news, relay->program});
	gather(relay);
}

/* A queued signal keeps its value and its sender. */
static void pass_on(const struct relay *relay, const struct signalfd_siginfo *signal)
{
	siginfo_t info = {.si_signo = (int)signal->ssi_signo, .si_code = signal->ssi_code};

	info.si_pid = (pid_t)signal->ssi_pid;
	info.si_uid = signal->ssi_uid;
	info.si_ptr = (void *)(uintptr_t)signal->ssi_ptr;
	if (info.si_code >= 0 || syscall(SYS_rt_sigqueueinfo, relay->program, info.si_signo, &info))
		kill(relay->program, info.si_signo);
}

static void pass_between_groups(const struct signalfd_siginfo *signal, pid_t from, pid_t to)
{
	if (signal->ssi_code != SI_KERNEL || !wants_terminal((int)signal->ssi_signo) ||
	    !pass_terminal(to, from))
		killpg(to, (int)signal->ssi_signo);
}

static void settle(const struct relay *relay, struct held_signal one)
{
	const struct signalfd_siginfo *signal = &one.signal;
	bool from_terminal = signal->ssi_code == SI_KERNEL;

	switch (one.received) {
	case BY_RECORD:
		/* If the sentinel is lost, this is the best guess. */
		if (relay->insider.pid || !from_terminal)
			pass_on(relay, signal);
		break;
	case BY_RECORD | BY_INSIDER:
		if (groups_are_one(relay))
			pass_between_groups(signal, getpgrp(), relay->other_group);
		else if (relay->other_group && signal->ssi_signo == SIGCONT &&
			 process_is_stopped(relay->program))
			pass_on(relay, signal); /* it was stopped because we were */
		break;
	case BY_OUTSIDER:
		if (groups_are_one(relay) && from_terminal)
			pass_between_groups(signal, relay->other_group, getpgrp());
		break;
	default:
		break;
	}
}

static int stop_signal_of(pid_t program, int options)
{
	siginfo_t stop = {0};

	waitid(P_PID, (id_t)program, &stop, WSTOPPED | WNOHANG | options);
	return stop.si_pid ? stop.si_status : 0;
}

static void follow_group(struct relay *relay)
{
	pid_t group = getpgid(relay->program);

	group = group < 0 || group == getpgrp() ? 0 : group;
	if (group == relay->other_group)
		return;
	relay->other_group = group;
	sentinel_dismiss(&relay->outsider);
	if (!group)
		return;
	sentinel_start(&relay->outsider, relay->sentinel_path, relay->command, group);
	ask_sentinels(relay, RECORD_RUNS);

	int stop = stop_signal_of(relay->program, WNOWAIT);

	/* It may have asked for the terminal before the sentinel was there to see that. */
	if (groups_are_one(relay) && (!stop || wants_terminal(stop)))
		pass_terminal(getpgrp(), group);
}

void relay_start(struct relay *relay)
{
	sigset_t all;

	sigfillset(&all);
	relay->signals = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
	sentinel_start(&relay->insider, relay->sentinel_path, relay->command, getpgrp());
	sentinel_tell(&relay->insider, (struct sentinel_message){RECORD_RUNS, relay->program});
}

void relay_wait(struct relay *relay, int64_t longest)
{
	size_t held = relay->held.list.count;
	struct pollfd sources[] = {
		{.fd = held < MAX_HELD ? relay->signals : -1, .events = POLLIN},
		{.fd = relay->insider.pid ? relay->insider.socket : -1, .events = POLLIN},
		{.fd = relay->outsider.pid ? relay->outsider.socket : -1, .events = POLLIN}};

	poll(sources, countof(sources), (int)((held ? HOLDING_INTERVAL : longest) / MILLISECOND));
	gather(relay);
	follow_group(relay);
	for (int left = MAX_HELD; left && held_signals_due(&relay->held); left--) {
		ask_sentinels(relay, RECORD_RUNS);
		settle(relay, held_signals_take(&relay->held));
	}
}

/* A signal that is held may be the one that continues it. */
int relay_stop_to_follow(struct relay *relay)
{
	return relay->held.list.count ? 0 : stop_signal_of(relay->program, WNOWAIT);
}

/* With the same signal, since a shell tells its user which it was. */
void relay_follow_stop(struct relay *relay, int signal)
{
	sigset_t stop;

	sigemptyset(&stop);
	sigaddset(&stop, signal);
	sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
	ask_sentinels(relay, RECORD_STOPS);
	if (!relay->held.list.count && stop_signal_of(relay->program, 0)) {
		raise(signal);
		sigprocmask(SIG_UNBLOCK, &stop, NULL);
		sigprocmask(SIG_BLOCK, &stop, NULL);
	}
	ask_sentinels(relay, RECORD_RUNS);
}

void relay_finish(struct relay *relay)
{
	/* The rest of a pipeline goes on. */
	if (groups_are_one(relay))
		pass_terminal(relay->other_group, getpgrp());
	sentinel_dismiss(&relay->insider);
	sentinel_dismiss(&relay->outsider);
	vector_free(&relay->held.list);
	close(relay->signals);
}
