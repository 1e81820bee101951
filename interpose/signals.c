/* What decides whether a read is safe: a signal's action, a thread's mask, and pagers. */
#include "runtime/signals.h"
#include "runtime/kernel.h"
#include "runtime/readable.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/ioctl.h>
#include <linux/userfaultfd.h>
#include <stdarg.h>

/* clang-format off */
#define SETTERS(X) X(signal) X(bsd_signal) X(ssignal) X(sysv_signal) X(__sysv_signal) X(sigset)
/* None of these has more than three arguments, and each argument is one word. */
#define MASKERS(X) \
	X(sigprocmask) X(pthread_sigmask) X(sigblock) X(sigsetmask) X(sighold) X(sigignore) \
	X(setcontext) X(swapcontext)
#define JUMPS(X) X(longjmp) X(_longjmp) X(siglongjmp) X(__longjmp_chk)
#define ALL(X) SETTERS(X) MASKERS(X) JUMPS(X) X(syscall) X(ioctl)
/* clang-format on */

/* Under a name of our own, because the headers give these other types and turn some into macros. */
#define WRAPPER(type, name, ...) \
	__attribute__((visibility("default"))) type wrap_##name(__VA_ARGS__) __asm__(#name); \
	type wrap_##name(__VA_ARGS__)

#define X(name) static void *_Atomic next_##name;
ALL(X)
#undef X

/* Ahead of time, because dlsym is not safe in a signal handler. */
static void __attribute__((constructor)) find_next(void)
{
#define X(name) next_##name = dlsym(RTLD_NEXT, #name);
	ALL(X)
#undef X
}

/* Another library's constructor can call us before ours has run. */
static void *found(void *_Atomic *next)
{
	if (!*next)
		find_next();
	return *next;
}

WRAPPER(int, sigaction, int signal, const struct sigaction *action, struct sigaction *old)
{
	return signals_exchange(signal, action, old);
}

#define X(name) \
	WRAPPER(sighandler_t, name, int signal, sighandler_t handler) \
	{ \
		return signals_exchange_by(found(&next_##name), signal, handler); \
	}
SETTERS(X)
#undef X

#define X(name) \
	WRAPPER(int, name, long first, long second, long third) \
	{ \
		int (*next)(long, long, long) = found(&next_##name); \
		signals_mask_may_change(); \
		int result = next(first, second, third); \
		signals_mask_may_change(); \
		return result; \
	}
MASKERS(X)
#undef X

/* A handler may leave this way from the middle of our read. */
#define X(name) \
	WRAPPER(void, name, void *place, int value) \
	{ \
		void (*next)(void *, int) = found(&next_##name); \
		signals_mask_may_change(); \
		signal_state.read = NULL; \
		next(place, value); \
	}
JUMPS(X)
#undef X

WRAPPER(int, ioctl, int file, unsigned long request, void *argument)
{
	int (*next)(int, unsigned long, ...) = found(&next_ioctl);

	if ((uint32_t)request == UFFDIO_REGISTER)
		has_pager = true;
	return next(file, request, argument);
}

#ifdef HAS_KERNEL_CALL

typedef long syscall_function(long number, long a, long b, long c, long d, long e, long f);

/* An allocator makes system calls while it starts, and dlsym could call it in turn. */
static long early_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	enum { HIGHEST_ERROR = 4095 };
	long result = kernel_call(number, a, b, c, d, e, f);

	if (result >= 0 || result < -HIGHEST_ERROR)
		return result;
	errno = (int)-result;
	return -1;
}

/* With fixed arguments the compiler could write to where the last would be, in the caller's frame.
 */
WRAPPER(long, syscall, long number, ...)
{
	syscall_function *next = next_syscall ? next_syscall : (void *)early_syscall;
	long words[6];
	va_list rest;

	va_start(rest, number);
	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++)
		words[i] = va_arg(rest, long);
	va_end(rest);
	if (number == SYS_rt_sigprocmask)
		signals_mask_may_change();

	long result = next(number, words[0], words[1], words[2], words[3], words[4], words[5]);

	if (number == SYS_rt_sigprocmask)
		signals_mask_may_change();
	if (number == SYS_rt_sigaction && words[1])
		signals_action_may_change((int)words[0]);
	return result;
}

#endif
