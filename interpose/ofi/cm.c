/* Names and connections. */
#include "interpose/ofi/call.h"
#include "interpose/ofi/names.h"
#include "runtime/system.h"

#include <sys/param.h>

static void note_name_size(const struct shadow *endpoint, size_t size)
{
	if (endpoint->inherited.domain)
		endpoint->inherited.domain->name_size = size;
}

static void record_name(struct thread *thread, enum call id, const struct shadow *endpoint,
			struct bytes name)
{
	struct address_record *record = thread_start_record(thread, id, ENDPOINT_NAME_SIZE);

	record->object = endpoint->id;
	record->addr_format = endpoint->inherited.addr_format;
	record_extend(&record->head, MIN(name.size, ENDPOINT_NAME_SIZE));
	address_set_name(record, endpoint, name);
	thread_commit(thread, &record->head);
}

void record_names(struct thread *thread, struct shadow *endpoint, bool with_peer)
{
	PRESERVE_CALLER_STATE;
	size_t fclass = endpoint->fid->fclass;
	const struct fi_ops_cm *cm = endpoint->real.cm;
	unsigned char *name = thread->piece;
	size_t size = NAME_ROOM;

	if ((fclass != FI_CLASS_EP && fclass != FI_CLASS_SEP && fclass != FI_CLASS_PEP) || !cm)
		return;
	memset(name, 0, NAME_ROOM);
	if (cm->getname && !cm->getname(endpoint->fid, name, &size)) {
		note_name_size(endpoint, size);
		record_name(thread, CALL_NAME, endpoint,
			    name_given(endpoint, name, NAME_ROOM, size));
	}
	size = NAME_ROOM;
	if (with_peer && cm->getpeer && !cm->getpeer((struct fid_ep *)endpoint->fid, name, &size))
		record_name(thread, CALL_PEER, endpoint,
			    name_given(endpoint, name, NAME_ROOM, size));
}

static int end_with_name(struct call_in_progress *call, int result, const struct shadow *endpoint,
			 const void *name, size_t room, const size_t *size)
{
	if (!result && size)
		address_set_name((struct address_record *)call->record, endpoint,
				 name_given(endpoint, name, room, *size));
	return call_end(call, result);
}

static int wrap_setname(fid_t fid, void *name, size_t size)
{
	struct call_in_progress call;

	address_set_name(call_address(&call, CALLER, CALL_SETNAME, shadow_of(fid)), shadow_of(fid),
			 (struct bytes){name, size});
	return call_end(&call, shadow_of(fid)->real.cm->setname(fid, name, size));
}

static int wrap_getname(fid_t fid, void *name, size_t *size)
{
	struct shadow *shadow = shadow_of(fid);
	size_t room = size ? *size : 0;
	struct call_in_progress call;

	call_address(&call, CALLER, CALL_GETNAME, shadow);

	int result = shadow->real.cm->getname(fid, name, size);

	if (!result && size)
		note_name_size(shadow, *size);
	return end_with_name(&call, result, shadow, name, room, size);
}

static int wrap_getpeer(struct fid_ep *ep, void *name, size_t *size)
{
	size_t room = size ? *size : 0;
	struct call_in_progress call;

	call_address(&call, CALLER, CALL_GETPEER, shadow_of(ep));
	return end_with_name(&call, shadow_of(ep)->real.cm->getpeer(ep, name, size), shadow_of(ep),
			     name, room, size);
}

static int wrap_connect(struct fid_ep *ep, const void *name, const void *param, size_t paramlen)
{
	struct shadow *shadow = shadow_of(ep);
	struct call_in_progress call;
	struct address_record *record = call_address(&call, CALLER, CALL_CONNECT, shadow);

	address_set_name(record, shadow, (struct bytes){name, name_size(shadow, name)});
	record->paramlen = paramlen;

	int result = shadow->real.cm->connect(ep, name, param, paramlen);

	shadow_patch(shadow);
	return call_end(&call, result);
}

static int wrap_listen(struct fid_pep *pep)
{
	struct shadow *shadow = shadow_of(pep);
	struct call_in_progress call;

	call_address(&call, CALLER, CALL_LISTEN, shadow);

	int result = (int)call_returned(&call, shadow->real.cm->listen(pep));

	if (call.thread && !result)
		record_names(call.thread, shadow, false);
	call_leave(&call);
	return result;
}

static int wrap_accept(struct fid_ep *ep, const void *param, size_t paramlen)
{
	struct shadow *shadow = shadow_of(ep);
	struct call_in_progress call;

	call_address(&call, CALLER, CALL_ACCEPT, shadow)->paramlen = paramlen;

	int result = (int)call_returned(&call, shadow->real.cm->accept(ep, param, paramlen));

	shadow_patch(shadow);
	if (call.thread && !result)
		record_names(call.thread, shadow, true);
	call_leave(&call);
	return result;
}

static int wrap_reject(struct fid_pep *pep, fid_t handle, const void *param, size_t paramlen)
{
	struct call_in_progress call;
	struct address_record *record = call_address(&call, CALLER, CALL_REJECT, shadow_of(pep));

	record->handle = (uintptr_t)handle;
	record->paramlen = paramlen;
	return call_end(&call, shadow_of(pep)->real.cm->reject(pep, handle, param, paramlen));
}

static int wrap_shutdown(struct fid_ep *ep, uint64_t flags)
{
	struct call_in_progress call;

	call_address(&call, CALLER, CALL_SHUTDOWN, shadow_of(ep))->flags = flags;
	return call_end(&call, shadow_of(ep)->real.cm->shutdown(ep, flags));
}

static int wrap_join(struct fid_ep *ep, const void *addr, uint64_t flags, struct fid_mc **group,
		     void *context)
{
	struct call_in_progress call;
	struct control_record *record = call_control(&call, CALLER, CALL_JOIN, shadow_of(ep), 0);

	record->flags = flags;
	record->context = (uintptr_t)context;
	return call_end(&call, shadow_of(ep)->real.cm->join(ep, addr, flags, group, context));
}

const struct fi_ops_cm cm_wrappers = {
	.size = sizeof(struct fi_ops_cm),
	.setname = wrap_setname,
	.getname = wrap_getname,
	.getpeer = wrap_getpeer,
	.connect = wrap_connect,
	.listen = wrap_listen,
	.accept = wrap_accept,
	.reject = wrap_reject,
	.shutdown = wrap_shutdown,
	.join = wrap_join,
};
