#include "runtime/lineup.h"

#include "runtime/recorder.h"
#include "runtime/system.h"

#include <string.h>
#include <sys/param.h>

enum { FIRST_CAPACITY = 32, MAX_SEARCHED = 256 };

static struct pending *slot_at(const struct lineup *lineup, uint64_t position)
{
	return &lineup->slots[position & (lineup->capacity - 1)];
}

static bool grow(struct lineup *lineup)
{
	uint64_t capacity = MAX(lineup->capacity * 2, FIRST_CAPACITY);
	struct pending *slots = system_allocate(capacity * sizeof(*slots));

	if (!slots)
		return false;
	for (uint64_t position = lineup->first; position < lineup->end; position++)
		slots[position & (capacity - 1)] = *slot_at(lineup, position);
	system_free(lineup->slots, lineup->capacity * sizeof(*slots));
	lineup->slots = slots;
	lineup->capacity = capacity;
	return true;
}

static void note_thread(struct lineup *lineup, const void **last, const void *thread)
{
	lineup->shared |= *last && *last != thread;
	*last = thread;
}

void lineup_add(struct lineup *lineup, const struct pending *operation, const void *thread)
{
	lock_take(&lineup->lock);

	bool has_room = lineup->end - lineup->first < lineup->capacity || grow(lineup);

	if (has_room) {
		*slot_at(lineup, lineup->end) = *operation;
		slot_at(lineup, lineup->end++)->count = 1;
	}
	note_thread(lineup, &lineup->poster, thread);
	lock_release(&lineup->lock);
	if (!has_room)
		recorder_give_up("no memory for the operations in flight");
}

static struct pending *find_from(const struct lineup *lineup, uint64_t *position, uint64_t context)
{
	for (; *position < MIN(lineup->end, lineup->first + MAX_SEARCHED); ++*position) {
		struct pending *slot = slot_at(lineup, *position);

		if (slot->count && slot->context == context)
			return slot;
	}
	return NULL;
}

static void vacate(struct lineup *lineup, struct pending *slot)
{
	slot->count = 0;
	while (lineup->first < lineup->end && !slot_at(lineup, lineup->first)->count)
		lineup->first++;
	while (lineup->first < lineup->end && !slot_at(lineup, lineup->end - 1)->count)
		lineup->end--;
}

static void doubt_namesake(const struct lineup *lineup, uint64_t position, struct pending *slot)
{
	struct pending *next = find_from(lineup, &position, slot->context);

	if (next && memcmp(next->segments, slot->segments, sizeof(slot->segments)) != 0)
		next->kind = slot->kind = PENDING_AMBIGUOUS;
}

bool lineup_take(struct lineup *lineup, uint64_t context, const void *thread,
		 struct pending *operation)
{
	lock_take(&lineup->lock);

	uint64_t position = lineup->first;
	struct pending *slot = find_from(lineup, &position, context);

	note_thread(lineup, &lineup->reaper, thread);
	if (slot && lineup->shared)
		doubt_namesake(lineup, position + 1, slot);
	if (slot) {
		*operation = *slot;
		vacate(lineup, slot);
	}
	lock_release(&lineup->lock);
	return slot;
}

void lineup_retract(struct lineup *lineup, uint64_t context)
{
	lock_take(&lineup->lock);
	for (uint64_t position = lineup->end; position-- > lineup->first;) {
		if (slot_at(lineup, position)->count &&
		    slot_at(lineup, position)->context == context) {
			vacate(lineup, slot_at(lineup, position));
			break;
		}
	}
	lock_release(&lineup->lock);
}

void lineup_clear(struct lineup *lineup)
{
	lock_take(&lineup->lock);
	system_free(lineup->slots, lineup->capacity * sizeof(*lineup->slots));
	lineup->slots = NULL;
	lineup->first = lineup->end = lineup->capacity = 0;
	lock_release(&lineup->lock);
}
