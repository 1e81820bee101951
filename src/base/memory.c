#include "base/memory.h"

#include "base/message.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *required(void *memory)
{
	if (!memory)
		die("out of memory");
	return memory;
}

void *allocate(size_t count, size_t size)
{
	return required(calloc(count ? count : 1, size ? size : 1));
}

void *reallocate(void *memory, size_t count, size_t size)
{
	return required(reallocarray(memory, count ? count : 1, size));
}

void *duplicate(const void *memory, size_t size)
{
	void *copy = required(malloc(size ? size : 1));

	return size ? memcpy(copy, memory, size) : copy;
}

char *format(const char *pattern, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, pattern);
	int length = vasprintf(&text, pattern, arguments);
	va_end(arguments);
	return required(length < 0 ? NULL : text);
}
