/*
 * A program with its own plans for SIGSEGV. In each scenario the recorder's read of a receive
 * faults, because the completion has no length and the buffer's second page has been taken away.
 */
#include "world.h"

#include <execinfo.h>
#include <fenv.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

enum { PAGE = 4096, STACK_SIZE = 256 * 1024, EXIT_HANDLED = 42 };

static unsigned char source[2 * PAGE], *buffer;
static volatile sig_atomic_t handled;
static int file;

static void echo(unsigned char *to, size_t room, size_t size)
{
	int ended = world.main.rx->completed + 1;

	POST(fi_recv(world.main.ep, to, room, NULL, FI_ADDR_UNSPEC, &contexts[0]));
	POST(fi_send(world.main.ep, source, size, NULL, world.other, &contexts[1]));
	queue_await(world.main.tx, ended);
	queue_await(world.main.rx, ended);
}

static void start(const char *provider)
{
	file = (int)MUST(memfd_create("buffer", 0));
	MUST(ftruncate(file, sizeof(source)));
	buffer = mmap(NULL, sizeof(source), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	fill(source, sizeof(source), 1);
	world_start(
		provider,
		(struct setup){.ranks = 1, .knows_itself = true, .format = FI_CQ_FORMAT_CONTEXT});
	/* Some of libfabric's libraries catch it when they are loaded. */
	signal(SIGSEGV, SIG_DFL);
}

static void use_whole_buffer(void)
{
	MUST(mprotect(buffer + PAGE, PAGE, PROT_READ | PROT_WRITE));
	echo(buffer, sizeof(source), sizeof(source));
	MUST(mprotect(buffer + PAGE, PAGE, PROT_NONE));
}

static void use_first_page(void)
{
	echo(buffer, sizeof(source), 8);
}

static void use_end_of_first_page(void)
{
	echo(buffer + PAGE - 8, 16, 8);
}

static void trip_recorder(void)
{
	use_whole_buffer();
	use_first_page();
}

static void crash(void)
{
	((volatile unsigned char *)buffer)[PAGE + 7] = 1;
}

static bool taken_away(const char *provider)
{
	start(provider);
	fesetround(FE_UPWARD);
	trip_recorder();
	use_whole_buffer();
	MUST(mprotect(buffer + PAGE, PAGE, PROT_READ));
	MUST(ftruncate(file, PAGE));
	use_end_of_first_page();
	MUST(ftruncate(file, sizeof(source)));
	use_whole_buffer();
	MUST(munmap(buffer + PAGE, PAGE));
	use_end_of_first_page();
	return fegetround() != FE_UPWARD;
}

static void count_signal(int signal)
{
	(void)signal;
	handled++;
}

static void use_first_page_on(int signal)
{
	(void)signal;
	use_first_page();
}

static bool blocked(const char *provider)
{
	static char stack[STACK_SIZE];
	struct sigaction action = {.sa_handler = use_first_page_on};
	ucontext_t task, scheduler;
	sigset_t none;

	start(provider);
	sigfillset(&action.sa_mask);
	sigdelset(&action.sa_mask, SIGALRM);
	sigaction(SIGUSR1, &action, NULL);
	use_whole_buffer();
	raise(SIGUSR1);

	use_whole_buffer();
	pthread_sigmask(SIG_BLOCK, &action.sa_mask, &none);
	use_first_page();
	/* This one can still be verified. */
	use_whole_buffer();
	getcontext(&task);
	sigprocmask(SIG_SETMASK, &none, NULL);

	task.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
	task.uc_link = &scheduler;
	makecontext(&task, use_first_page, 0);
	use_whole_buffer();
	swapcontext(&scheduler, &task);
	return false;
}

static bool ignored(const char *provider)
{
	start(provider);
	use_whole_buffer();
	signal(SIGSEGV, SIG_IGN);
	use_first_page();
	raise(SIGSEGV);
	return false;
}

static void mend(int signal, siginfo_t *info, void *context)
{
	(void)context;
	handled += signal == SIGSEGV && info->si_addr == buffer + PAGE + 7 ? 1 : 100;
	mprotect(buffer + PAGE, PAGE, PROT_READ | PROT_WRITE);
}

/* As a collector's write barrier does. It gets its own faults, and none of the recorder's. */
static bool own_handler(const char *provider)
{
	struct sigaction action = {.sa_sigaction = mend, .sa_flags = SA_SIGINFO | SA_RESTART}, old;
	int flags = SA_SIGINFO | SA_RESTART | SA_NODEFER | SA_ONSTACK;

	start(provider);

	bool surprised = signal(SIGSEGV, count_signal) != SIG_DFL;

	trip_recorder();
	sigaction(SIGSEGV, &action, &old);
	surprised |= old.sa_handler != count_signal || old.sa_flags & SA_SIGINFO;
	trip_recorder();
	crash();

	/* As Python does to start a program. */
	pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */

	if (!child)
		_exit(signal(SIGSEGV, SIG_DFL) == SIG_ERR); /* NOLINT(clang-analyzer-unix.Vfork) */
	waitpid(child, NULL, 0);
	trip_recorder();
	crash();
	sigaction(SIGSEGV, NULL, &old);
	return surprised || handled != 2 || old.sa_sigaction != mend ||
	       (old.sa_flags & flags) != action.sa_flags;
}

/* As a library that was loaded with RTLD_DEEPBIND does. */
static bool handler_set_unseen(const char *provider)
{
	struct {
		sighandler_t handler;
		unsigned long rest[3];
	} action;

	start(provider);
	use_whole_buffer();
	MUST(syscall(SYS_rt_sigaction, SIGSEGV, NULL, &action, sizeof(uint64_t)));
	action.handler = SIG_DFL;
	MUST(syscall(SYS_rt_sigaction, SIGSEGV, &action, NULL, sizeof(uint64_t)));
	usleep(5000);
	use_first_page();
	return false;
}

static bool crashes(const char *provider)
{
	start(provider);
	trip_recorder();
	crash();
	return false;
}

static bool killed(const char *provider)
{
	start(provider);
	trip_recorder();
	kill(getpid(), SIGSEGV);
	sleep(PATIENCE_SECONDS);
	return false;
}

static void print_depth(int signal)
{
	void *frames[64];

	printf("signal %d, %d frames\n", signal, backtrace(frames, 64));
}

static bool handles_once(const char *provider)
{
	start(provider);
	sigaction(SIGSEGV, &(struct sigaction){.sa_handler = print_depth, .sa_flags = SA_RESETHAND},
		  NULL);
	trip_recorder();
	crash();
	return false;
}

static void leave(int signal)
{
	(void)signal;
	_exit(EXIT_HANDLED);
}

static int descend(volatile const char *above, size_t left) /* NOLINT(misc-no-recursion) */
{
	volatile char frame[PAGE] = {*above};

	return left ? descend(frame, left - 1) + frame[1] : 0;
}

static bool overflows(const char *provider)
{
	static char stack[STACK_SIZE];

	start(provider);
	sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
	sigaction(SIGSEGV, &(struct sigaction){.sa_handler = leave, .sa_flags = SA_ONSTACK}, NULL);
	trip_recorder();
	return descend("", 1 << 16);
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"taken_away", taken_away},
					 {"blocked", blocked},
					 {"ignored", ignored},
					 {"own_handler", own_handler},
					 {"handler_set_unseen", handler_set_unseen},
					 {"crashes", crashes},
					 {"killed", killed},
					 {"handles_once", handles_once},
					 {"overflows", overflows},
					 {0}},
		     count, arguments);
}
