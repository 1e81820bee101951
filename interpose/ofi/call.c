#include "interpose/ofi/call.h"

#include "interpose/api/ofi/info.h"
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
	struct thread *thread = thread_enter(caller);
	uint64_t site = thread ? site_of(thread, caller) : 0;

	if (thread && info)
		record_info(thread, id == CALL_GETINFO ? CALL_HINTS : CALL_INFO, info);
	return call_start(call, thread, id, site);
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
	record->addr_format = object->inherited.addr_format;
	/* A published record must keep its size, so the room for a name is taken now. */
	record_extend(&record->head, ENDPOINT_NAME_SIZE);
	call_publish(call);
	return record;
}
