#include "interpose/hooks.h"

#include "runtime/thread.h"

static void hook_label(uint64_t site, const uint64_t *labels, size_t count)
{
	struct thread *thread = this_thread ? this_thread : thread_enter(CALLER);

	if (thread) {
		thread->site = site;
		thread->labels = labels;
		thread->label_count = count;
		thread_leave(thread);
	}
}

static void hook_inspection(const struct inspection_record *inspection)
{
	struct thread *thread = thread_enter(CALLER);

	if (!thread)
		return;

	struct inspection_record *record = thread_start_record(thread, CALL_INSPECTION, 0);
	struct record head = record->head;

	*record = *inspection;
	record->head = head;
	if (inspection->head.time) {
		record->head.time = inspection->head.time;
		record->head.span = head.time - inspection->head.time;
	}
	thread_commit(thread, &record->head);
	thread_leave(thread);
}

struct hooks recorder_hooks = {hook_label, clock_ticks, hook_inspection};
