/* Allocation for the tools, which cannot go on without it. The shim never uses these. */
#pragma once

#include <stddef.h>

#define countof(array) (sizeof(array) / sizeof((array)[0]))
#define owner_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define NEW(type) ((type *)allocate(1, sizeof(type)))

void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
void *reallocate(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
/* Not zeroed, and in huge pages where it is large enough. */
void *allocate_pages(size_t size) __attribute__((returns_nonnull));
void *duplicate(const void *memory, size_t size) __attribute__((returns_nonnull));
char *format(const char *pattern, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* Beyond this much, allocation fails with a message that says so. Children inherit the limit. */
void memory_limit(size_t size);
void memory_unlimit(void);
