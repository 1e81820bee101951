#include "interpose/verbs/setup.h"

#include "interpose/next.h"
#include "runtime/module.h"
#include "runtime/site.h"
#include "runtime/stack.h"

static _Atomic unsigned generation = 1;

_Thread_local struct outer_call outer_call __attribute__((tls_model("initial-exec")));

void *import_resolve(struct import *import, struct caller caller, const char *library,
		     const char *name, const char *version)
{
	unsigned current = generation;

	if (import->generation != current) {
		import->function = next_symbol(caller, library, name, version);
		import->generation = current;
	}
	return import->function;
}

void imports_forget(void)
{
	generation++;
}

struct thread *verbs_enter(struct caller caller, const void *known)
{
	static const char libfabric[] = "libfabric.so";

	/* Its own threads, and its start-up, reach verbs outside any recorded call. */
	if ((this_thread && this_thread->inside) ||
	    (!verbs_shadow_of(known) && module_is_loaded(libfabric) &&
	     stack_passes_through(caller, libfabric)))
		return NULL;

	struct thread *thread = thread_enter(caller);

	if (thread && outer_call_is_last(thread)) {
		outer_call.record->stage = CM_BEGUN;
		outer_call.record->head.result = 0;
	}
	return thread;
}

static void *start(struct call_in_progress *call, struct thread *thread, struct caller caller,
		   enum call id)
{
	return call_start(call, thread, id, thread ? site_of(thread, caller) : 0);
}

void *call_on_device(struct call_in_progress *call, struct caller caller, enum call id,
		     struct ibv_context *context)
{
	struct thread *thread = verbs_enter(caller, NULL);

	if (thread && context)
		device_adopt(thread, context);
	return start(call, thread, caller, id);
}

void *call_on_pd(struct call_in_progress *call, struct caller caller, enum call id,
		 struct ibv_pd *pd)
{
	struct thread *thread = verbs_enter(caller, pd);

	if (thread && pd)
		pd_adopt(thread, pd);
	return start(call, thread, caller, id);
}

void *call_on_object(struct call_in_progress *call, struct caller caller, enum call id,
		     const void *object)
{
	uint32_t known = verbs_shadow_id(object);
	struct control_record *record =
		start(call, known ? verbs_enter(caller, object) : NULL, caller, id);

	record->object = known;
	return record;
}

struct open_record *call_creating(struct call_in_progress *call, struct caller caller, enum call id,
				  struct ibv_context *context)
{
	struct open_record *record = call_on_device(call, caller, id, context);

	record->parent = verbs_shadow_id(context);
	call_publish(call);
	return record;
}

struct verbs_shadow *call_created(struct call_in_progress *call, void *object)
{
	call_returned(call, object ? 0 : errno ? -errno : -EIO);
	if (!call->thread || !object)
		return NULL;

	/* The first field of every shape that makes an object. */
	uint32_t id = call_new_object();

	((struct open_record *)call->record)->object = id;
	return verbs_shadow_create((uintptr_t)object, object, id);
}

int call_end_with(struct call_in_progress *call, int result)
{
	call_end(call, result == -1 && errno ? -errno : result > 0 ? -result : result);
	return result;
}

void describe_events(struct control_record *record, const struct verbs_shadow *shadow)
{
	if (!shadow)
		return;
	record->events = shadow->events;
	record->async_events = shadow->async_events;
	if (record->head.call == CALL_IBV_DESTROY_CQ) {
		record->acked = ((const struct ibv_cq *)shadow->object)->comp_events_completed;
		record->async_acked =
			((const struct ibv_cq *)shadow->object)->async_events_completed;
	} else if (record->head.call == CALL_IBV_DESTROY_QP) {
		record->async_acked = ((const struct ibv_qp *)shadow->object)->events_completed;
	} else if (record->head.call == CALL_IBV_DESTROY_SRQ) {
		record->async_acked = ((const struct ibv_srq *)shadow->object)->events_completed;
	}
}

void record_bypass(struct thread *thread, const char *how, uint32_t object)
{
	struct notice_record *record = thread_start_record(thread, CALL_BYPASS, TEXT_MAX);

	record->text = record_attach_text(&record->head, how);
	record->is_scoped = true;
	record->object = object;
	thread_commit(thread, &record->head);
}
