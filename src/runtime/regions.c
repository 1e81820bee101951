#include "runtime/regions.h"

#include "runtime/lock.h"

#include <string.h>

/* Writes into further regions go unverified. */
enum { MAX_EXPOSURES = 1024 };

_Atomic unsigned exposure_count;

static struct exposure exposures[MAX_EXPOSURES];
static struct lock lock;
/* Bounds on every region so far; they turn most words away without the lock. */
static _Atomic uintptr_t lowest = UINTPTR_MAX, highest;

void regions_expose(const struct exposure *exposure)
{
	uintptr_t end = exposure->start + exposure->len;

	lock_take(&lock);
	if (exposure_count < MAX_EXPOSURES)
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
	for (unsigned i = exposure_count; i--;) {
		if (exposures[i].region == region) {
			memmove(&exposures[i], &exposures[i + 1],
				(--exposure_count - i) * sizeof(*exposures));
			break;
		}
	}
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
