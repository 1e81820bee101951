/* Waiting on a connection that the other side has ended. */
#include "check/rules/requests.h"
#include "check/rules/waits/search.h"

/* When the other side ended the connection, by a call or by leaving; or NEVER. */
static int64_t ended_by_peer(const struct connection *connection)
{
	const struct connection *peer = connection_peer(connection);

	if (!peer || !is_done(&connection->established) || !is_whole(peer->process))
		return NEVER;
	if (is_done(&peer->shut_down))
		return peer->shut_down.time;
	return peer->process->tape->running && connection_end(peer) == peer->process->end
		       ? NEVER
		       : connection_end(peer);
}

static struct phrase say_end(struct inquiry *inquiry, const struct connection *peer)
{
	if (is_done(&peer->shut_down))
		return say_step(inquiry, &peer->shut_down, call_table[peer->shut_down.call].name);
	return phrase("%s %s at %s, without %s", say_process(inquiry, peer->process).text,
		      connection_end(peer) < peer->process->end ? "closed its end"
								: say_ending(peer->process).text,
		      say_moment(connection_end(peer)).text,
		      connection_wording(&peer->started)->disconnect);
}

static void explain_untold(struct search *search, const struct connection *connection,
			   int64_t ended)
{
	const struct connection_wording *wording = connection_wording(&connection->established);
	const struct connection *peer = connection_peer(connection);
	const struct object *endpoint = connection->endpoint;
	struct phrase name = say_process(search->inquiry, search->process);
	struct wait *wait = &search->wait;

	wait->reason =
		phrase("the connection had ended, and no %s told %s", wording->shutdown, name.text);
	if (endpoint && lacked_progress(endpoint, ended)) {
		phrase_add(
			&wait->reason,
			", which polled no CQ of the endpoint; its provider needs manual progress");
		wait->blame = BLAME_APPLICATION;
		wait->advice = phrase("Let %s read the endpoint's CQ too while it awaits %s, if "
				      "only with a count of 0.",
				      name.text, wording->shutdown);
	} else if (endpoint && !work_queue_of(endpoint) &&
		   endpoint_polled(endpoint, NULL, (struct period){ended, NEVER}) < WAITING / 2) {
		wait->advice = phrase(
			"Let %s read the endpoint's CQ too while it awaits %s: some providers see "
			"the end of a connection only there.",
			name.text, wording->shutdown);
	} else if (!is_done(&peer->shut_down)) {
		wait->advice = phrase(
			"Have %s call %s before it closes or exits. Only that promises an event.",
			say_process(search->inquiry, peer->process).text, wording->disconnect);
	} else if (peer->process->host == search->process->host) {
		wait->blame = BLAME_PROVIDER;
	}
}

bool find_untold_shutdown(struct search *search)
{
	const struct process *process = search->process;

	connections_of(connection, process) {
		int64_t ended = ended_by_peer(connection);

		if (ended == NEVER || is_done(&connection->told) || !connection->events ||
		    is_done_by(&connection->shut_down, ended + WAITING) ||
		    connection_end(connection) < ended + WAITING)
			continue;

		int64_t waited = waited_for_event(search, connection, ended);
		const struct queue *queue = connection->events->queue;

		if (waited < WAITING || !queue->last_poll.process)
			continue;
		search->wait = (struct wait){
			polling_since(queue, MAX(ended, polled_last(&queue->polls) - waited)), "",
			phrase("%s", connection_wording(&connection->established)->shutdown),
			.detail = say_end(search->inquiry, connection_peer(connection)),
			.cause = CAUSE_SHUTDOWN_UNTOLD, .queue = queue, .waited = waited,
			.count = 1,
			/* A server goes on to its next client, and a thread of its own always
			   waits. */
			.idle = has_several_threads(process) ||
				(still_listens(process) && !gave_up(process))};
		explain_untold(search, connection, ended);
		return true;
	}
	return false;
}

static bool is_live(const struct connection *connection)
{
	return is_done(&connection->established) && !is_done(&connection->told) &&
	       !is_done(&connection->shut_down) && ended_by_peer(connection) == NEVER &&
	       connection_end(connection) == connection->process->end;
}

/* NULL if the message could as well come through another. */
static const struct connection *connection_awaited(const struct search *search)
{
	const struct wait *wait = &search->wait;
	const struct operation *awaited = search->process->abandoned;

	list_each(operation, &search->process->open, const struct operation, open)
		if (operation->origin.time == wait->origin.time)
			awaited = operation;
	if (!awaited || awaited->origin.time != wait->origin.time)
		return NULL;

	const struct connection *found = NULL;

	connections_of(connection, search->process) {
		if (connection->endpoint == awaited->endpoint)
			found = connection;
		else if (is_live(connection))
			return NULL;
	}
	return found;
}

void explain_by_shutdown(struct search *search)
{
	struct wait *wait = &search->wait;
	const struct connection *connection =
		wait->cause == CAUSE_NO_MESSAGE && wait->origin.process ? connection_awaited(search)
									: NULL;
	int64_t ended = connection ? ended_by_peer(connection) : NEVER;

	if (ended == NEVER || waited_to_the_end(search->process, wait->queue, ended) < WAITING)
		return;

	const struct connection_wording *wording = connection_wording(&connection->established);
	const struct connection *peer = connection_peer(connection);
	struct phrase name = say_process(search->inquiry, search->process);
	bool is_told = is_done(&connection->told);

	if (!is_told && events_polled(connection, (struct period){ended, NEVER}) >= WAITING / 2) {
		wait->cause = CAUSE_SHUTDOWN_UNTOLD;
		explain_untold(search, connection, ended);
	} else {
		wait->cause = CAUSE_SHUTDOWN_UNNOTICED;
		wait->reason = is_told ? phrase("%s read the end of the connection at %s, and went "
						"on waiting",
						name.text, say_moment(connection->told.time).text)
				       : phrase("the connection had ended, and %s did not read its "
						"%s, where %s tells of that",
						name.text, wording->queue, wording->shutdown);
		wait->advice = phrase(
			"Have %s watch its %s while it waits for completions, and stop at %s; "
			"or have %s keep the connection until it has sent all.",
			name.text, wording->queue, wording->shutdown,
			say_process(search->inquiry, peer->process).text);
		wait->blame = BLAME_APPLICATION;
	}
	wait->detail = say_end(search->inquiry, peer);
	/* Where the other side failed or was ended, that is the place to start. */
	if (peer->process->failed && peer->process->end < ended + WAITING) {
		wait->blame = BLAME_UNKNOWN;
		return;
	}
	wait->on = NULL;
	wait->for_anyone = still_listens(search->process);
}
