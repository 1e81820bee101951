#include "interpose/ofi/overlap.h"

#include "base/speed.h"
#include "runtime/site.h"

enum { MAX_OVERLAPS = 100 };

static struct overlap_mark *mark_of(struct shadow *object, enum direction direction)
{
	const struct inherited *inherited = &object->inherited;

	if (inherited->threading == FI_THREAD_DOMAIN && inherited->domain)
		return inherited->domain->overlap_marks;
	if (inherited->threading == FI_THREAD_COMPLETION && inherited->cq[direction])
		return inherited->cq[direction]->overlap_marks;
	return &object->overlap_marks[direction];
}

SIDE_PATH struct overlap_mark *overlap_set_mark(struct thread *thread, struct caller caller,
						struct shadow *object, enum direction direction)
{
	static _Atomic unsigned overlaps;
	struct overlap_mark *overlap_mark = mark_of(object, direction);
	uint32_t other = atomic_load_explicit(&overlap_mark->thread, memory_order_relaxed);

	if (!other) {
		atomic_store_explicit(&overlap_mark->thread, thread->mapped_ring->thread,
				      memory_order_relaxed);
		return overlap_mark;
	}
	if (overlaps < MAX_OVERLAPS) {
		uint64_t site = site_of(thread, caller);
		struct overlap_record *record = thread_start_record(thread, CALL_OVERLAP, 0);

		overlaps++;
		record->head.site = site;
		record->object = object->id;
		record->other_thread = other;
		record->threading = object->inherited.threading;
		thread_commit(thread, &record->head);
	}
	return NULL;
}
