/*
 * Reading the program's memory without harm to it.
 *
 * The kernel is asked once for each page whether it is ordinary, readable memory. That answer goes
 * stale, so a read is guarded too: a fault ends the read and not the program. Where a fault would
 * not reach us, the kernel copies the bytes.
 */
#pragma once

#include "format/sums.h"

#include <stdatomic.h>

enum { PAGE_SHIFT_4K = 12, PAGE_SIZE_4K = 1 << PAGE_SHIFT_4K, READABLE_SLOTS = 32768 };

/* Page numbers plus one, by their low bits. */
extern _Atomic uintptr_t readable_pages[READABLE_SLOTS];
/* A userfaultfd may have taken back a page that was readable, and a read would wait for it. */
extern _Atomic bool has_pager;

static inline bool page_known_readable(uintptr_t page)
{
	return atomic_load_explicit(&readable_pages[page % READABLE_SLOTS], memory_order_relaxed) ==
	       page + 1;
}

/* For 1 to PAGE_SIZE_4K bytes. */
static inline bool bytes_known_readable(const void *bytes, size_t len)
{
	uintptr_t first = (uintptr_t)bytes >> PAGE_SHIFT_4K,
		  last = ((uintptr_t)bytes + len - 1) >> PAGE_SHIFT_4K;

	return page_known_readable(first) && (last == first || page_known_readable(last));
}

bool payload_readable_slowly(const struct payload *payload);

static inline bool payload_readable(const struct payload *payload)
{
	return (payload->count == 1 && payload->len - 1 < PAGE_SIZE_4K &&
		bytes_known_readable((char *)payload->segments->iov_base + payload->skip,
				     payload->len)) ||
	       payload_readable_slowly(payload);
}

void payload_cut_slowly(struct payload *payload);

/* For a receive whose message has no known length. That has reached only resident pages. */
static inline void payload_cut_to_resident(struct payload *payload)
{
	if (payload->count == 1 && !atomic_load_explicit(&has_pager, memory_order_relaxed)) {
		uintptr_t start = (uintptr_t)payload->segments->iov_base + payload->skip;

		if (payload->len <= PAGE_SIZE_4K - start % PAGE_SIZE_4K &&
		    page_known_readable(start >> PAGE_SHIFT_4K))
			return;
	}
	payload_cut_slowly(payload);
}

/*
 * Runs `use`, which must do no more than read and compute. False if it was cut short. If it is to
 * fetch bytes, it needs a room of MAX_FETCH.
 */
bool memory_read(void *room, int64_t now, const struct payload *payload,
		 void (*use)(const struct payload *payload, void *argument), void *argument);

/* The short way to sum_bytes or SUM_UNREADABLE, where signals_catch_faults. */
uint32_t memory_sum(const void *data, size_t size);

/* For memory that the program may be about to unmap. */
void memory_forget(uintptr_t start, size_t size);

/* Copies through the kernel, up to the first page that cannot be read. Returns how much. */
size_t memory_copy_safely(void *to, uintptr_t from, size_t size);
