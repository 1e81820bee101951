#include "base/progress.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "base/time.h"

#define SILENCE SECOND
#define INTERVAL (100 * MILLISECOND)

static bool showing;

void progress_say(const char *pattern, ...)
{
	static int64_t next;
	int64_t now = time_now();
	char line[72];
	va_list arguments;

	next = next ? next : now + SILENCE;
	if (now < next)
		return;
	next = now + INTERVAL;
	if (!isatty(STDERR_FILENO))
		return;
	va_start(arguments, pattern);
	vsnprintf(line, sizeof(line), pattern, arguments);
	va_end(arguments);
	fprintf(stderr, "\r%s\033[K", line);
	showing = true;
}

void progress_end(void)
{
	if (showing)
		fputs("\r\033[K", stderr);
	showing = false;
}
