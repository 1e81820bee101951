/* Whether the program's memory can be read without a fault. The kernel is asked once per page. */
#pragma once

#include "format/sums.h"

#include <stdatomic.h>

enum { PAGE_SHIFT_4K = 12, READABLE_SLOTS = 32768 };

/* Page numbers plus one, by their low bits. */
extern _Atomic uintptr_t readable_pages[READABLE_SLOTS];

static inline bool page_known_readable(uintptr_t page)
{
	return atomic_load_explicit(&readable_pages[page % READABLE_SLOTS], memory_order_relaxed) ==
	       page + 1;
}

bool payload_readable_slowly(const struct payload *payload, bool may_be_device);

/* Addresses of device memory come and go among those of the host, so none is remembered. */
static inline bool payload_readable(const struct payload *payload, bool may_be_device)
{
	if (payload->count == 1 && payload->len - 1 < 1 << PAGE_SHIFT_4K && !may_be_device) {
		uintptr_t start = (uintptr_t)payload->segments->iov_base + payload->skip;

		if (page_known_readable(start >> PAGE_SHIFT_4K) &&
		    page_known_readable((start + payload->len - 1) >> PAGE_SHIFT_4K))
			return true;
	}
	return payload_readable_slowly(payload, may_be_device);
}

/* For memory that the program may be about to unmap. */
void memory_forget(uintptr_t start, size_t size);

/* Copies through the kernel, up to the first page that cannot be read. Returns how much. */
size_t memory_copy_safely(void *to, uintptr_t from, size_t size);
