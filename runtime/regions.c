#include "runtime/regions.h"

#include "runtime/lock.h"

#include <string.h>
#include <sys/param.h>

/* Writes into further regions go unverified. */
enum { MAX_EXPOSURES = 1024 };

_Atomic unsigned writable_region_count;

static _Atomic unsigned exposed_region_count;
static struct exposed_region exposed_regions[MAX_EXPOSURES];
static struct lock lock;
/* Bounds on every region so far; they turn most words away without the lock. */
static _Atomic uintptr_t lowest = UINTPTR_MAX, highest;

static struct exposed_region *exposure_of(uint64_t region)
{
	for (unsigned i = exposed_region_count; i--;)
		if (exposed_regions[i].region == region)
			return &exposed_regions[i];
	return NULL;
}

static void widen(struct exposed_region *known, const struct exposed_region *more)
{
	uintptr_t end = MAX(known->start + known->len, more->start + more->len);

	/* Where writers count from the start, that cannot move. */
	if (more->start < known->start && more->remote_start) {
		known->start = more->start;
		known->remote_start = more->remote_start;
	}
	known->len = end - known->start;
	writable_region_count += more->writable && !known->writable;
	known->writable |= more->writable;
	known->readable |= more->readable;
}

bool regions_expose(const struct exposed_region *exposed)
{
	uintptr_t end = exposed->start + exposed->len;

	lock_take(&lock);

	struct exposed_region *known = exposure_of(exposed->region);
	bool is_new = !known && exposed_region_count < MAX_EXPOSURES;

	if (known)
		widen(known, exposed);
	if (is_new) {
		exposed_regions[exposed_region_count] = *exposed;
		exposed_region_count++;
		writable_region_count += exposed->writable;
	}
	if (exposed->start < lowest)
		lowest = exposed->start;
	if (end > highest || end < exposed->start)
		highest = end < exposed->start ? UINTPTR_MAX : end;
	lock_release(&lock);
	return is_new;
}

bool regions_withdraw(uint64_t region, struct exposed_region *exposed)
{
	lock_take(&lock);

	struct exposed_region *known = exposure_of(region);

	if (known) {
		*exposed = *known;
		writable_region_count -= known->writable;
		memmove(known, known + 1,
			(size_t)(exposed_regions + --exposed_region_count - known) *
				sizeof(*known));
	}
	lock_release(&lock);
	return known;
}

void regions_note_counted(uint64_t domain)
{
	lock_take(&lock);
	for (unsigned i = 0; i < exposed_region_count; i++)
		exposed_regions[i].counted |= exposed_regions[i].domain == domain;
	lock_release(&lock);
}

bool regions_find(uintptr_t address, struct exposed_region *exposed)
{
	bool found = false;

	if (address < lowest || address >= highest)
		return false;
	lock_take(&lock);
	for (unsigned i = exposed_region_count; !found && i--;) {
		found = exposed_regions[i].writable && address >= exposed_regions[i].start &&
			address - exposed_regions[i].start < exposed_regions[i].len;
		if (found)
			*exposed = exposed_regions[i];
	}
	lock_release(&lock);
	return found;
}

bool regions_sole(uint64_t domain, struct exposed_region *exposed)
{
	unsigned found = 0;

	lock_take(&lock);
	for (unsigned i = 0; found < 2 && i < exposed_region_count; i++)
		if (exposed_regions[i].domain == domain && exposed_regions[i].writable && !found++)
			*exposed = exposed_regions[i];
	lock_release(&lock);
	return found == 1;
}

bool regions_by_age(unsigned age, struct exposed_region *exposed)
{
	unsigned count = exposed_region_count;

	if (age < count)
		*exposed = exposed_regions[count - 1 - age];
	return age < count;
}
