#include "base/message.h"

#include "base/progress.h"
#include "base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void __attribute__((format(printf, 1, 0))) say(const char *pattern, va_list arguments)
{
	char line[2048];

	vsnprintf(line, sizeof(line), pattern, arguments);
	text_sanitize(line, strlen(line));
	progress_end();
	fflush(stdout);
	fprintf(stderr, "fabtape: %s\n", line);
}

void complain(const char *pattern, ...)
{
	va_list arguments;

	va_start(arguments, pattern);
	say(pattern, arguments);
	va_end(arguments);
}

void die(const char *pattern, ...)
{
	va_list arguments;

	va_start(arguments, pattern);
	say(pattern, arguments);
	va_end(arguments);
	exit(EXIT_BAD_INPUT);
}

int flush_output(int status)
{
	if (fflush(stdout) || ferror(stdout))
		die("cannot write the output: %s", strerror(errno));
	return status;
}
