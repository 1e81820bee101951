#include "runtime/watcher/tracee.h"

#include "runtime/supervisor/process.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

/* Linux restarts these, with the time that was left. */
static const long restarted_calls[] = {
	SYS_futex,
	SYS_nanosleep,
	SYS_clock_nanosleep,
	SYS_ppoll,
	SYS_pselect6,
	SYS_wait4,
	SYS_waitid,
	SYS_rt_sigsuspend,
	SYS_flock,
	SYS_fcntl,
	SYS_openat,
	SYS_msgrcv,
	SYS_mq_timedreceive,
	SYS_restart_syscall,
#ifdef __x86_64__
	SYS_poll,
	SYS_select,
	SYS_pause,
	/* These may fail with EINTR, which only here can be undone. A timeout then starts anew. */
	SYS_epoll_wait,
	SYS_epoll_pwait,
	SYS_rt_sigtimedwait,
	SYS_semop,
	SYS_semtimedop,
	SYS_read,
	SYS_readv,
	SYS_recvfrom,
	SYS_recvmsg,
	SYS_accept,
	SYS_accept4,
#ifdef SYS_epoll_pwait2
	SYS_epoll_pwait2,
#endif
#endif
};

uint64_t tracee_sleep_count(pid_t thread)
{
	return process_status(thread, "voluntary_ctxt_switches");
}

bool tracee_sleeps(pid_t thread, struct sleep *sleep)
{
	*sleep = (struct sleep){.count = tracee_sleep_count(thread)};

	struct phrase line = read_start(phrase("/proc/%d/syscall", thread).text);
	uint64_t place[2];

	if (!isdigit((unsigned char)*line.text) && *line.text != '-')
		return false;
	sleep->call = strtoll(line.text, NULL, 10);
	if (sleep->call >= 0)
		read_numbers(line.text, 1, sleep->arguments, countof(sleep->arguments));
	read_numbers(line.text, sleep->call >= 0 ? 1 + countof(sleep->arguments) : 1, place, 2);
	sleep->sp = place[0];
	sleep->pc = place[1];
	return sleep->pc;
}

bool sleep_bears_stop(const struct sleep *sleep)
{
	if ((sleep->call == SYS_recvfrom && sleep->arguments[3] & MSG_WAITALL) ||
	    (sleep->call == SYS_recvmsg && sleep->arguments[2] & MSG_WAITALL))
		return false;
	for (size_t i = 0; i < countof(restarted_calls); i++)
		if (sleep->call == restarted_calls[i])
			return true;
	return sleep->call < 0;
}

/* The kernel's own code for this: restart, unless a signal's handler runs first. */
static void undo_interruption(pid_t thread)
{
#ifdef __x86_64__
	enum { ERESTARTNOHAND = 514 };
	struct user_regs_struct registers;

	/* The descriptor is gone even if close fails. */
	if (!ptrace(PTRACE_GETREGS, thread, NULL, &registers) && (long)registers.orig_rax >= 0 &&
	    registers.orig_rax != SYS_close && (long)registers.rax == -EINTR)
		ptrace(PTRACE_POKEUSER, thread, offsetof(struct user_regs_struct, rax),
		       (long)-ERESTARTNOHAND);
#else
	(void)thread;
#endif
}

bool tracee_stop(pid_t thread, struct stop *stop)
{
	siginfo_t news = {0};

	if (ptrace(PTRACE_SEIZE, thread, NULL, NULL))
		return false;
	ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
	/* While the news is not taken, the thread keeps its signal even if we are killed. */
	if (waitid(P_PID, (id_t)thread, &news, WSTOPPED | WEXITED | __WALL | WNOWAIT) ||
	    news.si_code != CLD_TRAPPED) {
		waitpid(thread, NULL, __WALL | WNOHANG);
		errno = ESRCH;
		return false;
	}

	bool takes_signal = news.si_status >> 8 != PTRACE_EVENT_STOP;

	*stop = (struct stop){thread, takes_signal ? news.si_status : 0};
	/* A stop of the whole job interrupts calls without us too, and goes on when we detach. */
	if (takes_signal || (news.si_status & 0xff) == SIGTRAP)
		undo_interruption(thread);
	return true;
}

void tracee_release(const struct stop *stop)
{
	/* If it was killed meanwhile, its parent hears of that only after we have. */
	if (ptrace(PTRACE_DETACH, stop->thread, NULL, (long)stop->signal))
		waitpid(stop->thread, NULL, __WALL | WNOHANG);
}
