/*
 * What became of each listener, each call to one, and each request that a listener read.
 *
 * A step's origin has no process until the step is taken. A request need not say whose it is, so
 * callers are matched with listeners by address, and with requests only where that is beyond doubt.
 */
#pragma once

#include "check/model/events.h"
#include "check/model/model.h"

/* Its text is NULL if it is not known. */
struct socket_name {
	struct name name;
	const char *text;
};

/* What an error says by itself. */
enum trouble {
	TROUBLE_OTHER,
	TROUBLE_REFUSED, /* one of the next two */
	TROUBLE_NO_LISTENER,
	TROUBLE_REJECTED,
	TROUBLE_NO_ANSWER,
	TROUBLE_ADDRESS_IN_USE,
};

struct connection {
	struct process *process;
	/* Any may be NULL: what the program knows it by, what tells of it, and what carries it. */
	struct object *object, *events, *endpoint;
	struct connection *listener, *peer;
	VECTOR(struct connection *) requests;
	struct socket_name own, far;

	struct origin bound, listened, dialled, requested, accepted, rejected, established;
	struct origin shut_down, told; /* it ended the connection; it heard of the end */
	/* The latest call that starts something, and the latest that waits for all to be over. */
	struct origin started, closing;

	struct origin failed;
	enum trouble trouble;
	struct record *failure; /* NULL if the program saw that there was an error, and no more */

	/* Where events must be acknowledged. */
	uint64_t events_taken, events_acknowledged;
	struct origin last_event;
	const char *last_event_name;
};

struct connection_event {
	enum {
		CONNECTION_CHANGES, /* in nothing but what the other fields give */
		CONNECTION_PREPARES,
		CONNECTION_BINDS,
		CONNECTION_LISTENS,
		CONNECTION_DIALS,
		CONNECTION_IS_REQUESTED,
		CONNECTION_ACCEPTS,
		CONNECTION_REJECTS,
		CONNECTION_IS_ESTABLISHED,
		CONNECTION_SHUTS_DOWN,
		CONNECTION_IS_SHUT_DOWN,
		CONNECTION_CLOSES,
		CONNECTION_ACKNOWLEDGES,
		CONNECTION_FAILS,
	} what;
	/* Zeros change nothing. A request that is no object of its own has a handle. */
	uint64_t id, handle, listener, events, endpoint;
	struct socket_name own, far;
	enum trouble trouble;
	const char *to_acknowledge; /* the name of the event, if it must be */
};

/* Not routine. */
void follow_connection(const struct reading *reading, const struct connection_event *event);
void connections_finish(struct model *model);
void connections_free(struct process *process);

static inline bool is_done(const struct origin *step)
{
	return step->process;
}

/* Of a listener, or of a connection that is still being made. The object may be NULL. */
static inline bool is_unconnected(const struct object *object)
{
	return object && object->connection && !is_done(&object->connection->established);
}

/* It was dialled or accepted, and nothing has come of that. */
static inline bool is_pending(const struct connection *connection)
{
	return (is_done(&connection->dialled) || is_done(&connection->accepted)) &&
	       !is_done(&connection->established) && !is_done(&connection->failed) &&
	       !is_done(&connection->told);
}

/* When its object was closed, or else its process ended. */
int64_t connection_end(const struct connection *connection);
/* The other end of an established one, or NULL. */
const struct connection *connection_peer(const struct connection *connection);
/* Whether a call to the address would reach one that is bound to `own`. */
bool name_reaches(const struct socket_name *called, const struct socket_name *own);
/* The one that listened at the caller's address meanwhile. NULL if none did, or several. */
const struct connection *listener_for(const struct model *model, const struct connection *caller,
				      struct period during);
/* False if the request is surely another caller's. */
bool request_may_be_of(const struct model *model, const struct connection *request,
		       const struct connection *caller);

/* `break` does not leave these. */
#define connections_each(name, model) \
	for (size_t process_ = 0; process_ < model_size(model); process_++) \
		connections_of(name, &(model)->processes[process_])
#define connections_of(name, process) \
	vector_each(slot_, &(process)->connections) \
		for (const struct connection *(name) = *slot_; name; (name) = NULL)
