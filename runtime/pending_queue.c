#include "runtime/pending_queue.h"

#include "base/speed.h"
#include "runtime/recorder.h"
#include "runtime/system.h"

#include <string.h>
#include <sys/param.h>

enum { FIRST_CAPACITY = 32, MAX_SEARCHED = 256 };

static struct pending *slot_at(const struct pending_queue *queue, uint64_t position)
{
	return &queue->slots[position & (queue->capacity - 1)];
}

static SIDE_PATH bool grow(struct pending_queue *queue)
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

/* Under the lock. NULL, and the end of the recording, if there is no memory. */
static struct pending *append(struct pending_queue *queue, const void *thread)
{
	note_thread(queue, &queue->poster, thread);
	if (__builtin_expect(queue->end - queue->first < queue->capacity, true) || grow(queue))
		return slot_at(queue, queue->end++);
	recorder_give_up("no memory for the operations in flight");
	return NULL;
}

void pending_queue_add(struct pending_queue *queue, const struct pending *operation,
		       const void *thread)
{
	struct lock *held = biased_lock_take(&queue->lock);

	if (!held)
		return;

	struct pending *slot = append(queue, thread);

	if (slot) {
		*slot = *operation;
		slot->count = 1;
	}
	lock_release(held);
}

void pending_queue_add_plain(struct pending_queue *queue, uint64_t context, enum pending_kind kind,
			     struct iovec buffer, const void *thread)
{
	struct lock *held = biased_lock_take(&queue->lock);

	if (!held)
		return;

	struct pending *slot = append(queue, thread);

	if (slot)
		pending_set_plain(slot, context, 0, kind, buffer);
	lock_release(held);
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

void pending_queue_end(struct pending_queue *queue, struct pending *slot)
{
	slot->count = 0;
	while (queue->first < queue->end && !slot_at(queue, queue->first)->count)
		queue->first++;
	while (queue->first < queue->end && !slot_at(queue, queue->end - 1)->count)
		queue->end--;
}

static SIDE_PATH void doubt_same_context(const struct pending_queue *queue, uint64_t position,
					 struct pending *slot)
{
	struct pending *next = find_from(queue, &position, slot->context);

	if (next && (next->segment_count != slot->segment_count ||
		     memcmp(next->segments, slot->segments,
			    slot->segment_count * sizeof(*slot->segments)) != 0))
		next->kind = slot->kind = PENDING_AMBIGUOUS;
}

struct pending *pending_queue_find(struct pending_queue *queue, uint64_t context,
				   const void *thread)
{
	uint64_t position = queue->first;
	struct pending *slot = find_from(queue, &position, context);

	note_thread(queue, &queue->reaper, thread);
	if (slot && queue->shared)
		doubt_same_context(queue, position + 1, slot);
	return slot;
}

bool pending_queue_take(struct pending_queue *queue, uint64_t context, const void *thread,
			struct pending *operation)
{
	struct lock *held = biased_lock_take(&queue->lock);

	if (!held)
		return false;

	struct pending *slot = pending_queue_find(queue, context, thread);

	if (slot) {
		*operation = *slot;
		pending_queue_end(queue, slot);
	}
	lock_release(held);
	return slot;
}

void pending_queue_retract(struct pending_queue *queue, uint64_t context)
{
	struct lock *held = biased_lock_take(&queue->lock);

	if (!held)
		return;
	for (uint64_t position = queue->end; position-- > queue->first;) {
		if (slot_at(queue, position)->count &&
		    slot_at(queue, position)->context == context) {
			pending_queue_end(queue, slot_at(queue, position));
			break;
		}
	}
	lock_release(held);
}

void pending_queue_clear(struct pending_queue *queue)
{
	struct lock *held = biased_lock_take(&queue->lock);

	if (!held)
		return;
	system_free(queue->slots, queue->capacity * sizeof(*queue->slots));
	queue->slots = NULL;
	queue->first = queue->end = queue->capacity = 0;
	lock_release(held);
}
