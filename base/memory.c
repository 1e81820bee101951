#include "base/memory.h"

#include "base/message.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>

enum { SMALL_PAGE = 4096, HUGE_PAGE = 2 << 20 };

static size_t limit;
static struct rlimit original;

static void *required(void *memory)
{
	if (!memory && limit)
		die("out of memory: tapes of this size may take %zu MiB to read, and these take "
		    "more, or the machine has less",
		    limit >> 20);
	if (!memory)
		die("out of memory");
	return memory;
}

void memory_limit(size_t size)
{
	if (!limit)
		getrlimit(RLIMIT_DATA, &original);
	limit = size;
	/* A heap that grows page by page stops all other threads at their next page fault. */
	mallopt(M_TOP_PAD, HUGE_PAGE);
	mallopt(M_MMAP_THRESHOLD, HUGE_PAGE);
	/* The sanitizer's own memory would count. */
#ifndef FABTAPE_SANITIZED
	setrlimit(RLIMIT_DATA, &(struct rlimit){MIN(size, original.rlim_cur), original.rlim_max});
#endif
}

void memory_unlimit(void)
{
	if (limit)
		setrlimit(RLIMIT_DATA, &original);
}

void *allocate(size_t count, size_t size)
{
	return required(calloc(count ? count : 1, size ? size : 1));
}

void *reallocate(void *memory, size_t count, size_t size)
{
	return required(reallocarray(memory, count ? count : 1, size));
}

void *allocate_pages(size_t size)
{
	size_t page = size >= HUGE_PAGE ? HUGE_PAGE : SMALL_PAGE;
	void *memory = required(aligned_alloc(page, roundup(size, page)));

	if (page == HUGE_PAGE)
		madvise(memory, size, MADV_HUGEPAGE);
	return memory;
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
