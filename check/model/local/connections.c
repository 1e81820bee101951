/* Follows the making and ending of connections. */
#include "check/model/connections.h"
#include "check/model/local/local.h"

static uint64_t key_of_handle(const struct reading *reading, uint64_t handle)
{
	return hash_pair(hash_pair(reading->process->index, handle), 0);
}

static uint64_t key_of_ends(const struct socket_name *caller, const struct socket_name *called)
{
	return hash_pair(caller->name.key, called->name.key);
}

/* An event has the site of the call that read it. */
static struct origin origin_of(const struct reading *reading)
{
	struct origin origin = reading_origin(reading);

	if (!origin.site && call_has(origin.call, TRAIT_NOT_A_CALL))
		origin.site = reading->thread->last_call.site;
	return origin;
}

static struct connection *create(const struct reading *reading)
{
	struct connection *connection = NEW(struct connection);

	connection->process = reading->process;
	vector_push(&reading->process->connections, connection);
	return connection;
}

static struct connection *connection_of(const struct reading *reading,
					const struct connection_event *event)
{
	struct map *known = &reading->model->engine->connections;
	struct object *object = map_get(&reading->process->objects, event->id);
	bool is_new = event->what == CONNECTION_IS_REQUESTED;
	struct connection *connection = object ? object->connection : NULL;

	if (!connection && event->handle && !is_new)
		connection = map_remove(known, key_of_handle(reading, event->handle));
	/* What was never made can only fail, and any other endpoint is none of these. */
	if (!connection && (object ? !event->handle : is_new || event->what == CONNECTION_FAILS))
		connection = create(reading);
	if (connection && event->handle && is_new)
		map_put(known, key_of_handle(reading, event->handle), connection);
	if (connection && object && !connection->object) {
		connection->object = object_hold(object);
		object->connection = connection;
	}
	return connection;
}

static void note_parts(const struct reading *reading, struct connection *connection,
		       const struct connection_event *event)
{
	struct object *events = object_find(reading->process, event->events, KIND_EVENTS);
	struct object *endpoint = object_find(reading->process, event->endpoint, KIND_ENDPOINT);

	if (endpoint) {
		connection->endpoint = endpoint;
		connection->events = endpoint->endpoint->events ? endpoint->endpoint->events
								: connection->events;
	}
	connection->events = events ? events : connection->events;
	connection->own = event->own.text ? event->own : connection->own;
	connection->far = event->far.text ? event->far : connection->far;
}

/* Clocks may put either end first. A later connection may have the same two addresses. */
static void meet(const struct reading *reading, struct connection *connection, uint64_t ends)
{
	struct map *known = &reading->model->engine->connections;
	struct connection *other = map_remove(known, ends);

	if (!connection->own.text || !connection->far.text)
		return;
	if (!other || !other->listener == !connection->listener || is_done(&other->failed)) {
		map_put(known, ends, connection);
		return;
	}
	connection->peer = other;
	other->peer = connection;
}

static void note_request(const struct reading *reading, struct connection *request,
			 const struct connection_event *event)
{
	const struct object *object = map_get(&reading->process->objects, event->listener);
	struct connection *listener = object ? object->connection : NULL;

	if (!listener || request->listener)
		return;
	request->listener = listener;
	vector_push(&listener->requests, request);
	meet(reading, request, key_of_ends(&request->far, &request->own));
}

static struct origin *step_of(struct connection *connection, const struct connection_event *event)
{
	struct origin *steps[] = {
		[CONNECTION_BINDS] = &connection->bound,
		[CONNECTION_LISTENS] = &connection->listened,
		[CONNECTION_DIALS] = &connection->dialled,
		[CONNECTION_IS_REQUESTED] = &connection->requested,
		[CONNECTION_ACCEPTS] = &connection->accepted,
		[CONNECTION_REJECTS] = &connection->rejected,
		[CONNECTION_IS_ESTABLISHED] = &connection->established,
		[CONNECTION_SHUTS_DOWN] = &connection->shut_down,
		[CONNECTION_IS_SHUT_DOWN] = &connection->told,
		[CONNECTION_CLOSES] = &connection->closing,
		[CONNECTION_FAILS] = &connection->failed,
	};

	return steps[event->what];
}

static void note_failure(const struct reading *reading, struct connection *connection,
			 const struct connection_event *event)
{
	free(connection->failure);
	connection->failure = duplicate(reading->record, reading->record->size);
	connection->trouble = event->trouble;
}

static void count_event(const struct reading *reading, struct connection *connection,
			const struct connection_event *event)
{
	connection->events_acknowledged += event->what == CONNECTION_ACKNOWLEDGES;
	if (!event->to_acknowledge)
		return;
	connection->events_taken++;
	connection->last_event = reading_origin(reading);
	connection->last_event_name = event->to_acknowledge;
}

void follow_connection(const struct reading *reading, const struct connection_event *event)
{
	struct connection *connection = connection_of(reading, event);

	if (!connection)
		return;

	struct origin *step = step_of(connection, event);
	bool is_first = step && !is_done(step);

	note_parts(reading, connection, event);
	if (event->what == CONNECTION_PREPARES || event->what == CONNECTION_DIALS ||
	    event->what == CONNECTION_ACCEPTS) {
		connection->started = reading_origin(reading);
		connection->failed = (struct origin){0};
	}
	if (step)
		*step = origin_of(reading);
	reading->process->addressed |=
		event->what == CONNECTION_LISTENS || event->what == CONNECTION_DIALS;
	if (event->what == CONNECTION_LISTENS && is_first)
		vector_push(&reading->model->listeners, connection);
	else if (event->what == CONNECTION_DIALS && is_first)
		meet(reading, connection, key_of_ends(&connection->own, &connection->far));
	else if (event->what == CONNECTION_IS_REQUESTED)
		note_request(reading, connection, event);
	else if (event->what == CONNECTION_FAILS)
		note_failure(reading, connection, event);
	/* A request counts against its listener. */
	count_event(reading,
		    event->what == CONNECTION_IS_REQUESTED && connection->listener
			    ? connection->listener
			    : connection,
		    event);
}

static void note_unread_error(struct connection *connection)
{
	const struct queue *queue = connection->events ? connection->events->queue : NULL;

	if (!queue || !is_pending(connection) || queue->error_waits_since == NEVER ||
	    queue->error_waits_since < connection->started.time ||
	    queue->error_waits_since > connection_end(connection))
		return;
	connection->failed = queue->last_poll;
	connection->failed.time = queue->error_waits_since;
	connection->trouble = TROUBLE_OTHER;
	free(connection->failure);
	connection->failure = NULL;
}

/* A caller and its listener are one run, even if no connection came of it. */
static void join_runs(struct model *model, const struct connection *connection)
{
	const struct connection *other = connection_peer(connection);

	if (!other && is_done(&connection->dialled))
		other = listener_for(
			model, connection,
			(struct period){connection->dialled.time, connection_end(connection)});
	if (other)
		model_join_runs(model, connection->process, other->process);
}

void connections_finish(struct model *model)
{
	for (size_t i = 0; i < model_size(model); i++) {
		vector_each(slot, &model->processes[i].connections) {
			note_unread_error(*slot);
			join_runs(model, *slot);
		}
	}
}

void connections_free(struct process *process)
{
	vector_each(slot, &process->connections) {
		if ((*slot)->object)
			object_release((*slot)->object);
		vector_free(&(*slot)->requests);
		free((*slot)->failure);
		free(*slot);
	}
	vector_free(&process->connections);
}
