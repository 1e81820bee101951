#include "interpose/ofi/call.h"

#include "api/ofi/info.h"
#include "runtime/site.h"

void record_info(struct thread *thread, enum call id, const struct fi_info *info)
{
	struct info_record *record = thread_start_record(thread, id, INFO_ROOM);

	info_to_record(info, record);
	thread_commit(thread, &record->head);
}

void *call_begin(struct call_in_progress *call, struct caller caller, enum call id,
		 const struct fi_info *info)
{
	call->thread = thread_enter(caller);
	if (!call->thread)
		return call->record = record_start(call->throwaway, id, 0);

	uint64_t site = site_of(call->thread, caller);

	if (info)
		record_info(call->thread, id == CALL_GETINFO ? CALL_HINTS : CALL_INFO, info);
	call->record = thread_start_record(call->thread, id, CALL_ROOM);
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
	if (call->thread)
		call->record->span = clock_ticks() - call->record->time;
	return call->record->result = result;
}

void call_leave(struct call_in_progress *call)
{
	if (call->thread)
		thread_leave(call->thread);
}

int call_end(struct call_in_progress *call, int64_t result)
{
	call_returned(call, result);
	call_leave(call);
	return (int)result;
}

struct control_record *call_control(struct call_in_progress *call, struct caller caller,
				    enum call id, const struct shadow *object, uint64_t value)
{
	struct control_record *record = call_begin(call, caller, id, NULL);

	record->object = object->id;
	record->value = value;
	call_publish(call);
	return record;
}

struct open_record *call_open(struct call_in_progress *call, struct caller caller, enum call id,
			      const struct shadow *parent, const struct fi_info *info)
{
	struct open_record *record = call_begin(call, caller, id, info);

	record->parent = parent ? parent->id : 0;
	call_publish(call);
	return record;
}

struct shadow *call_opened(struct call_in_progress *call, int result, void *made,
			   enum object_kind kind, const struct shadow *parent)
{
	if (!call->thread || result || !made || !*(void **)made)
		return NULL;

	struct shadow *shadow = shadow_create(*(void **)made, kind, parent);

	/* The first field of both shapes that make objects. */
	if (shadow)
		((struct open_record *)call->record)->object = shadow->id;
	return shadow;
}

struct address_record *call_address(struct call_in_progress *call, struct caller caller,
				    enum call id, const struct shadow *object)
{
	struct address_record *record = call_begin(call, caller, id, NULL);

	record->object = object->id;
	record->addr_format = object->heritage.addr_format;
	/* A published record must keep its size, so the room for a name is taken now. */
	record_extend(&record->head, NAME_MAX_SIZE);
	call_publish(call);
	return record;
}

void address_set_name(struct address_record *record, const void *name, size_t size)
{
	if (!name || !size || size > NAME_MAX_SIZE)
		return;
	memcpy(record + 1, name, size);
	record->name = (uint64_t)sizeof(*record) << 32 | size;
}
