/* The ways out of a process that run no exit handlers. */
#include "runtime/ending.h"

#include <alloca.h>
#include <dlfcn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

static struct {
	void (*exit)(int);
	__typeof__(execve) *execve, *execvpe;
	__typeof__(fexecve) *fexecve;
} next;

/* Ahead of time, because dlsym is not safe in a signal handler or after vfork. */
static void __attribute__((constructor)) find_next(void)
{
	if (next.exit)
		return;
	*(void **)&next.execve = dlsym(RTLD_NEXT, "execve");
	*(void **)&next.execvpe = dlsym(RTLD_NEXT, "execvpe");
	*(void **)&next.fexecve = dlsym(RTLD_NEXT, "fexecve");
	*(void **)&next.exit = dlsym(RTLD_NEXT, "_exit");
}

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */

EXPORTED void _exit(int status)
{
	find_next();
	ending_record(ENDING_EXIT, status);
	next.exit(status);
	__builtin_unreachable();
}

EXPORTED void _Exit(int status)
{
	_exit(status);
}

static void before_exec(void)
{
	find_next();
	ending_record(ENDING_EXEC, 0);
}

static int after_failed_exec(int result)
{
	ending_withdraw();
	return result;
}

EXPORTED int execve(const char *path, char *const arguments[], char *const variables[])
{
	before_exec();
	return after_failed_exec(next.execve(path, arguments, variables));
}

EXPORTED int execvpe(const char *file, char *const arguments[], char *const variables[])
{
	before_exec();
	return after_failed_exec(next.execvpe(file, arguments, variables));
}

EXPORTED int fexecve(int file, char *const arguments[], char *const variables[])
{
	before_exec();
	return after_failed_exec(next.fexecve(file, arguments, variables));
}

EXPORTED int execv(const char *path, char *const arguments[])
{
	return execve(path, arguments, environ);
}

EXPORTED int execvp(const char *file, char *const arguments[])
{
	return execvpe(file, arguments, environ);
}

/* On the stack, because these may run between vfork and exec. */
static int exec_list(__typeof__(execve) *exec, const char *path, const char *first, va_list rest,
		     bool variables_follow)
{
	size_t count = 1;
	va_list counting;

	va_copy(counting, rest);
	for (const char *argument = first; argument; argument = va_arg(counting, const char *))
		count++;
	va_end(counting);

	char **arguments = alloca(count * sizeof(*arguments));

	arguments[0] = (char *)first;
	for (size_t i = 1; i < count; i++)
		arguments[i] = va_arg(rest, char *);
	return exec(path, arguments, variables_follow ? va_arg(rest, char **) : environ);
}

#define EXEC_LIST(name, exec, variables_follow) \
	EXPORTED int name(const char *path, const char *first, ...) \
	{ \
		va_list rest; \
		va_start(rest, first); \
		int result = exec_list(exec, path, first, rest, variables_follow); \
		va_end(rest); \
		return result; \
	}

EXEC_LIST(execl, execve, false)
EXEC_LIST(execlp, execvpe, false)
EXEC_LIST(execle, execve, true)

/* NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */
