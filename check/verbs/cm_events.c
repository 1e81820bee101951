/* What librdmacm's records mean. An id without a channel is its own queue of events. */
#include "check/sockets.h"
#include "check/verbs/cm.h"
#include "check/verbs/verbs.h"
#include "format/names.h"

static struct cm_id *id_numbered(const struct reading *reading, uint64_t number)
{
	const struct object *object = map_get(&reading->process->objects, number);

	return cm_id_of(object) ? object->details : NULL;
}

static void open_id(const struct reading *reading, uint64_t number, uint64_t port_space,
		    bool synchronous)
{
	struct object *object = follow_open(
		reading, &(struct opening){number, .kind = synchronous ? KIND_EVENTS : KIND_OTHER});

	if (object)
		object->details = duplicate(&(struct cm_id){port_space, .synchronous = synchronous},
					    sizeof(struct cm_id));
}

static struct socket_name name_of(const struct reading *reading, const struct cm_record *record,
				  uint64_t field, const struct cm_id *id)
{
	struct bytes bytes = record_bytes(record, field);
	uint64_t space = id ? id->port_space : record->port_space;
	struct name name = {.key = hash_pair(space, hash_bytes(bytes.data, bytes.size))};

	socket_parse(reading->process, space, bytes, &name);
	return socket_named(reading, name, bytes);
}

static struct connection_event event_about(const struct reading *reading,
					   const struct cm_record *record, uint64_t number)
{
	const struct cm_id *id = id_numbered(reading, number);

	return (struct connection_event){.id = id ? number : 0,
					 .events = id && id->synchronous ? number : record->channel,
					 .endpoint = record->qp,
					 .own = name_of(reading, record, record->src, id),
					 .far = name_of(reading, record, record->dst, id)};
}

static enum trouble trouble_of(const struct cm_record *record)
{
	int64_t status = (int64_t)record->status;

	if (record->head.call != CALL_CM_EVENT)
		return record->head.result == -EADDRINUSE ? TROUBLE_ADDRESS_IN_USE : TROUBLE_OTHER;
	/* A datagram service that is not there says so in its reply. */
	if (record->event == CM_EVENT_UNREACHABLE)
		return status > 0 ? TROUBLE_REFUSED : TROUBLE_NO_ANSWER;
	if (record->event != CM_EVENT_REJECTED)
		return TROUBLE_OTHER;
	if (status == REJECT_BY_CONSUMER || status == REJECT_ECE)
		return TROUBLE_REJECTED;
	return status == REJECT_NO_SERVICE ? TROUBLE_NO_LISTENER
	       : status < 0		   ? TROUBLE_REFUSED
					   : TROUBLE_OTHER;
}

static void translate_event(const struct reading *reading, const struct cm_record *record)
{
	static const int meanings[] = {[CM_EVENT_ADDR_ERROR] = CONNECTION_FAILS,
				       [CM_EVENT_ROUTE_ERROR] = CONNECTION_FAILS,
				       [CM_EVENT_CONNECT_REQUEST] = CONNECTION_IS_REQUESTED,
				       [CM_EVENT_CONNECT_RESPONSE] = CONNECTION_IS_ESTABLISHED,
				       [CM_EVENT_CONNECT_ERROR] = CONNECTION_FAILS,
				       [CM_EVENT_UNREACHABLE] = CONNECTION_FAILS,
				       [CM_EVENT_REJECTED] = CONNECTION_FAILS,
				       [CM_EVENT_ESTABLISHED] = CONNECTION_IS_ESTABLISHED,
				       [CM_EVENT_DISCONNECTED] = CONNECTION_IS_SHUT_DOWN,
				       [CM_EVENT_DEVICE_REMOVAL] = CONNECTION_FAILS};
	bool is_request = record->event == CM_EVENT_CONNECT_REQUEST;

	if (is_request)
		open_id(reading, record->id, record->port_space, !record->object);

	struct cm_id *id = id_numbered(reading, record->id);
	struct connection_event event = event_about(reading, record, record->id);
	struct phrase name = name_value(ROLE_CM_EVENT, record->event);

	follow_progress(reading, record->object ? record->object
				 : is_request	? record->listener
						: record->id);
	if (!id)
		return;
	if (is_request)
		id->request = *record;
	id->has_route |= record->event == CM_EVENT_ROUTE_RESOLVED;
	event.what = record->event < countof(meanings) ? meanings[record->event] : 0;
	event.listener = record->listener;
	event.trouble = trouble_of(record);
	/* A synchronous call acknowledges its own. */
	if (record->object) {
		event.events = record->object;
		event.to_acknowledge =
			reading_intern(reading, (struct bytes){(const unsigned char *)name.text,
							       strlen(name.text)});
	}
	follow_connection(reading, &event);
}

static int meaning_of(const struct cm_record *record)
{
	switch (record->head.call) {
	case CALL_CM_CREATE_EP:
		return record->passive ? CONNECTION_BINDS : CONNECTION_PREPARES;
	case CALL_CM_BIND_ADDR:
		return CONNECTION_BINDS;
	case CALL_CM_RESOLVE_ADDR:
	case CALL_CM_RESOLVE_ROUTE:
		return CONNECTION_PREPARES;
	case CALL_CM_LISTEN:
		return CONNECTION_LISTENS;
	case CALL_CM_CONNECT:
		return CONNECTION_DIALS;
	case CALL_CM_ACCEPT:
		return CONNECTION_ACCEPTS;
	case CALL_CM_REJECT:
	case CALL_CM_REJECT_ECE:
		return CONNECTION_REJECTS;
	case CALL_CM_DISCONNECT:
		return CONNECTION_SHUTS_DOWN;
	case CALL_CM_DESTROY_ID:
	case CALL_CM_DESTROY_EP:
	case CALL_CM_MIGRATE_ID:
		return CONNECTION_CLOSES;
	case CALL_CM_ACK_EVENT:
		return CONNECTION_ACKNOWLEDGES;
	default:
		return CONNECTION_CHANGES;
	}
}

static bool has_returned(const struct cm_record *record)
{
	return !record_unfinished(&record->head) && record->stage != CM_BEGUN;
}

static void follow_objects(const struct reading *reading, const struct cm_record *record)
{
	enum call call = record->head.call;
	struct cm_id *id = id_numbered(reading, record->object);

	if (call == CALL_CM_CREATE_CHANNEL)
		follow_open(reading, &(struct opening){record->object, .kind = KIND_EVENTS});
	else if (call_table[call].action == ACTION_OPEN)
		open_id(reading, record->object, record->port_space, !record->channel);
	else if (call_table[call].action == ACTION_CLOSE)
		follow_close(reading, record->object);
	else if (call == CALL_CM_MIGRATE_ID && id)
		id->synchronous = !record->channel;
}

/* A step is taken when its call begins, since the other side may see it before that returns. */
static void translate_call(const struct reading *reading, const struct cm_record *record)
{
	bool failed = has_returned(record) && record->head.result < 0;

	if (has_returned(record) && !failed)
		follow_objects(reading, record);

	struct cm_id *id = id_numbered(reading, record->object);
	struct connection_event event = event_about(reading, record, record->object);
	int what = meaning_of(record);
	bool starts = what == CONNECTION_PREPARES || what == CONNECTION_DIALS ||
		      what == CONNECTION_ACCEPTS;
	const struct object *object = map_get(&reading->process->objects, event.id);
	bool is_repeated = record->stage == CM_RESUMED && object && object->connection &&
			   object->connection->started.call == record->head.call;

	if (id && starts)
		id->started = *record;
	if (id && record->head.call == CALL_CM_CREATE_EP)
		id->has_route = true;
	event.what = is_repeated || (failed && !starts) ? CONNECTION_CHANGES : what;
	follow_connection(reading, &event);
	/* A datagram service is only looked up, so nothing follows the answer. */
	event.what = CONNECTION_IS_ESTABLISHED;
	if (id && what == CONNECTION_ACCEPTS && id->port_space != CM_PS_TCP && !record->head.result)
		follow_connection(reading, &event);
	/* Ending a connection that the other side has ended is an error that means nothing. */
	event.what = CONNECTION_FAILS;
	event.trouble = trouble_of(record);
	if (failed && what != CONNECTION_SHUTS_DOWN && what != CONNECTION_REJECTS)
		follow_connection(reading, &event);
}

void verbs_translate_cm(const struct reading *reading, const struct cm_record *record)
{
	enum action action = call_table[record->head.call].action;

	if (action == ACTION_EVENT)
		translate_event(reading, record);
	else if (action == ACTION_POLL)
		follow_poll(reading, &(struct poll){.queue = record->object});
	else
		translate_call(reading, record);
}
