/* A growable array. All zeros is an empty one. */
#pragma once

#include "base/memory.h"

#include <stdlib.h>

#define VECTOR(type) \
	struct { \
		type *items; \
		size_t count, capacity; \
	}

#define vector_reserve(vector, wanted) \
	((vector)->items = vector_grow((vector)->items, &(vector)->capacity, (wanted), \
				       sizeof(__typeof__(*(vector)->items))))

#define vector_push(vector, ...) \
	do { \
		vector_reserve(vector, (vector)->count + 1); \
		(vector)->items[(vector)->count] = (__VA_ARGS__); \
		(vector)->count++; \
	} while (0)

#define vector_each(item, vector) \
	for (__typeof__(*(vector)->items) *item = (vector)->items; \
	     item && item < (vector)->items + (vector)->count; item++)

#define vector_sort(vector, compare) \
	((vector)->count ? qsort((vector)->items, (vector)->count, \
				 sizeof(__typeof__(*(vector)->items)), compare) \
			 : (void)0)

#define vector_free(vector) \
	(free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)

/* For comparison functions. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static inline void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t size)
{
	if (items && wanted <= *capacity)
		return items;
	*capacity = wanted * 2;
	return reallocate(items, *capacity, size);
}
