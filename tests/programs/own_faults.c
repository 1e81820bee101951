/*
 * A program with its own plans for SIGSEGV. In each scenario the recorder's read of a receive
 * faults, because the program sees the message land, and takes the buffer away before it reads the
 * completion.
 */
#include "world.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <fenv.h>
#include <gnu/lib-names.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

enum { PAGE = 4096, STACK_SIZE = 256 * 1024, EXIT_HANDLED = 42 };

static unsigned char source[PAGE], *buffer;
static volatile sig_atomic_t handled;
static int file;

static void echo(void (*once_landed)(void))
{
	int ended = world.main.rx->completed + 1;

	MUST(mprotect(buffer, PAGE, PROT_READ | PROT_WRITE));
	memset(buffer, 0, PAGE);
	POST(fi_recv(world.main.ep, buffer, PAGE, NULL, FI_ADDR_UNSPEC, &contexts[0]));
	POST(fi_send(world.main.ep, source, PAGE, NULL, world.other, &contexts[1]));
	for (double end = seconds() + PATIENCE_SECONDS;
	     memcmp(buffer, source, PAGE) != 0 && seconds() < end;)
		queue_poll(world.main.tx);
	if (once_landed)
		once_landed();
	queue_await(world.main.tx, ended);
	queue_await(world.main.rx, ended);
}

static void start(const char *provider)
{
	file = (int)MUST(memfd_create("buffer", 0));
	MUST(ftruncate(file, sizeof(source)));
	buffer = mmap(NULL, sizeof(source), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	fill(source, sizeof(source), 1);
	world_start(provider, (struct setup){.ranks = 1, .knows_itself = true});
	/* Some of libfabric's libraries catch it when they are loaded. */
	signal(SIGSEGV, SIG_DFL);
}

static void protect(void)
{
	MUST(mprotect(buffer, PAGE, PROT_NONE));
}

static void cut_file(void)
{
	MUST(ftruncate(file, 0));
}

static void unmap(void)
{
	MUST(munmap(buffer, PAGE));
}

/* After this the recorder takes the buffer for readable. */
static void use_buffer(void)
{
	echo(NULL);
}

static void lose_buffer(void)
{
	echo(protect);
}

static void trip_recorder(void)
{
	use_buffer();
	lose_buffer();
}

static void crash(void)
{
	((volatile unsigned char *)buffer)[7] = 1;
}

static bool taken_away(const char *provider)
{
	start(provider);
	fesetround(FE_UPWARD);
	trip_recorder();
	use_buffer();
	echo(cut_file);
	MUST(ftruncate(file, PAGE));
	use_buffer();
	echo(unmap);
	return fegetround() != FE_UPWARD;
}

static void count_signal(int signal)
{
	(void)signal;
	handled++;
}

static void lose_buffer_on(int signal)
{
	(void)signal;
	lose_buffer();
}

static bool blocked(const char *provider)
{
	static char stack[STACK_SIZE];
	struct sigaction action = {.sa_handler = lose_buffer_on};
	ucontext_t task, scheduler;
	sigset_t none;

	start(provider);
	sigfillset(&action.sa_mask);
	sigdelset(&action.sa_mask, SIGALRM);
	sigaction(SIGUSR1, &action, NULL);
	use_buffer();
	raise(SIGUSR1);

	use_buffer();
	pthread_sigmask(SIG_BLOCK, &action.sa_mask, &none);
	lose_buffer();
	/* This one can still be verified. */
	use_buffer();
	getcontext(&task);
	sigprocmask(SIG_SETMASK, &none, NULL);

	task.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
	task.uc_link = &scheduler;
	makecontext(&task, lose_buffer, 0);
	use_buffer();
	swapcontext(&scheduler, &task);
	return false;
}

static bool ignored(const char *provider)
{
	start(provider);
	use_buffer();
	signal(SIGSEGV, SIG_IGN);
	lose_buffer();
	raise(SIGSEGV);
	return false;
}

static void mend(int signal, siginfo_t *info, void *context)
{
	(void)context;
	handled += signal == SIGSEGV && info->si_addr == buffer + 7 ? 1 : 100;
	mprotect(buffer, PAGE, PROT_READ | PROT_WRITE);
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

static void mask_by_syscall(int how)
{
	uint64_t faults = 1 << (SIGSEGV - 1);

	MUST(syscall(SYS_rt_sigprocmask, how, &faults, NULL, sizeof(faults)));
}

static void protect_and_block(void)
{
	protect();
	mask_by_syscall(SIG_BLOCK);
}

static bool blocked_by_syscall(const char *provider)
{
	start(provider);
	/* The recorder's own check, once a millisecond, could save one round. */
	for (int round = 0; round < 3; round++) {
		use_buffer();
		echo(protect_and_block);
		mask_by_syscall(SIG_UNBLOCK);
	}
	return false;
}

static void protect_and_reset(void)
{
	static const unsigned long default_action[4];

	protect();
	MUST(syscall(SYS_rt_sigaction, SIGSEGV, default_action, NULL, sizeof(uint64_t)));
}

static bool handler_set_by_syscall(const char *provider)
{
	start(provider);
	use_buffer();
	echo(protect_and_reset);
	return false;
}

/* As a library that was loaded with RTLD_DEEPBIND sees it. */
static void *from_libc(const char *name)
{
	return dlsym(dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD), name);
}

static bool handler_set_unseen(const char *provider)
{
	start(provider);
	use_buffer();
	((__typeof__(signal) *)from_libc("signal"))(SIGSEGV, SIG_DFL);
	usleep(5000);
	lose_buffer();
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
					 {"blocked_by_syscall", blocked_by_syscall},
					 {"ignored", ignored},
					 {"handler_set_by_syscall", handler_set_by_syscall},
					 {"own_handler", own_handler},
					 {"handler_set_unseen", handler_set_unseen},
					 {"crashes", crashes},
					 {"killed", killed},
					 {"handles_once", handles_once},
					 {"overflows", overflows},
					 {0}},
		     count, arguments);
}
