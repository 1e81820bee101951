#include "interpose/ofi/overlap.h"

#include "base/speed.h"
#include "runtime/site.h"

enum { MAX_OVERLAPS = 100 };

SIDE_PATH void overlap_record(struct thread *thread, struct caller caller,
			      const struct shadow *object, uint32_t other)
{
	static _Atomic unsigned overlaps;

	if (overlaps >= MAX_OVERLAPS)
		return;

	uint64_t site = site_of(thread, caller);
	struct overlap_record *record = thread_start_record(thread, CALL_OVERLAP, 0);

	overlaps++;
	record->head.site = site;
	record->object = object->id;
	record->other_thread = other;
	record->threading = object->inherited.threading;
	thread_commit(thread, &record->head);
}
