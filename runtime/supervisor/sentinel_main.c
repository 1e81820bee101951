/* See sentinel.h. It starts with all signals blocked, and with a socket to `record` as its input.
 */
#include "base/memory.h"
#include "base/time.h"
#include "runtime/supervisor/process.h"
#include "runtime/supervisor/sentinel.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define LOOK_INTERVAL (100 * MILLISECOND)

enum { SOCKET = STDIN_FILENO };

static struct {
	pid_t record, program;
	enum {
		RUNNING,
		STOPPING,  /* `record` was stopped, and we have sent the program SIGSTOP */
		STOPPED,   /* and that has taken effect */
		FOLLOWING, /* `record` stops by itself, and will say when it runs again */
	} state;
	int64_t next_look;
} job;

static void stop_program(void)
{
	kill(job.program, SIGSTOP);
	job.state = STOPPING;
	/* The SIGCONT for both may have come just before our signal. */
	if (!process_is_stopped(job.record))
		kill(job.program, SIGCONT);
}

static void keep_in_step(void)
{
	if (!process_is_stopped(job.record))
		job.state = job.state == FOLLOWING ? FOLLOWING : RUNNING;
	else if (job.state == RUNNING)
		stop_program();
	else if (process_is_stopped(job.program))
		job.state = job.state == FOLLOWING ? FOLLOWING : STOPPED;
	else if (job.state != STOPPING || !process_is_busy(job.program))
		kill(job.record, SIGCONT); /* the program alone was continued, or killed */
}

static void report(const struct signalfd_siginfo *signal)
{
	send(SOCKET, signal, sizeof(*signal), MSG_NOSIGNAL);
}

static void report_all(int signals)
{
	for (struct signalfd_siginfo signal; read(signals, &signal, sizeof(signal)) > 0;) {
		report(&signal);
		if (signal.ssi_signo != SIGCONT)
			continue;
		/* The sender may not have come to `record` yet. */
		job.next_look = time_now() + LOOK_INTERVAL;
		job.state = job.state == FOLLOWING ? FOLLOWING : RUNNING;
	}
}

int main(void)
{
	sigset_t all;

	/* Whoever reads the job's output waits until all who could write have closed it. */
	close_files_from(SOCKET + 1);
	sigfillset(&all);
	job.record = getppid();

	int signals = signalfd(-1, &all, SFD_NONBLOCK);
	struct pollfd sources[] = {{.fd = SOCKET, .events = POLLIN},
				   {.fd = signals, .events = POLLIN}};

	while (signals >= 0) {
		struct sentinel_message message;

		poll(sources, countof(sources), LOOK_INTERVAL / MILLISECOND);

		ssize_t size = recv(SOCKET, &message, sizeof(message), MSG_DONTWAIT);

		if (size <= 0 && sources[0].revents)
			break;
		report_all(signals);
		if (size > 0) {
			job.program = message.program;
			job.state = message.news == RECORD_STOPS ? FOLLOWING : RUNNING;
			report(&(struct signalfd_siginfo){0});
		} else if (job.program && time_now() >= job.next_look) {
			keep_in_step();
			job.next_look = time_now() + LOOK_INTERVAL;
		}
	}
	return EXIT_FAILURE;
}
