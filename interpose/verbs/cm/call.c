#include "interpose/verbs/cm/call.h"

#include "runtime/fold.h"
#include "runtime/module.h"
#include "runtime/site.h"
#include "runtime/system.h"

#include <infiniband/ib.h>

_Static_assert(sizeof(struct sockaddr_ib) <= ADDRESS_ROOM, "every address has room");

static struct cm_record *start(struct cm_call *call, struct thread *thread, struct caller caller,
			       enum call id)
{
	call->thread = thread;
	call->return_address = caller.address;
	call->synchronous = NULL;
	call->record = thread ? record_start(&call->copy, id, 0) : NULL;
	if (thread)
		call->record->head.site = site_of(thread, caller);
	return call->record;
}

/* The library calls itself, as for an rsocket. After a tail call it seems that we do. */
static bool is_own_call(struct caller caller)
{
	PRESERVE_CALLER_STATE;
	struct module module;

	return module_is_ours(caller.address) ||
	       (module_containing(caller.address, &module) && strstr(module.name, "librdmacm.so"));
}

struct cm_record *cm_call_first(struct cm_call *call, struct caller caller, enum call id)
{
	bool is_own = is_own_call(caller);

	if (!is_own)
		imports_forget();
	return start(call, is_own ? NULL : verbs_enter(caller, NULL), caller, id);
}

struct cm_record *cm_call_on(struct cm_call *call, struct caller caller, enum call id,
			     const void *object)
{
	uint32_t known = verbs_shadow_id(object);

	/* A call in progress is not proof enough: a signal handler may have jumped out of it. */
	if (known && outer_call.record && is_own_call(caller))
		known = 0;
	if (start(call, known ? verbs_enter(caller, object) : NULL, caller, id))
		call->record->object = known;
	return call->record;
}

/* The library makes a channel of its own for a synchronous id, which has no shadow. */
struct cm_record *cm_call_on_id(struct cm_call *call, struct caller caller, enum call id,
				struct rdma_cm_id *cm_id)
{
	if (cm_call_on(call, caller, id, cm_id) && !verbs_shadow_of(cm_id->channel)) {
		call->synchronous = cm_id;
		call->held = cm_id->event;
		call->held_type = cm_id->event ? cm_id->event->event : 0;
	}
	return call->record;
}

static struct cm_record *publish(struct cm_call *call)
{
	struct cm_record *record = thread_reserve(call->thread, sizeof(call->copy));

	call->mark = call->thread->used;
	call->record->head.time = clock_ticks();
	memcpy(record, call->record, call->record->head.size);
	thread_publish(call->thread, &record->head);
	return record;
}

void cm_call_begin(struct cm_call *call)
{
	struct thread *thread = call->thread;

	if (!thread)
		return;
	call->record->head.result = RESULT_UNFINISHED;

	struct cm_record *record = publish(call);

	outer_call =
		(struct outer_call){record, thread->ring, thread->ring->sequence, thread->used};
	thread_leave(thread);
}

bool cm_call_returned(struct cm_call *call)
{
	if (!call->thread)
		return false;
	call->thread = thread_enter((struct caller){.address = call->return_address});
	if (!call->thread)
		outer_call.record = NULL;
	return call->thread;
}

static void complete_in_place(struct cm_call *call)
{
	struct cm_record *record = outer_call.record;
	struct record *head = &call->record->head;

	head->span = clock_ticks() - head->time;
	/* A reader of the ring must never see a record that ends beyond it. */
	if (head->size != record->head.size)
		thread_set_used(call->thread, call->mark);
	memcpy(record, call->record, head->size);
	thread_set_used(call->thread, call->mark + head->size);
	if (record_in_vain(head))
		fold_published(call->thread, call->mark, &record->head,
			       fold_key(head->call, record->object, head->result), 0);
	else
		call->thread->fold_count = 0;
}

int cm_call_end(struct cm_call *call, int result, const struct rdma_cm_event *event)
{
	PRESERVE_CALLER_STATE;
	struct thread *thread = call->thread;
	struct cm_record *record = call->record;

	if (!thread)
		return result;
	record->head.result = !result ? 0 : errno > 0 ? -errno : -EIO;
	if (outer_call_is_last(thread)) {
		complete_in_place(call);
	} else {
		record->stage = CM_RESUMED;
		thread->fold_count = 0;
		publish(call);
	}
	outer_call.record = NULL;
	thread->last_active = clock_ticks();
	if (event)
		cm_record_event(thread, record->head.call == CALL_CM_GET_EVENT ? record->object : 0,
				record->head.site, event);
	thread_leave(thread);
	return result;
}

int cm_call_finish(struct cm_call *call, int result)
{
	const struct rdma_cm_event *event =
		cm_call_returned(call) && call->synchronous ? call->synchronous->event : NULL;

	/* A call that fails at once leaves the old event, and a new one may get its address. */
	if (event && event == call->held && event->event == call->held_type)
		event = NULL;
	return cm_call_end(call, result, event);
}

uint32_t cm_adopt(void *object)
{
	uint32_t id = call_new_object();

	verbs_shadow_create((uintptr_t)object, object, id);
	return id;
}

uint64_t cm_attach_address(struct cm_record *record, const struct sockaddr *address)
{
	sa_family_t family = address ? address->sa_family : AF_UNSPEC;
	struct sockaddr_in v4 = {0};

	if (family != AF_INET)
		return record_attach(&record->head, address,
				     family == AF_INET6 ? sizeof(struct sockaddr_in6)
				     : family == AF_IB	? sizeof(struct sockaddr_ib)
							: 0);
	/* Programs leave the padding as they found it. */
	memcpy(&v4, address, offsetof(struct sockaddr_in, sin_zero));
	return record_attach(&record->head, &v4, sizeof(v4));
}

void cm_describe_ends(struct cm_record *record, const struct rdma_cm_id *id)
{
	record->src = cm_attach_address(record, &id->route.addr.src_addr);
	record->dst = cm_attach_address(record, &id->route.addr.dst_addr);
}

/* Private data is the program's own, and often holds keys; only its length is kept. */
void cm_describe_param(struct cm_record *record, const struct rdma_conn_param *param)
{
	record->responder_resources = param->responder_resources;
	record->initiator_depth = param->initiator_depth;
	record->retry_count = param->retry_count;
	record->rnr_retry_count = param->rnr_retry_count;
	record->private_data_len = param->private_data_len;
}
