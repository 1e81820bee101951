#include "runtime/resident.h"

#include "base/memory.h"
#include "runtime/clock.h"
#include "runtime/device_memory.h"
#include "runtime/readable.h"
#include "runtime/system.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

enum { BATCH = 256, TEXT_ROOM = 2048, MAPPING_MILLISECONDS = 100 };

/* In an entry of pagemap. A page in a device's memory counts as swapped. */
#define PAGE_PRESENT (UINT64_C(1) << 63)
#define PAGE_SWAPPED (UINT64_C(1) << 62)

/* By how their names start in /proc. The first row that fits holds. */
static const struct {
	const char *name;
	enum backing backing;
} backings[] = {
	{"\n", BACKING_ZEROS},
	{"[heap]", BACKING_ZEROS},
	{"[stack]", BACKING_ZEROS},
	{"[anon:", BACKING_ZEROS},
	{"[anon_shmem:", BACKING_SHARED_MEMORY},
	{"/dev/zero (deleted)", BACKING_SHARED_MEMORY},
	{"/dev/shm/", BACKING_SHARED_MEMORY},
	{"/SYSV", BACKING_SHARED_MEMORY},
	{"/memfd:", BACKING_SHARED_MEMORY},
	{"/dev/zero", BACKING_UNKNOWN},
	{"/dev/hugepages", BACKING_UNKNOWN},
	{"/dev/", BACKING_DEVICE},
	{"/dmabuf", BACKING_DEVICE},
	{"/sys/", BACKING_DEVICE},
	{"anon_inode:", BACKING_DEVICE},
};

_Atomic bool has_met_device;

static bool has_userfaultfd(void)
{
	static const char wanted[] = "anon_inode:[userfaultfd]";
	_Alignas(struct dirent64) char entries[TEXT_ROOM];
	int folder = open("/proc/thread-self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	bool found = folder < 0;

	for (long size;
	     !found && (size = syscall(SYS_getdents64, folder, entries, sizeof(entries))) > 0;) {
		for (long at = 0; !found && at < size;) {
			const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
			char target[sizeof(wanted)] = "";

			found = readlinkat(folder, entry->d_name, target, sizeof(target) - 1) > 0 &&
				!strcmp(target, wanted);
			at += entry->d_reclen;
		}
	}
	if (folder >= 0)
		close(folder);
	return found;
}

static bool swap_is_in_use(void)
{
	struct sysinfo system;

	return sysinfo(&system) || system.freeswap != system.totalswap;
}

/* For the rest of a line of maps: rights, offset, device, inode and name. */
static enum backing backing_of(const char *line)
{
	enum { FIELDS_BEFORE_NAME = 4 };

	if (line[1] != 'r')
		return BACKING_UNREADABLE;
	for (int field = 0; field < FIELDS_BEFORE_NAME; field++) {
		line += strspn(line, " ");
		line += strcspn(line, " \n");
	}
	line += strspn(line, " ");
	for (size_t i = 0; i < countof(backings); i++) {
		if (strncmp(line, backings[i].name, strlen(backings[i].name)) != 0)
			continue;
		if (backings[i].backing == BACKING_DEVICE) {
			has_met_device = true;
			return BACKING_DEVICE;
		}
		/* A pager, or for shared memory the kernel, may hold the page and leave no sign. */
		if (has_userfaultfd() ||
		    (backings[i].backing == BACKING_SHARED_MEMORY && swap_is_in_use()))
			break;
		return backings[i].backing;
	}
	return BACKING_UNKNOWN;
}

/* False while the lines are of lower addresses. */
static bool take_line(const char *line, uintptr_t address, struct known_mapping *mapping)
{
	char *rest;
	uintptr_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);

	if (end <= address)
		return false;
	*mapping = start <= address ? (struct known_mapping){start, end, backing_of(rest), 0}
				    : (struct known_mapping){address, start, BACKING_NONE, 0};
	return true;
}

static struct known_mapping search_maps(int maps, uintptr_t address)
{
	struct known_mapping mapping = {address, UINTPTR_MAX, BACKING_NONE, 0};
	char text[TEXT_ROOM];
	size_t held = 0;

	for (ssize_t size; (size = read(maps, text + held, sizeof(text) - 1 - held)) > 0;) {
		char *line = text;

		text[held + (size_t)size] = '\0';
		for (char *end; (end = strchr(line, '\n')); line = end + 1)
			if (take_line(line, address, &mapping))
				return mapping;
		held = strlen(line);
		memmove(text, line, held);
	}
	return mapping;
}

const struct known_mapping *mappings_recall(const struct mappings *mappings, uintptr_t address,
					    int64_t now)
{
	for (const struct known_mapping *known = mappings->known;
	     known < mappings->known + KNOWN_MAPPINGS; known++)
		if (address >= known->start && address < known->end && now < known->expires)
			return known;
	return NULL;
}

static const struct known_mapping *mapping_at(struct mappings *mappings, uintptr_t address,
					      int64_t now)
{
	const struct known_mapping *recalled = mappings_recall(mappings, address, now);

	if (recalled)
		return recalled;

	int maps = open("/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
	struct known_mapping *known = &mappings->known[mappings->next++ % KNOWN_MAPPINGS];

	*known = search_maps(maps, address);
	/* The next mapping is made in a hole. */
	known->expires = now + (known->backing ? MAPPING_MILLISECONDS * tape_clock.millisecond : 0);
	if (maps >= 0)
		close(maps);
	return known;
}

bool mappings_have_device(struct mappings *mappings, uintptr_t start, size_t len)
{
	PRESERVE_CALLER_STATE;

	for (uintptr_t at = start; at - start < len && at != UINTPTR_MAX;) {
		const struct known_mapping *mapping = mapping_at(mappings, at, clock_ticks());

		if (is_off_limits(mapping->backing))
			return true;
		at = mapping->end;
	}
	return false;
}

struct batch {
	uintptr_t first_page;
	size_t count;
	uint64_t entries[BATCH];
	/* Whether the kernel has each page, though we have not mapped it; known up to an index. */
	unsigned char cached[BATCH];
	size_t cached_until;
};

static bool is_untouched(struct batch *batch, size_t index, struct mappings *mappings,
			 unsigned shift, int64_t now)
{
	uintptr_t address = (batch->first_page + index) << shift;

	if (!mappings || batch->entries[index] & PAGE_SWAPPED)
		return false;

	const struct known_mapping *mapping = mapping_at(mappings, address, now);

	if (mapping->backing != BACKING_SHARED_MEMORY)
		return mapping->backing == BACKING_ZEROS;
	if (index >= batch->cached_until) {
		size_t count = MIN(batch->count - index, (mapping->end - address) >> shift);

		if (mincore((void *)address, count << shift, batch->cached + index))
			return false;
		batch->cached_until = index + count;
	}
	return !(batch->cached[index] & 1);
}

static bool is_of_device(struct mappings *mappings, uintptr_t address, int64_t now)
{
	return mappings && mapping_at(mappings, address, now)->backing == BACKING_DEVICE;
}

/* Returns the first page that is neither resident nor untouched, or the one after the last. */
static uintptr_t walk_pages(int pagemap, struct page_scan *scan, struct mappings *mappings,
			    uintptr_t last_page)
{
	int64_t now = clock_ticks();
	uintptr_t page = scan->first_page;
	struct batch batch;

	while (page <= last_page) {
		ssize_t size = pread(pagemap, batch.entries,
				     MIN(last_page - page + 1, BATCH) * sizeof(uint64_t),
				     (off_t)(page * sizeof(uint64_t)));

		if (size < (ssize_t)sizeof(uint64_t))
			break;
		batch.first_page = page;
		batch.count = (size_t)size / sizeof(uint64_t);
		batch.cached_until = 0;
		for (size_t i = 0; i < batch.count; i++, page++) {
			size_t index = page - scan->first_page;

			if (batch.entries[i] & PAGE_PRESENT &&
			    !is_of_device(mappings, page << scan->page_shift, now))
				continue;
			if (batch.entries[i] & PAGE_PRESENT)
				return page;
			if (!is_untouched(&batch, i, mappings, scan->page_shift, now))
				return page;
			scan->untouched[index / 64] |= UINT64_C(1) << index % 64;
		}
	}
	return page;
}

size_t resident_scan(struct page_scan *scan, struct mappings *mappings, uintptr_t start, size_t len)
{
	PRESERVE_CALLER_STATE;
	unsigned shift = (unsigned)__builtin_ctz((unsigned)getpagesize());

	*scan = (struct page_scan){start >> shift, shift, {0}};
	if (!len || start + len < start || device_memory_is_registered(start, len))
		return 0;

	/* Opened each time, because the program may close or reuse any descriptor that we kept. */
	int pagemap = open("/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC);

	if (pagemap < 0)
		return 0;

	uintptr_t end = walk_pages(pagemap, scan, mappings, (start + len - 1) >> shift) << shift;

	close(pagemap);
	return end > start ? MIN(len, end - start) : 0;
}

void resident_remember(struct resident_pages *pages, const struct page_scan *scan, uintptr_t start,
		       size_t len, int64_t now)
{
	if (now >= pages->expires) {
		memset(pages->numbers, 0, sizeof(pages->numbers));
		pages->expires = now + MAPPING_MILLISECONDS * tape_clock.millisecond;
	}
	len = MIN(len, (size_t)KNOWN_RESIDENT * PAGE_SIZE_4K);
	for (uintptr_t page = start >> PAGE_SHIFT_4K; len && page << PAGE_SHIFT_4K < start + len;
	     page++)
		pages->numbers[page % KNOWN_RESIDENT] =
			page_scan_untouched(scan, page << PAGE_SHIFT_4K) ? 0 : page + 1;
}

bool resident_recall(const struct resident_pages *pages, uintptr_t start, size_t len, int64_t now)
{
	if (now >= pages->expires || atomic_load_explicit(&has_pager, memory_order_relaxed))
		return false;
	for (uintptr_t page = start >> PAGE_SHIFT_4K; page <= (start + len - 1) >> PAGE_SHIFT_4K;
	     page++)
		if (pages->numbers[page % KNOWN_RESIDENT] != page + 1)
			return false;
	return !device_memory_is_registered(start, len);
}

size_t resident_length(uintptr_t start, size_t len)
{
	struct page_scan scan;

	return resident_scan(&scan, NULL, start, len);
}

size_t resident_in_cache(uintptr_t start, size_t len)
{
	uintptr_t size = (uintptr_t)getpagesize(), first = start & -size;
	size_t pages = MIN(howmany(start - first + len, size), BATCH), count = 0;
	unsigned char cached[BATCH] = {0};
	int error = errno;

	/* At a hole it fails, and has filled in the pages before. */
	mincore((void *)first, pages * size, cached);
	errno = error;
	while (count < pages && cached[count] & 1)
		count++;
	return count ? MIN(len, first + count * size - start) : 0;
}

bool memory_is_private(uintptr_t start, size_t len)
{
	PRESERVE_CALLER_STATE;
	struct mappings mappings = {0};

	for (uintptr_t at = start; at - start < len;) {
		const struct known_mapping *mapping = mapping_at(&mappings, at, clock_ticks());

		if (mapping->backing != BACKING_ZEROS)
			return false;
		at = mapping->end;
	}
	return true;
}

uintptr_t resident_skip(struct mappings *mappings, uintptr_t address)
{
	enum { TRIES_PER_MAPPING = 256 };
	PRESERVE_CALLER_STATE;
	const struct known_mapping *mapping = mapping_at(mappings, address, clock_ticks());
	uintptr_t page = (uintptr_t)getpagesize();
	/* Little of a large file is resident, and a small one may be the program's own data. */
	uintptr_t step =
		MAX(page, (mapping->end - mapping->start) / page / TRIES_PER_MAPPING * page);

	return !mapping->backing || is_off_limits(mapping->backing)
		       ? mapping->end
		       : MIN((address & -page) + step, mapping->end);
}

uintptr_t page_scan_end_of_like(const struct page_scan *scan, uintptr_t start, uintptr_t end)
{
	uintptr_t at = start;

	while (at < end && page_scan_untouched(scan, at) == page_scan_untouched(scan, start))
		at = ((at >> scan->page_shift) + 1) << scan->page_shift;
	return MIN(at, end);
}

bool page_scan_copy(const struct page_scan *scan, unsigned char *copy, uintptr_t start,
		    uintptr_t end)
{
	for (uintptr_t from = start, to; from < end; from = to) {
		to = page_scan_end_of_like(scan, from, end);
		if (page_scan_untouched(scan, from))
			memset(copy + (from - start), 0, to - from);
		else if (memory_copy_safely(copy + (from - start), from, to - from) != to - from)
			return false;
	}
	return true;
}
