/* How long a signal is held depends on what its sender does. */
#include "base/time.h"
#include "runtime/supervisor/held_signals.h"
#include "runtime/supervisor/process.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 60 };

/* An age that no stall of this test makes up for. */
#define JUST_NOW (-PATIENCE_SECONDS * SECOND)

static int failures;

static void expect_due(const char *who, pid_t sender, int64_t age, bool wanted)
{
	struct signalfd_siginfo signal = {.ssi_signo = SIGUSR1, .ssi_pid = (uint32_t)sender};
	struct held_signals held = {0};

	held_signals_note(&held, &signal, BY_RECORD);
	held.list.items->time -= age;
	if (held_signals_due(&held) != wanted) {
		printf("the signal of %s sender should be %s\n", who, wanted ? "due" : "held");
		failures++;
	}
	vector_free(&held.list);
}

int main(void)
{
	pid_t child = fork();

	alarm(PATIENCE_SECONDS);
	if (child <= 0)
		_exit(child ? EXIT_FAILURE : pause());
	while (process_is_busy(child))
		usleep(1000);
	expect_due("a sleeping", child, JUST_NOW, true);
	expect_due("a busy", getpid(), JUST_NOW, false);
	expect_due("a busy", getpid(), SECOND, true);
	expect_due("an unseen", 0, JUST_NOW, false);
	expect_due("an unseen", 0, 100 * MILLISECOND, true);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	expect_due("an ended", child, JUST_NOW, false);
	expect_due("an ended", child, 20 * MILLISECOND, true);
	return failures;
}
