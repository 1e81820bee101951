#include "runtime/call.h"

#include "runtime/aside.h"

_Static_assert(RECORD_MAX_WORDS * 8 + CALL_ROOM <= ASIDE_ROOM, "a throwaway fits a borrowed room");

void *call_start(struct call_in_progress *call, struct thread *thread, enum call id, uint64_t site)
{
	static uint64_t last_resort[ASIDE_ROOM / 8];

	call->thread = thread;
	call->throwaway = thread ? NULL : aside_borrow();
	call->record =
		thread ? thread_start_record(thread, id, CALL_ROOM)
		       : record_start(call->throwaway ? call->throwaway : last_resort, id, 0);
	call->record->site = site;
	call->record->result = RESULT_UNFINISHED;
	return call->record;
}

void call_publish(struct call_in_progress *call)
{
	if (call->thread)
		thread_commit(call->thread, call->record);
}

int64_t call_returned(struct call_in_progress *call, int64_t result)
{
	if (call->thread) {
		call->thread->last_active = clock_ticks();
		call->record->span = call->thread->last_active - call->record->time;
	}
	return call->record->result = result;
}

void call_leave(struct call_in_progress *call)
{
	if (call->thread)
		thread_leave(call->thread);
	aside_give_back(call->throwaway);
	call->throwaway = NULL;
}

int call_end(struct call_in_progress *call, int64_t result)
{
	call_returned(call, result);
	call_leave(call);
	return (int)result;
}

uint32_t call_new_object(void)
{
	static _Atomic uint32_t last;

	return ++last;
}
