#include "runtime/regions.h"

#include "runtime/lock.h"

#include <string.h>
#include <sys/param.h>

/* Writes into further regions go unverified. */
enum { MAX_EXPOSURES = 1024 };

_Atomic unsigned exposure_count;

static struct exposure exposures[MAX_EXPOSURES];
static struct lock lock;
/* Bounds on every region so far; they turn most words away without the lock. */
static _Atomic uintptr_t lowest = UINTPTR_MAX, highest;

static struct exposure *exposure_of(uint64_t region)
{
	for (unsigned i = exposure_count; i--;)
		if (exposures[i].region == region)
			return &exposures[i];
	return NULL;
}

static void widen(struct exposure *known, const struct exposure *more)
{
	uintptr_t end = MAX(known->start + known->len, more->start + more->len);

	/* Where writers count from the start, that cannot move. */
	if (more->start < known->start && more->remote_start) {
		known->start = more->start;
		known->remote_start = more->remote_start;
	}
	known->len = end - known->start;
}

void regions_expose(const struct exposure *exposure)
{
	uintptr_t end = exposure->start + exposure->len;

	lock_take(&lock);

	struct exposure *known = exposure_of(exposure->region);

	if (known)
		widen(known, exposure);
	else if (exposure_count < MAX_EXPOSURES)
		exposures[exposure_count++] = *exposure;
	if (exposure->start < lowest)
		lowest = exposure->start;
	if (end > highest || end < exposure->start)
		highest = end < exposure->start ? UINTPTR_MAX : end;
	lock_release(&lock);
}

void regions_withdraw(uint64_t region)
{
	lock_take(&lock);

	struct exposure *known = exposure_of(region);

	if (known)
		memmove(known, known + 1,
			(size_t)(exposures + --exposure_count - known) * sizeof(*known));
	lock_release(&lock);
}

void regions_note_counted(uint64_t domain)
{
	lock_take(&lock);
	for (unsigned i = 0; i < exposure_count; i++)
		exposures[i].counted |= exposures[i].domain == domain;
	lock_release(&lock);
}

bool regions_find(uintptr_t address, struct exposure *exposure)
{
	bool found = false;

	if (address < lowest || address >= highest)
		return false;
	lock_take(&lock);
	for (unsigned i = exposure_count; !found && i--;) {
		found = address >= exposures[i].start &&
			address - exposures[i].start < exposures[i].len;
		if (found)
			*exposure = exposures[i];
	}
	lock_release(&lock);
	return found;
}

bool regions_sole(uint64_t domain, struct exposure *exposure)
{
	unsigned found = 0;

	lock_take(&lock);
	for (unsigned i = 0; found < 2 && i < exposure_count; i++)
		if (exposures[i].domain == domain && !found++)
			*exposure = exposures[i];
	lock_release(&lock);
	return found == 1;
}
