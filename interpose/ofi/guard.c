#include "interpose/ofi/guard.h"

#include "base/speed.h"
#include "runtime/site.h"

enum { MAX_OVERLAPS = 100 };

static struct guard *guard_of(struct shadow *object, enum direction direction)
{
	const struct heritage *heritage = &object->heritage;

	if (heritage->threading == FI_THREAD_DOMAIN && heritage->domain)
		return heritage->domain->guards;
	if (heritage->threading == FI_THREAD_COMPLETION && heritage->cq[direction])
		return heritage->cq[direction]->guards;
	return &object->guards[direction];
}

SIDE_PATH struct guard *guard_mark(struct thread *thread, struct caller caller,
				   struct shadow *object, enum direction direction)
{
	static _Atomic unsigned overlaps;
	struct guard *guard = guard_of(object, direction);
	uint32_t other = atomic_load_explicit(&guard->thread, memory_order_relaxed);

	if (!other) {
		atomic_store_explicit(&guard->thread, thread->mapped_ring->thread,
				      memory_order_relaxed);
		return guard;
	}
	if (overlaps < MAX_OVERLAPS) {
		uint64_t site = site_of(thread, caller);
		struct overlap_record *record = thread_start_record(thread, CALL_OVERLAP, 0);

		overlaps++;
		record->head.site = site;
		record->object = object->id;
		record->other_thread = other;
		record->threading = object->heritage.threading;
		thread_commit(thread, &record->head);
	}
	return NULL;
}
