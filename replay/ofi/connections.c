/* Connections, and the events that tell of them. */
#include "format/names.h"
#include "replay/ofi/backend.h"

#include <sys/param.h>

enum { MAX_PARAMETER = 256 };

/* A caller says who it is in its connection data, so that it gets the endpoint that it had. */
struct request {
	struct link link;
	struct fi_info *info;
	uint64_t caller;
};

static struct list requests;

static void read_error(struct object *eq)
{
	struct fi_eq_err_entry error = {0};

	if (fi_eq_readerr((struct fid_eq *)eq->fid, &error, 0) > 0)
		eq->event_errors.seen++;
}

void connections_poll(struct object *eq)
{
	union {
		struct fi_eq_cm_entry entry;
		char room[sizeof(struct fi_eq_cm_entry) + MAX_PARAMETER];
	} event = {0};
	uint32_t type;
	ssize_t size = fi_eq_read((struct fid_eq *)eq->fid, &type, &event, sizeof(event), 0);

	if (size == -FI_EAVAIL)
		read_error(eq);
	if (size <= 0 || type >= countof(eq->events))
		return;
	eq->events[type].seen++;
	if (type == FI_CONNREQ) {
		struct request *request = NEW(struct request);

		request->info = event.entry.info;
		memcpy(&request->caller, event.room + sizeof(event.entry), sizeof(request->caller));
		list_append(&requests, &request->link);
	}
}

void connections_await(struct worker_thread *thread, const struct event_record *record)
{
	struct object *eq = object_find(thread, record->object);
	bool needed =
		!record->err && (record->event == FI_CONNREQ || record->event == FI_CONNECTED);

	/* Other events are the program's own, or of calls that a replay makes synchronously. */
	if (eq->kind != OBJECT_EQ || record->flags & FI_PEEK || !record->other ||
	    (!needed && !record->err && record->event != FI_SHUTDOWN))
		return;

	struct entry_count *count = record->err ? &eq->event_errors : &eq->events[record->event];
	bool came = AWAIT(thread, needed ? REQUIRED : OPTIONAL, backend_poll(eq, CALL_EQ_READ, 0),
			  count->seen > count->awaited);

	if (needed && !came)
		worker_diverge("%s never came", name_value(ROLE_EVENT, record->event).text);
	/* One that comes late is no more than the program got. */
	count->awaited++;
}

static struct request *request_from(uint64_t caller)
{
	list_each(request, &requests, struct request, link)
		if (!caller || request->caller == caller)
			return request;
	return NULL;
}

struct fi_info *connections_take_request(struct worker_thread *thread, uint64_t caller)
{
	AWAIT(thread, caller ? REQUIRED : 0, backend_poll_all(), request_from(caller));

	struct request *request = request_from(caller) ? request_from(caller) : request_from(0);

	if (!request)
		return NULL;

	struct fi_info *info = request->info;

	list_unlink(&request->link);
	free(request);
	return info;
}

static int dial(struct worker_thread *thread, const struct object *endpoint, size_t size)
{
	uint64_t parameter[MAX_PARAMETER / sizeof(uint64_t)] = {
		caller_id(worker.script->process, endpoint->id)};
	uint32_t slot = thread->step->peer.name;

	if (slot == NO_SLOT)
		worker_diverge("fi_connect goes to a process that has no tape");
	return fi_connect((struct fid_ep *)endpoint->fid, peers_await_name(thread, slot)->name,
			  parameter, MAX(size, sizeof(*parameter)));
}

static int reject(struct worker_thread *thread, const struct object *listener,
		  const void *parameter, size_t size)
{
	struct fi_info *request = connections_take_request(thread, 0);
	int result = request ? fi_reject((struct fid_pep *)listener->fid, request->handle,
					 parameter, size)
			     : 0;

	fi_freeinfo(request);
	return result;
}

void connections_call(struct worker_thread *thread, const struct address_record *record)
{
	static const char zeros[MAX_PARAMETER];
	struct object *object = object_find(thread, record->object);
	size_t size = MIN(record->paramlen, MAX_PARAMETER);
	enum call call = record->head.call;

	if (object->kind !=
	    (call == CALL_LISTEN || call == CALL_REJECT ? OBJECT_PASSIVE : OBJECT_ENDPOINT))
		return;
	/* Connecting enables an endpoint too. */
	objects_mark_ready(object);
	if (call == CALL_LISTEN) {
		worker_require(&record->head, fi_listen((struct fid_pep *)object->fid));
		addresses_publish(object);
	} else if (call == CALL_CONNECT) {
		worker_require(&record->head, dial(thread, object, size));
	} else if (call == CALL_ACCEPT) {
		worker_require(&record->head,
			       fi_accept((struct fid_ep *)object->fid, size ? zeros : NULL, size));
	} else if (call == CALL_REJECT) {
		worker_require(&record->head, reject(thread, object, size ? zeros : NULL, size));
	} else if (call == CALL_SHUTDOWN) {
		peers_await_last_effect(thread);
		fi_shutdown((struct fid_ep *)object->fid, 0);
	} else {
		worker_refuse(&record->head);
	}
}
