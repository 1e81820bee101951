#include "heap.h"

#include <malloc.h>
#include <stdatomic.h>
#include <stdint.h>

static _Atomic int64_t growth, peak;

void heap_watch(void)
{
	growth = peak = 0;
}

size_t heap_peak(void)
{
	return (size_t)peak;
}

static void *add(void *memory)
{
	int64_t size = (int64_t)malloc_usable_size(memory);
	int64_t held = atomic_fetch_add(&growth, size) + size, known = peak;

	while (held > known && !atomic_compare_exchange_weak(&peak, &known, held))
		;
	return memory;
}

static void *subtract(void *memory)
{
	growth -= (int64_t)malloc_usable_size(memory);
	return memory;
}

/* NOLINTBEGIN(bugprone-reserved-identifier) */
void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size), *__wrap_realloc(void *memory, size_t size);
void *__real_reallocarray(void *memory, size_t count, size_t size);
void *__wrap_reallocarray(void *memory, size_t count, size_t size);
void *__real_aligned_alloc(size_t unit, size_t size),
	*__wrap_aligned_alloc(size_t unit, size_t size);
void __real_free(void *memory), __wrap_free(void *memory);

void *__wrap_malloc(size_t size)
{
	return add(__real_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size)
{
	return add(__real_calloc(count, size));
}

void *__wrap_realloc(void *memory, size_t size)
{
	return add(__real_realloc(subtract(memory), size));
}

void *__wrap_reallocarray(void *memory, size_t count, size_t size)
{
	return add(__real_reallocarray(subtract(memory), count, size));
}

void *__wrap_aligned_alloc(size_t unit, size_t size)
{
	return add(__real_aligned_alloc(unit, size));
}

void __wrap_free(void *memory)
{
	__real_free(subtract(memory));
}
/* NOLINTEND(bugprone-reserved-identifier) */
