/* Which of the program's pages can be read without bringing one in, and so without waiting. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PAGE_SCAN_LIMIT = 64 * 1024 * 1024, KNOWN_MAPPINGS = 8, KNOWN_RESIDENT = 1024 };

/* What stands where a mapping has no page. None is for a hole. */
enum backing {
	BACKING_NONE,
	BACKING_UNREADABLE, /* as the addresses of a GPU's own memory are */
	BACKING_DEVICE,
	BACKING_UNKNOWN,
	BACKING_ZEROS,
	BACKING_SHARED_MEMORY
};

static inline bool is_off_limits(enum backing backing)
{
	return backing == BACKING_UNREADABLE || backing == BACKING_DEVICE;
}

/* The mappings that were last asked about. All zeros is none. */
struct mappings {
	struct known_mapping {
		uintptr_t start, end;
		enum backing backing;
		int64_t expires;
	} known[KNOWN_MAPPINGS];
	unsigned next;
};

/* Some address that we asked about lay in the mapping of a device. */
extern _Atomic bool has_met_device;

/* Without asking the kernel; or NULL. */
const struct known_mapping *mappings_recall(const struct mappings *mappings, uintptr_t address,
					    int64_t now);
bool mappings_have_device(struct mappings *mappings, uintptr_t start, size_t len);

struct page_scan {
	uintptr_t first_page;
	unsigned page_shift;
	uint64_t untouched[PAGE_SCAN_LIMIT / 4096 / 64 + 1];
};

/* How many of the bytes, from the start on, are on resident pages. */
size_t resident_length(uintptr_t start, size_t len);
/* Quicker, for up to 1 MiB: a page also counts if the kernel has it, and we have not mapped it. */
size_t resident_in_cache(uintptr_t start, size_t len);
/*
 * As resident_length for at most PAGE_SCAN_LIMIT bytes, where a page that nobody has touched counts
 * too: it is known to hold zeros, and must not be read.
 */
size_t resident_scan(struct page_scan *scan, struct mappings *mappings, uintptr_t start,
		     size_t len);
/* Whether all of it is anonymous memory that no other process has mapped. */
bool memory_is_private(uintptr_t start, size_t len);
/* Where another scan is worth trying, after one that has stopped at this address. */
uintptr_t resident_skip(struct mappings *mappings, uintptr_t address);

/* Those that scans have lately found resident, by their low bits. All zeros is none. */
struct resident_pages {
	int64_t expires;
	uintptr_t numbers[KNOWN_RESIDENT]; /* of 4 KiB pages, plus one */
};

void resident_remember(struct resident_pages *pages, const struct page_scan *scan, uintptr_t start,
		       size_t len, int64_t now);
/* Without asking the kernel: whether the bytes may be read in place, under a guard. */
bool resident_recall(const struct resident_pages *pages, uintptr_t start, size_t len, int64_t now);

/* Where the pages from the start on stop being all untouched, or all resident. */
uintptr_t page_scan_end_of_like(const struct page_scan *scan, uintptr_t start, uintptr_t end);
/* Copies the resident pages, and puts zeros for the others. */
bool page_scan_copy(const struct page_scan *scan, unsigned char *copy, uintptr_t start,
		    uintptr_t end);

static inline bool page_scan_untouched(const struct page_scan *scan, uintptr_t address)
{
	size_t index = (address >> scan->page_shift) - scan->first_page;

	return scan->untouched[index / 64] >> index % 64 & 1;
}

static inline bool page_scan_all_untouched(const struct page_scan *scan, uintptr_t start,
					   uintptr_t end)
{
	return page_scan_untouched(scan, start) && page_scan_end_of_like(scan, start, end) == end;
}
