/* Waiting for a connection to be made, or for any other event. */
#include "check/rules/requests.h"
#include "check/rules/waits/search.h"

/* Explaining a call takes a search of the whole run. */
enum { EXAMINED_CALLS = 16 };

int64_t waited_for_event(const struct search *search, const struct connection *connection,
			 int64_t since)
{
	const struct process *process = connection->process;
	const struct origin *call = blocked_call(search->model, process);

	if (!process->killed && !gave_up(process))
		return 0;
	/* Some calls wait for their own event. */
	if (call && call->call == connection->started.call &&
	    call->time >= connection->started.time && connection->events == connection->object)
		return process->end - MAX(since, call->time);
	return connection->events ? waited_to_the_end(process, connection->events->queue, since)
				  : 0;
}

struct origin polling_since(const struct queue *queue, int64_t since)
{
	struct origin poll = queue->last_poll;

	if (poll.time - since > WAITING / 2)
		poll.time = since;
	return poll;
}

/* A program may wait on the queue's descriptor, which leaves no trace. */
static int64_t waited_unseen(const struct connection *caller)
{
	const struct process *process = caller->process;

	if ((!process->killed && !gave_up(process)) ||
	    process->last_progress > caller->dialled.time ||
	    connection_end(caller) < process->end - WAITING)
		return 0;
	return connection_end(caller) - caller->dialled.time;
}

static struct wait wait_since(const struct connection *connection, const struct origin *step,
			      int64_t waited)
{
	struct phrase what = phrase("%s", call_table[step->call].name);

	if (is_done(&connection->dialled))
		phrase_add(&what, " to %s", say_name(&connection->far));
	return (struct wait){*step,
			     "an answer to ",
			     what,
			     .cause = CAUSE_NO_EVENT,
			     .queue = connection->events ? connection->events->queue : NULL,
			     .waited = waited,
			     .count = 1};
}

/* Some providers send a request, or its answer, only while the program reads its events. */
static bool blame_silence(const struct search *search, struct wait *wait,
			  const struct connection *silent)
{
	const struct connection_wording *wording = connection_wording(&silent->started);
	const struct object *endpoint = silent->endpoint;
	struct period since = {silent->started.time, NEVER};
	struct phrase name = say_process(search->inquiry, silent->process);

	if (!endpoint || work_queue_of(endpoint) || !is_pending(silent) ||
	    !is_whole(silent->process) || connection_end(silent) < since.start + WAITING ||
	    events_polled(silent, since) >= WAITING / 2)
		return false;
	wait->cause = CAUSE_NO_PROGRESS;
	wait->blame = endpoint->grant.manual_progress ? BLAME_APPLICATION : BLAME_UNKNOWN;
	wait->detail =
		say_step(search->inquiry, &silent->started, call_table[silent->started.call].name);
	wait->reason = phrase(
		"%s did not read its %s after that, and a provider may connect only meanwhile",
		name.text, wording->queue);
	wait->advice = phrase("Have %s call %s until it gets %s.", name.text, wording->read,
			      wording->established);
	return true;
}

static void explain_by_fate(const struct search *search, struct wait *wait,
			    const struct connection *caller, const struct fate *fate, int64_t until)
{
	struct diagnosis diagnosis = {.cause = CAUSE_NONE};

	if (fate->kind == FATE_ACCEPTED && blame_silence(search, wait, fate->request))
		return;
	fate_explain(search->inquiry, caller, fate, until, &diagnosis);
	wait->reason = diagnosis.reason;
	wait->advice = diagnosis.advice;
	wait->blame = diagnosis.blame;
	if (diagnosis.earlier.process)
		wait->detail =
			say_step(search->inquiry, &diagnosis.earlier, diagnosis.earlier_did.text);
	if (fate->kind == FATE_UNANSWERED) {
		wait->cause = CAUSE_REQUEST_UNANSWERED;
	} else if (fate->kind == FATE_UNREAD && wait->blame) {
		wait->cause = CAUSE_REQUEST_UNREAD;
	} else if (fate->kind == FATE_UNKNOWN || (fate->kind == FATE_NO_LISTENER && !fate->near)) {
		wait->cause = CAUSE_PEER_UNRECORDED;
		wait->advice = phrase("Record the side at %s too, into the same folder.",
				      say_name(&caller->far));
	} else if (fate->kind == FATE_REJECTED || fate->kind == FATE_ACCEPTED) {
		phrase_add(&wait->reason, ", and no event told the caller");
		wait->blame = BLAME_UNKNOWN;
	}
}

static bool find_call(const struct search *search, const struct connection *caller,
		      struct wait *wait)
{
	int64_t seen = waited_for_event(search, caller, caller->dialled.time);
	int64_t waited = seen >= WAITING ? seen : waited_unseen(caller);

	if (waited < WAITING || connection_end(caller) < caller->dialled.time + WAITING)
		return false;

	int64_t until = MIN(connection_end(caller), caller->dialled.time + waited);
	struct fate fate = fate_of(search->model, caller, until, false);
	struct wait found = wait_since(caller, &caller->dialled, waited);

	explain_by_fate(search, &found, caller, &fate, until);
	if (seen < WAITING && found.cause != CAUSE_REQUEST_UNANSWERED &&
	    (found.cause != CAUSE_REQUEST_UNREAD || !gave_up(caller->process)))
		return false;
	*wait = found;
	return true;
}

/* One that dialled this listener, and may be behind the request if that is not NULL. */
static const struct connection *pending_caller(const struct model *model,
					       const struct connection *listener,
					       const struct connection *request)
{
	connections_each(caller, model)
		if (is_done(&caller->dialled) && is_pending(caller) &&
		    caller->dialled.time < connection_end(listener) &&
		    name_reaches(&caller->far, &listener->own) &&
		    caller->process->run == listener->process->run &&
		    (!request || request_may_be_of(model, request, caller)))
			return caller;
	return NULL;
}

static bool caller_tells(const struct search *search, const struct connection *caller)
{
	return caller && find_call(search, caller, &(struct wait){.count = 0});
}

static bool find_acceptance(struct search *search, const struct connection *request)
{
	int64_t waited = waited_for_event(search, request, request->accepted.time);

	if (waited < WAITING || connection_end(request) < request->accepted.time + WAITING)
		return false;

	const struct connection *caller =
		request->listener ? pending_caller(search->model, request->listener, request)
				  : NULL;
	struct wait wait = wait_since(request, &request->accepted, waited);

	wait.explained = caller_tells(search, caller);
	/* A server outlives a client that left half way. */
	if ((!caller || !blame_silence(search, &wait, caller)) && !gave_up(search->process))
		return false;
	search->wait = wait;
	return true;
}

bool find_unconnected(struct search *search)
{
	uint64_t count = 0, examined = 0;

	/* The latest first, since a program leaves behind the tries that it has given up. */
	for (size_t i = search->process->connections.count; i--;) {
		const struct connection *connection = search->process->connections.items[i];
		struct wait wait;

		if (!is_done(&connection->dialled) || !is_pending(connection) ||
		    connection_end(connection) < connection->dialled.time + WAITING ||
		    examined++ >= EXAMINED_CALLS || !find_call(search, connection, &wait))
			continue;
		if (!count++ || (wait.blame && !search->wait.blame))
			search->wait = wait;
		search->wait.count = count;
	}
	connections_of(connection, search->process)
		if (!count && is_done(&connection->accepted) && is_pending(connection))
			count = find_acceptance(search, connection);
	return count;
}

bool find_unacknowledged_cm_event(struct search *search)
{
	const struct process *process = search->process;

	for (size_t i = 0; process->killed && i < process->tape->threads.count; i++) {
		const struct origin *call =
			&search->model->threads[process->first_thread + i].blocked;

		if (!call->process || process->end - call->time < WAITING)
			continue;
		connections_of(connection, process) {
			if (connection->closing.time != call->time ||
			    connection->events_taken <= connection->events_acknowledged)
				continue;

			const char *name = call_table[call->call].name,
				   *acknowledge = connection_wording(call)->acknowledge;

			search->wait = (struct wait){
				*call,
				"the return of ",
				phrase("%s", name),
				phrase("it took %s of that id, and gave %" PRIu64 " to %s",
				       phrase_count(connection->events_taken, "event", "events")
					       .text,
				       connection->events_acknowledged, acknowledge),
				say_step(search->inquiry, &connection->last_event,
					 phrase("the last was %s", connection->last_event_name)
						 .text),
				phrase("Give every event to %s before %s, which waits for that.",
				       acknowledge, name),
				.cause = CAUSE_CM_EVENTS_UNACKNOWLEDGED,
				.waited = process->end - call->time,
				.blame = BLAME_APPLICATION,
				.count = 1};
			return true;
		}
	}
	return false;
}

static const struct connection *unanswered_request(const struct connection *listener)
{
	vector_each(slot, &listener->requests) {
		const struct connection *request = *slot;

		if (!is_done(&request->accepted) && !is_done(&request->rejected) &&
		    !is_done(&request->failed) &&
		    connection_end(request) == request->process->end &&
		    request->requested.time >= request->process->edge)
			return request;
	}
	return NULL;
}

static void explain_listener(struct search *search, const struct connection *listener)
{
	const struct connection *request = unanswered_request(listener);
	const struct connection *caller = pending_caller(search->model, listener, request);
	struct wait *wait = &search->wait;

	wait->awaited = "a request to ";
	wait->what = phrase("connect at %s", say_name(&listener->own));
	if (caller_tells(search, caller)) {
		wait->explained = true;
	} else if (request) {
		struct diagnosis diagnosis = {.cause = CAUSE_NONE};

		fate_explain(search->inquiry, caller,
			     &(struct fate){FATE_UNANSWERED, listener, .request = request}, NEVER,
			     &diagnosis);
		wait->awaited = "another event at ";
		wait->what = phrase("%s", say_name(&listener->own));
		wait->cause = CAUSE_REQUEST_UNANSWERED;
		wait->blame = BLAME_APPLICATION;
		wait->idle = false;
		wait->detail =
			say_step(search->inquiry, &diagnosis.earlier, diagnosis.earlier_did.text);
		wait->reason = diagnosis.reason;
		wait->advice = diagnosis.advice;
	} else if (caller && blame_silence(search, wait, caller)) {
		wait->idle = false;
	} else {
		wait->advice = phrase("Check that a client was started, and connects to %s.",
				      say_name(&listener->own));
	}
}

/* A thread of its own reads events for the whole run, and so does a loop that polls all queues. */
static bool only_stands_by(const struct process *process)
{
	return has_several_threads(process) || queue_polled_to_the_end(process, &(int64_t){0});
}

static void blame_unanswered_disconnect(struct search *search, const struct connection *connection,
					const struct connection *peer)
{
	const struct connection_wording *wording = connection_wording(&connection->established);
	struct phrase name = say_process(search->inquiry, peer->process);
	struct wait *wait = &search->wait;

	wait->awaited = "";
	wait->what = phrase("%s", wording->shutdown);
	wait->cause = CAUSE_DISCONNECT_UNANSWERED;
	wait->blame = BLAME_APPLICATION;
	wait->idle = false;
	wait->detail = is_done(&peer->told)
			       ? say_step(search->inquiry, &peer->told,
					  phrase("it read %s", wording->shutdown).text)
			       : phrase("%s did not read its %s", name.text, wording->shutdown);
	wait->reason =
		phrase("%s had called %s at %s, and its event comes once %s does so too",
		       say_process(search->inquiry, search->process).text, wording->disconnect,
		       say_moment(connection->shut_down.time).text, name.text);
	wait->advice = phrase("Have %s call %s, or destroy the id, when it gets %s.", name.text,
			      wording->disconnect, wording->shutdown);
}

static void explain_established(struct search *search, const struct connection *connection)
{
	const struct connection_wording *wording = connection_wording(&connection->established);
	const struct connection *peer = connection_peer(connection);
	struct wait *wait = &search->wait;

	if (is_done(&connection->shut_down)) {
		wait->reason = phrase("it had ended the connection itself, at %s",
				      say_moment(connection->shut_down.time).text);
		if (wording->both_disconnect) {
			if (peer && is_whole(peer->process) && !is_done(&peer->shut_down) &&
			    connection_end(peer) >= connection->shut_down.time + WAITING)
				blame_unanswered_disconnect(search, connection, peer);
			return;
		}
		wait->advice = phrase(
			"Do not rely on %s after its own %s; that event is for the other side.",
			wording->shutdown, wording->disconnect);
		return;
	}
	if (!peer || peer->process == search->process)
		return;

	struct phrase name = say_process(search->inquiry, peer->process);
	struct phrase state =
		phrase("it was connected to %s, which had not ended the connection", name.text);

	/* The target of one-sided traffic waits like this while all is well. */
	wait->idle &= waited_for_event(search, peer, 0) < WAITING ||
		      only_stands_by(peer->process) || still_listens(search->process);
	if (peer->process->failed && !wait->idle) {
		wait->on = peer->process;
		wait->detail = state;
	} else {
		wait->reason = state;
	}
	wait->advice = phrase("If it awaits %s, have %s call %s.", wording->shutdown, name.text,
			      wording->disconnect);
}

static const struct object *events_polled_to_the_end(const struct process *process, int64_t *waited)
{
	map_each(slot, &process->objects) {
		const struct object *object = slot->value;

		*waited = object->kind == KIND_EVENTS ? waited_to_the_end(process, object->queue, 0)
						      : 0;
		if (*waited >= WAITING && object->queue->last_poll.process)
			return object;
	}
	return NULL;
}

bool find_event(struct search *search)
{
	const struct process *process = search->process;
	const struct connection *listener = NULL, *established = NULL;
	int64_t waited;
	const struct object *events = events_polled_to_the_end(process, &waited);

	if (!events || (!process->killed && !gave_up(process)))
		return false;

	const struct queue *queue = events->queue;
	int64_t since = polled_last(&queue->polls) - waited;
	bool was_connected = false;

	connections_of(connection, process) {
		was_connected |= is_done(&connection->established);
		if (connection->events != events || connection_end(connection) < since + WAITING)
			continue;
		if (is_done(&connection->listened))
			listener = connection;
		else if (is_done(&connection->established) && !is_done(&connection->told))
			established = connection;
	}
	if (only_stands_by(process) && (was_connected || !listener))
		return false;
	search->wait = (struct wait){
		polling_since(queue, MAX(process->last_progress, since)),
		"an event in ",
		phrase("%s", call_table[queue->last_poll.call].name),
		.cause = CAUSE_NO_EVENT,
		.queue = queue,
		.waited = waited,
		.count = 1,
		.explained = report_names(search->inquiry->report, KIND(SETUP_FAILURE),
					  subject_of_process(process)),
		.for_anyone = !established,
		.idle = !gave_up(process) && queue->error_waits_since == NEVER &&
			(listener || established || !was_connected)};
	if (listener && (!established || unanswered_request(listener)))
		explain_listener(search, listener);
	else if (established)
		explain_established(search, established);
	return true;
}
