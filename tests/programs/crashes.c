/* Rank 1 dies in one way or another, while rank 0 waits for its message and then gives up. */
#include "world.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/wait.h>

enum { NOWHERE = 24 };

static char buffer[64];
static sigjmp_buf way_back;

static void touch_nowhere(void)
{
	static volatile int *volatile pointer = (int *)NOWHERE;

	*pointer = 1;
}

/* Returns in rank 1 only. Rank 0 prints how that ended. */
static void start(const char *provider)
{
	int status;

	/* A library of libfabric's has handlers that print a backtrace. */
	signal(SIGSEGV, SIG_DFL);
	signal(SIGABRT, SIG_DFL);
	world_start(provider, (struct setup){0});
	warm_up();
	if (world.rank) {
		meet_idle();
		return;
	}
	POST(fi_recv(world.main.ep, buffer, sizeof(buffer), NULL, FI_ADDR_UNSPEC, contexts));
	meet_idle();
	POLL_UNTIL(world.main.rx->completed, 1);
	wait(&status);
	printf("%s %d\n", WIFEXITED(status) ? "exit" : "signal",
	       WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
	_exit(1);
}

static bool faults(const char *provider)
{
	start(provider);
	touch_nowhere();
	return true;
}

static bool aborts(const char *provider)
{
	start(provider);
	abort();
}

static bool faults_in_a_call(const char *provider)
{
	start(provider);
	POST(fi_inject(world.main.ep, (void *)NOWHERE, 8, world.other));
	return true;
}

static void raise_again(int number)
{
	signal(number, SIG_DFL);
	raise(number);
}

static void exit_with_3(int number)
{
	_exit(number ? 3 : 0);
}

static void go_back(int number)
{
	siglongjmp(way_back, number);
}

static bool handler_raises(const char *provider)
{
	start(provider);
	signal(SIGSEGV, raise_again);
	touch_nowhere();
	return true;
}

static bool handler_exits(const char *provider)
{
	start(provider);
	signal(SIGSEGV, exit_with_3);
	touch_nowhere();
	return true;
}

static bool survives_then_fails(const char *provider)
{
	start(provider);
	signal(SIGSEGV, go_back);
	if (!sigsetjmp(way_back, 1))
		touch_nowhere();
	_exit(3);
}

static bool is_told_to_stop(const char *provider)
{
	start(provider);
	signal(SIGTERM, exit_with_3);
	return raise(SIGTERM);
}

static void poll_on(int number)
{
	POLL_UNTIL(!number, 1); /* NOLINT(bugprone-signal-handler): runtimes do so */
	raise(SIGKILL);
}

static bool winds_down(const char *provider)
{
	world_start(provider, (struct setup){.ranks = 1});
	POST(fi_recv(world.main.ep, buffer, sizeof(buffer), NULL, FI_ADDR_UNSPEC, contexts));
	signal(SIGTERM, poll_on);
	return raise(SIGTERM);
}

static bool is_never_reaped(const char *provider)
{
	siginfo_t info;

	world_start(provider, (struct setup){0});
	meet_idle();
	if (world.rank)
		raise(SIGKILL);
	waitid(P_ALL, 0, &info, WEXITED | WNOWAIT);
	puts("dead");
	sleep(PATIENCE_SECONDS);
	_exit(1);
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"faults", faults},
					 {"aborts", aborts},
					 {"faults_in_a_call", faults_in_a_call},
					 {"handler_raises", handler_raises},
					 {"handler_exits", handler_exits},
					 {"survives_then_fails", survives_then_fails},
					 {"is_told_to_stop", is_told_to_stop},
					 {"winds_down", winds_down},
					 {"is_never_reaped", is_never_reaped},
					 {0}},
		     count, arguments);
}
