/* What libfabric's records say of connections. */
#include "check/ofi/ofi.h"
#include "check/sockets.h"
#include "format/ofi.h"

static enum trouble trouble_of(int error)
{
	if (error == ECONNREFUSED)
		return TROUBLE_REFUSED;
	if (error == ETIMEDOUT || error == EHOSTUNREACH || error == ENETUNREACH ||
	    error == EHOSTDOWN)
		return TROUBLE_NO_ANSWER;
	return error == EADDRINUSE ? TROUBLE_ADDRESS_IN_USE : TROUBLE_OTHER;
}

static struct socket_name name_of(const struct reading *reading, uint64_t id, uint64_t format,
				  struct bytes bytes)
{
	const struct object *object = map_get(&reading->process->objects, id);

	return object ? socket_named(reading, ofi_parse_name(object, format, bytes), bytes)
		      : (struct socket_name){.text = NULL};
}

static const struct connection *known_as(const struct reading *reading, uint64_t id)
{
	const struct object *object = map_get(&reading->process->objects, id);

	return object ? object->connection : NULL;
}

static void translate_event(const struct reading *reading, const struct event_record *record)
{
	const struct connection *known = known_as(reading, record->other);
	struct connection_event event = {.id = record->other, .events = record->object};

	if (!known || record->flags & OFI_PEEK)
		return;
	if (record->head.call == CALL_EQ_ERROR) {
		event.what =
			is_done(&known->established) ? CONNECTION_IS_SHUT_DOWN : CONNECTION_FAILS;
		event.trouble = trouble_of(record_error(record->err));
	} else if (record->event == OFI_CONNREQ) {
		event = (struct connection_event){CONNECTION_IS_REQUESTED, .handle = record->handle,
						  .listener = record->other,
						  .events = record->object};
	} else if (record->event == OFI_CONNECTED) {
		event.what = CONNECTION_IS_ESTABLISHED;
	} else if (record->event == OFI_SHUTDOWN) {
		event.what = CONNECTION_IS_SHUT_DOWN;
	}
	follow_connection(reading, &event);
}

/* Some providers bind a passive endpoint when it is opened. */
static void translate_open(const struct reading *reading, const struct open_record *record)
{
	const struct info_record *info = reading->thread->details.info;
	int64_t result = record->head.result;

	if (info && record->head.call == CALL_PASSIVE_EP && (!result || result == -EADDRINUSE))
		follow_connection(reading,
				  &(struct connection_event){
					  result ? CONNECTION_FAILS : CONNECTION_BINDS,
					  result ? 0 : record->object,
					  .own = name_of(reading, record->parent, info->addr_format,
							 record_bytes(info, info->src_addr)),
					  .trouble = TROUBLE_ADDRESS_IN_USE});
	else if (info && info->handle && !result &&
		 object_find(reading->process, record->object, KIND_ENDPOINT))
		follow_connection(reading,
				  &(struct connection_event){CONNECTION_CHANGES, record->object,
							     .handle = info->handle});
}

static void translate_call(const struct reading *reading, const struct address_record *record)
{
	enum call call = record->head.call;
	struct connection_event event = {call == CALL_LISTEN	? CONNECTION_LISTENS
					 : call == CALL_CONNECT ? CONNECTION_DIALS
					 : call == CALL_ACCEPT	? CONNECTION_ACCEPTS
								: CONNECTION_SHUTS_DOWN,
					 record->object, .endpoint = record->object};
	bool failed = record->head.result < 0 && !record_unfinished(&record->head);

	if (call == CALL_REJECT)
		event = (struct connection_event){CONNECTION_REJECTS, .handle = record->handle};
	if (call == CALL_CONNECT)
		event.far = name_of(reading, record->object, record->addr_format,
				    record_bytes(record, record->name));
	if (!failed || call == CALL_CONNECT || call == CALL_ACCEPT)
		follow_connection(reading, &event);
	if (failed && call != CALL_SHUTDOWN && call != CALL_REJECT)
		follow_connection(reading, &(struct connection_event){
						   CONNECTION_FAILS, record->object,
						   .trouble = trouble_of(record_error(
							   (uint64_t)record->head.result))});
}

static void translate_name(const struct reading *reading, const struct address_record *record)
{
	const struct connection *known = known_as(reading, record->object);

	if (known && is_done(&known->bound) && record->head.result >= 0)
		follow_connection(
			reading,
			&(struct connection_event){
				CONNECTION_CHANGES, record->object,
				.own = name_of(reading, record->object, record->addr_format,
					       record_bytes(record, record->name))});
}

void ofi_translate_connection(const struct reading *reading)
{
	const struct record *record = reading->record;
	enum action action = call_table[record->call].action;

	if (action == ACTION_EVENT)
		translate_event(reading, as_event(record));
	else if (action == ACTION_OPEN)
		translate_open(reading, as_open(record));
	else if (action == ACTION_CONNECTION)
		translate_call(reading, as_address(record));
	else if (action == ACTION_OWN_NAME)
		translate_name(reading, as_address(record));
}
