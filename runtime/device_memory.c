#include "runtime/device_memory.h"

#include "runtime/aside.h"
#include "runtime/lock.h"
#include "runtime/readable.h"
#include "runtime/resident.h"
#include "runtime/thread.h"

#include <sys/param.h>

/* The last range grows to hold all that find no room, and stays. */
enum { MAX_RANGES = 1024, SHARE_OF_TIME = 50 };

#define MOST_DEBT (20 * tape_clock.millisecond)

/* Readers take no lock. */
static struct range {
	uint64_t region;
	_Atomic uintptr_t start, end;
} ranges[MAX_RANGES];
static _Atomic unsigned range_count;
static struct lock lock;

void device_memory_add(uint64_t region, uintptr_t start, size_t len)
{
	uintptr_t end = start + MIN(len, UINTPTR_MAX - start);
	struct range *range = ranges;

	lock_take(&lock);
	while (range < ranges + MAX_RANGES - 1 && range->end)
		range++;
	range->region = range->end ? 0 : region;
	range->start = range->end ? MIN(range->start, start) : start;
	range->end = MAX(range->end, end);
	range_count = MAX(range_count, (unsigned)(range - ranges) + 1);
	lock_release(&lock);
	memory_forget(start, len);
}

void device_memory_remove(uint64_t region)
{
	if (!range_count)
		return;
	lock_take(&lock);
	for (struct range *range = ranges; range < ranges + range_count; range++)
		if (range->region == region)
			range->end = 0;
	lock_release(&lock);
}

bool device_memory_is_registered(uintptr_t start, size_t len)
{
	for (const struct range *range = ranges; range < ranges + range_count; range++)
		if (start < range->end && range->start < start + len)
			return true;
	return false;
}

struct question {
	struct mappings *mappings;
	uintptr_t start;
	size_t len;
	bool answer;
};

static void ask_kernel(void *argument)
{
	struct question *question = argument;

	question->answer = mappings_have_device(question->mappings, question->start, question->len);
}

bool may_be_device_memory(uintptr_t start, size_t len)
{
	/* When the time that the list of mappings has taken will be a small enough share. */
	static _Atomic int64_t paid;
	struct question question = {this_thread ? &this_thread->looks.mappings
						: &(struct mappings){.next = 0},
				    start, len, false};
	int64_t now = clock_ticks();

	if (device_memory_is_registered(start, len))
		return true;

	const struct known_mapping *known = mappings_recall(question.mappings, start, now);

	if (known && len <= known->end - start)
		return is_off_limits(known->backing);
	if (!has_met_device && paid - now > SHARE_OF_TIME * MOST_DEBT)
		return false;
	aside_run(ask_kernel, &question);
	paid = MAX(paid, now) + SHARE_OF_TIME * (clock_ticks() - now);
	return question.answer;
}
