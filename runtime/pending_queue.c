#include "runtime/pending_queue.h"

#include "runtime/recorder.h"
#include "runtime/system.h"

#include <string.h>
#include <sys/param.h>

enum { FIRST_CAPACITY = 32, MAX_SEARCHED = 256 };

static struct pending *slot_at(const struct pending_queue *queue, uint64_t position)
{
	return &queue->slots[position & (queue->capacity - 1)];
}

static bool grow(struct pending_queue *queue)
{
	uint64_t capacity = MAX(queue->capacity * 2, FIRST_CAPACITY);
	struct pending *slots = system_allocate(capacity * sizeof(*slots));

	if (!slots)
		return false;
	for (uint64_t position = queue->first; position < queue->end; position++)
		slots[position & (capacity - 1)] = *slot_at(queue, position);
	system_free(queue->slots, queue->capacity * sizeof(*slots));
	queue->slots = slots;
	queue->capacity = capacity;
	return true;
}

static void note_thread(struct pending_queue *queue, const void **last, const void *thread)
{
	queue->shared |= *last && *last != thread;
	*last = thread;
}

void pending_queue_add(struct pending_queue *queue, const struct pending *operation,
		       const void *thread)
{
	lock_take(&queue->lock);

	bool has_room = queue->end - queue->first < queue->capacity || grow(queue);

	if (has_room) {
		*slot_at(queue, queue->end) = *operation;
		slot_at(queue, queue->end++)->count = 1;
	}
	note_thread(queue, &queue->poster, thread);
	lock_release(&queue->lock);
	if (!has_room)
		recorder_give_up("no memory for the operations in flight");
}

static struct pending *find_from(const struct pending_queue *queue, uint64_t *position,
				 uint64_t context)
{
	for (; *position < MIN(queue->end, queue->first + MAX_SEARCHED); ++*position) {
		struct pending *slot = slot_at(queue, *position);

		if (slot->count && slot->context == context)
			return slot;
	}
	return NULL;
}

static void vacate(struct pending_queue *queue, struct pending *slot)
{
	slot->count = 0;
	while (queue->first < queue->end && !slot_at(queue, queue->first)->count)
		queue->first++;
	while (queue->first < queue->end && !slot_at(queue, queue->end - 1)->count)
		queue->end--;
}

static void doubt_same_context(const struct pending_queue *queue, uint64_t position,
			       struct pending *slot)
{
	struct pending *next = find_from(queue, &position, slot->context);

	if (next && memcmp(next->segments, slot->segments, sizeof(slot->segments)) != 0)
		next->kind = slot->kind = PENDING_AMBIGUOUS;
}

bool pending_queue_take(struct pending_queue *queue, uint64_t context, const void *thread,
			struct pending *operation)
{
	lock_take(&queue->lock);

	uint64_t position = queue->first;
	struct pending *slot = find_from(queue, &position, context);

	note_thread(queue, &queue->reaper, thread);
	if (slot && queue->shared)
		doubt_same_context(queue, position + 1, slot);
	if (slot) {
		*operation = *slot;
		vacate(queue, slot);
	}
	lock_release(&queue->lock);
	return slot;
}

void pending_queue_retract(struct pending_queue *queue, uint64_t context)
{
	lock_take(&queue->lock);
	for (uint64_t position = queue->end; position-- > queue->first;) {
		if (slot_at(queue, position)->count &&
		    slot_at(queue, position)->context == context) {
			vacate(queue, slot_at(queue, position));
			break;
		}
	}
	lock_release(&queue->lock);
}

void pending_queue_clear(struct pending_queue *queue)
{
	lock_take(&queue->lock);
	system_free(queue->slots, queue->capacity * sizeof(*queue->slots));
	queue->slots = NULL;
	queue->first = queue->end = queue->capacity = 0;
	lock_release(&queue->lock);
}
