#include "runtime/signals.h"

#include "base/speed.h"
#include "runtime/aside.h"
#include "runtime/clock.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

/* For a signal of a crash, the kernel gets these as the dispatcher needs them. */
#define EMULATED_FLAGS (SA_SIGINFO | (int)SA_RESETHAND)
/* Numbers of 4 KiB pages, without the tag that a pointer may have in its top byte. */
#define PAGE_OF(address) ((uintptr_t)(address) << 8 >> 20)

enum { RED_ZONE = 128, KEPT_SIGNALS = 8 };

typedef void handler_function(int signal, siginfo_t *info, void *context);

_Thread_local struct signal_state signal_state;
_Atomic unsigned signals_generation;

/* What the program has asked for, where the kernel has the dispatcher. */
static struct action {
	_Atomic sighandler_t handler;
	_Atomic int flags;
} actions[NSIG];

/* A child of vfork shares those with us, but not its handlers. Zero until the tape starts. */
static pid_t owner;

static void (*before_end)(int signal);
static struct caught_signal caught[KEPT_SIGNALS];
static _Atomic unsigned caught_count;

static int kernel_action(int signal, const struct sigaction *action, struct sigaction *old)
{
	static __typeof__(sigaction) *_Atomic next;

	if (!next)
		next = (__typeof__(sigaction) *)dlsym(RTLD_NEXT, "sigaction");
	return next(signal, action, old);
}

static bool is_fault(int signal)
{
	return signal == SIGSEGV || signal == SIGBUS;
}

static bool is_function(sighandler_t handler)
{
	return handler != SIG_DFL && handler != SIG_IGN;
}

static bool covers(const struct guarded_read *read, const void *address)
{
	for (size_t i = 0; i < read->count; i++) {
		const char *start = read->segments[i].iov_base;

		if (PAGE_OF(address) >= PAGE_OF(start) &&
		    PAGE_OF(address) <= PAGE_OF(start + read->segments[i].iov_len))
			return true;
	}
	return false;
}

/* Unlike a jump out of the handler, a return restores the mask and the floating-point state. */
static void continue_in(ucontext_t *context, void (*function)(void))
{
#ifdef __x86_64__
	greg_t *registers = context->uc_mcontext.gregs;

	registers[REG_RSP] = ((registers[REG_RSP] - RED_ZONE) & -16) - 8;
	registers[REG_RIP] = (greg_t)function;
#elif defined __aarch64__
	context->uc_mcontext.pc = (uintptr_t)function;
#else
	(void)context;
	function();
#endif
}

static uintptr_t instruction_of(const ucontext_t *context)
{
#ifdef __x86_64__
	return (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
#elif defined __aarch64__
	return context->uc_mcontext.pc;
#else
	(void)context;
	return 0;
#endif
}

static __attribute__((noinline)) void note_caught(int signal, const siginfo_t *info,
						  const ucontext_t *context)
{
	if (owner != getpid())
		return;
	caught[caught_count++ % KEPT_SIGNALS] = (struct caught_signal){
		.number = signal, .instruction = instruction_of(context), .time = clock_ticks()};

	struct caught_signal *noted = &caught[(caught_count - 1) % KEPT_SIGNALS];

	/* Only for these do we ask the kernel to fill in the details. */
	if (signal_crashes(signal)) {
		noted->sender = info->si_code > 0	? SENDER_KERNEL
				: info->si_pid == owner ? SENDER_SELF
							: SENDER_OTHER;
		noted->address = info->si_code > 0 ? (uintptr_t)info->si_addr : 0;
	} else if (signal != SIGALRM) {
		before_end(signal);
	}
}

const struct caught_signal *signals_latest(void)
{
	return caught_count ? &caught[(caught_count - 1) % KEPT_SIGNALS] : NULL;
}

/* A handler that raises its fault again makes a second signal at the same place. */
const struct caught_signal *signals_caught_at(uintptr_t instruction)
{
	const struct caught_signal *found = NULL;

	for (unsigned age = 1; age <= KEPT_SIGNALS; age++) {
		const struct caught_signal *signal = &caught[(caught_count - age) % KEPT_SIGNALS];

		if (signal->number && signal->instruction == instruction &&
		    (!found || (found->sender == SENDER_SELF && signal->sender == SENDER_KERNEL)))
			found = signal;
	}
	return found;
}

/* After we return, so that a core dump shows the program where it was. */
static __attribute__((noinline)) void die_of(int signal, siginfo_t *info)
{
	bool recurs = info->si_code > 0 && info->si_code != SI_KERNEL &&
		      !(signal == SIGBUS && info->si_code == BUS_MCEERR_AO);
	int error = errno;
	sigset_t held;

	before_end(signal);
	kernel_action(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
	if (!recurs) {
		sigemptyset(&held);
		sigaddset(&held, signal);
		pthread_sigmask(SIG_BLOCK, &held, NULL);
		syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), signal, info);
	}
	errno = error;
}

/* It ends in a jump, and so is in no backtrace. The build sees to it. */
static void dispatch(int signal, siginfo_t *info, void *context)
{
	const struct guarded_read *read = signal_state.read;
	sighandler_t handler = actions[signal].handler;

	if (read && is_fault(signal) && info->si_code > 0 && covers(read, info->si_addr)) {
		continue_in(context, read->abandon);
		return;
	}
	signal_state.known_until = 0;
	if (signal_crashes(signal) || signal_stops(signal))
		note_caught(signal, info, context);
	if (signal_crashes(signal) && actions[signal].flags & SA_RESETHAND)
		actions[signal].handler = SIG_DFL;
	if (handler == SIG_DFL)
		die_of(signal, info);
	else
		((handler_function *)(void (*)(void))handler)(signal, info, context);
}

static bool is_dispatched(const struct sigaction *action)
{
	return action->sa_sigaction == dispatch;
}

/* An ignored signal stays ignored across exec only if the kernel knows. */
static int install(int signal, struct sigaction action, struct sigaction *old)
{
	if (!is_dispatched(&action) && (signal_crashes(signal) ? action.sa_handler != SIG_IGN
							       : is_function(action.sa_handler))) {
		actions[signal].flags = action.sa_flags;
		actions[signal].handler = action.sa_handler;
		/* A thread that has overflowed its stack can tell of it only on another. */
		if (signal == SIGSEGV && action.sa_handler == SIG_DFL)
			action.sa_flags |= SA_ONSTACK;
		action.sa_sigaction = dispatch;
		if (signal_crashes(signal))
			action.sa_flags = (action.sa_flags & ~EMULATED_FLAGS) | SA_SIGINFO;
	}
	return kernel_action(signal, &action, old);
}

/* Puts the dispatcher in front of what the kernel has, which another thread may be changing. */
static void take_over(int signal)
{
	enum { ATTEMPTS = 100 };
	struct sigaction wanted, expected, found;

	if (kernel_action(signal, NULL, &wanted) || is_dispatched(&wanted) ||
	    (!signal_crashes(signal) && !is_function(wanted.sa_handler)))
		return;
	expected = wanted;
	for (int left = ATTEMPTS; left-- && !install(signal, wanted, &found) &&
				  !is_dispatched(&found) &&
				  found.sa_handler != expected.sa_handler;)
		expected = wanted = found;
}

static void follow_fork(void)
{
	owner = getpid();
	caught_count = 0;
	memset(caught, 0, sizeof(caught));
}

void signals_start(void (*on_ending)(int signal))
{
	if (owner)
		return;
	before_end = on_ending;
	owner = getpid();
	pthread_atfork(NULL, NULL, follow_fork);
	for (int signal = 1; signal < NSIG; signal++)
		take_over(signal);
}

static bool would_catch(int signal, const sigset_t *blocked)
{
	struct sigaction action;

	return !sigismember(blocked, signal) && !kernel_action(signal, NULL, &action) &&
	       is_dispatched(&action) && action.sa_flags & SA_SIGINFO;
}

/* The answer also expires, for a library that goes past our wrappers. */
static void ask_kernel(void *now)
{
	sigset_t blocked;

	signal_state.generation = signals_generation;
	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	signal_state.catches_faults =
		would_catch(SIGSEGV, &blocked) && would_catch(SIGBUS, &blocked);
	signal_state.known_until = *(int64_t *)now + tape_clock.millisecond;
}

SIDE_PATH void signals_verify(int64_t now)
{
	aside_run(ask_kernel, &now);
}

struct guarded_work {
	struct guarded_read read;
	jmp_buf way_out;
};

static _Noreturn void abandon_work(void)
{
	_longjmp(((struct guarded_work *)signal_state.read)->way_out, 1);
}

void signals_run_guarded(void (*work)(void *argument), void *argument)
{
	static const struct iovec everything = {NULL, SIZE_MAX};
	struct guarded_read *outer = signal_state.read;
	struct guarded_work guarded;
	sigset_t pending, faults, before;

	guarded.read = (struct guarded_read){&everything, 1, abandon_work};
	sigpending(&pending);
	sigemptyset(&faults);
	if (!sigismember(&pending, SIGSEGV))
		sigaddset(&faults, SIGSEGV);
	if (!sigismember(&pending, SIGBUS))
		sigaddset(&faults, SIGBUS);
	pthread_sigmask(SIG_UNBLOCK, &faults, &before);
	signal_state.read = &guarded.read;
	if (!_setjmp(guarded.way_out))
		work(argument);
	signal_state.read = outer;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void signals_action_may_change(int signal)
{
	if (is_fault(signal))
		signals_generation++;
}

void signals_mask_may_change(void)
{
	signal_state.known_until = 0;
}

/*
 * Gives the program's own action. False if the dispatcher is to stay out: a handler that got past
 * us may pass its signal on to the dispatcher, which must then lead where it did.
 */
static bool current_action(int signal, struct sigaction *action)
{
	if (kernel_action(signal, NULL, action))
		return false;
	if (!is_dispatched(action))
		return owner == getpid() && !is_function(action->sa_handler);
	action->sa_handler = actions[signal].handler;
	if (signal_crashes(signal))
		action->sa_flags = (action->sa_flags & ~(EMULATED_FLAGS | SA_ONSTACK)) |
				   (actions[signal].flags & (EMULATED_FLAGS | SA_ONSTACK));
	return owner == getpid();
}

int signals_exchange(int signal, const struct sigaction *action, struct sigaction *old)
{
	struct sigaction before;

	if (!owner || signal <= 0 || signal >= NSIG)
		return kernel_action(signal, action, old);

	bool dispatches = current_action(signal, &before);
	int result = dispatches && action ? install(signal, *action, NULL)
					  : kernel_action(signal, action, NULL);

	if (action)
		signals_action_may_change(signal);
	if (!result && old)
		*old = before;
	return result;
}

sighandler_t signals_exchange_by(sighandler_t (*set)(int, sighandler_t), int signal,
				 sighandler_t handler)
{
	struct sigaction before = {0};
	bool dispatches = owner && current_action(signal, &before);
	sighandler_t old = set(signal, handler);

	if (dispatches && old != SIG_ERR)
		take_over(signal);
	signals_action_may_change(signal);
	/* sigset changes the mask too. */
	signals_mask_may_change();
	return old == (sighandler_t)(void (*)(void))dispatch ? before.sa_handler : old;
}
