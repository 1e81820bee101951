#include "check/rules/requests.h"

#include <sys/param.h>

/* A process that ended this long before a call is taken for one of an earlier run. */
#define OTHER_RUN (10 * SECOND)

bool is_done_by(const struct origin *step, int64_t time)
{
	return is_done(step) && step->time <= time;
}

const struct connection_wording *connection_wording(const struct origin *origin)
{
	return wording_of(origin->call)->connections;
}

int64_t events_polled(const struct connection *connection, struct period during)
{
	return connection->events ? polled_within(&connection->events->queue->polls, during) : 0;
}

bool still_listens(const struct process *process)
{
	connections_of(connection, process)
		if (is_done(&connection->listened) && connection_end(connection) == process->end)
			return true;
	return false;
}

struct phrase say_step(struct inquiry *inquiry, const struct origin *step, const char *what)
{
	const char *site = say_site(inquiry, step);

	return phrase("%s at %s: %s%s%s", say_process(inquiry, step->process).text,
		      say_moment(step->time).text, what, *site ? ", in " : "", site);
}

const char *say_name(const struct socket_name *name)
{
	return name->text ? name->text : "an unknown address";
}

static int fate_of_request(const struct connection *request, int64_t until, bool was_refused)
{
	if (is_done_by(&request->failed, until) && !is_done(&request->established) &&
	    request->trouble == TROUBLE_OTHER)
		return FATE_ACCEPT_FAILED;
	if (is_done_by(&request->rejected, until))
		return FATE_REJECTED;
	if (is_done_by(&request->accepted, until))
		return FATE_ACCEPTED;
	/* A flight recorder forgets an endpoint that was closed, and with it the answer. */
	if (request->requested.time < request->process->edge && !request->peer)
		return FATE_UNKNOWN;
	if (connection_end(request) <= until && !request->process->tape->running)
		return FATE_UNANSWERED;
	return was_refused || request->requested.time > until - WAITING / 2 ? FATE_UNREAD
									    : FATE_UNANSWERED;
}

/* The right address at the wrong time is nearer than another address at the right one. */
static int nearness(const struct connection *other, const struct connection *caller, int64_t until)
{
	bool listened = is_done(&other->listened);

	if (other->process->end < caller->dialled.time - OTHER_RUN)
		return 0;
	if (name_reaches(&caller->far, &other->own) &&
	    (listened || is_done(&other->failed) || is_done(&other->bound)))
		return listened ? 4 : 3;
	if (!listened || other->process == caller->process || other->listened.time > until ||
	    connection_end(other) < caller->dialled.time ||
	    wording_of(other->listened.call) != wording_of(caller->dialled.call))
		return 0;
	return other->own.name.port_key == caller->far.name.port_key ? 2 : 1;
}

static struct fate without_listener(const struct model *model, const struct connection *caller,
				    int64_t until)
{
	struct fate fate = {FATE_NO_LISTENER, .near = NULL};
	int best = 0;

	connections_each(other, model) {
		int near = other == caller ? 0 : nearness(other, caller, until);

		/* Several listened there, on other hosts perhaps. */
		if (near == 4 && other->listened.time <= caller->dialled.time &&
		    connection_end(other) >= until)
			return (struct fate){.kind = FATE_UNKNOWN};
		fate.near = near > best ? other : fate.near;
		best = near > best ? near : best;
	}
	return fate;
}

struct fate fate_of(const struct model *model, const struct connection *caller, int64_t until,
		    bool was_refused)
{
	const struct connection *listener =
		caller->peer
			? caller->peer->listener
			: listener_for(model, caller, (struct period){caller->dialled.time, until});
	struct fate fate = {FATE_UNREAD, listener, .request = NULL};

	if (!listener)
		return caller->far.text ? without_listener(model, caller, until)
					: (struct fate){.kind = FATE_UNKNOWN};
	if (!is_whole(listener->process) || listener->process->known_until < until - WAITING)
		return (struct fate){.kind = FATE_UNKNOWN};
	until += model->uncertainty;
	vector_each(slot, &listener->requests) {
		const struct connection *request = *slot;
		int kind = request->requested.time <= until &&
					   request_may_be_of(model, request, caller)
				   ? fate_of_request(request, until, was_refused)
				   : FATE_UNKNOWN;

		if (kind > (int)fate.kind)
			fate = (struct fate){kind, listener, .request = request};
	}
	/* It began while the call was on its way, or ended with the request unread. */
	if (fate.kind == FATE_UNREAD &&
	    (connection_end(listener) < until - model->uncertainty - (was_refused ? 0 : WAITING) ||
	     (was_refused && listener->listened.time > caller->dialled.time)))
		return (struct fate){FATE_NO_LISTENER, .near = listener};
	return fate;
}

static void tell_step(struct diagnosis *diagnosis, const struct origin *step, struct phrase did)
{
	diagnosis->earlier = *step;
	diagnosis->earlier_did = did;
}

static void explain_no_listener(const struct inquiry *inquiry, const struct connection *caller,
				const struct connection *near, struct diagnosis *diagnosis)
{
	const char *called = say_name(&caller->far);

	diagnosis->reason = phrase("no recorded process listened at %s", called);
	diagnosis->advice = phrase("Start the server before the client, and check that it listens "
				   "at %s. Record it too, into the same folder.",
				   called);
	if (!near)
		return;

	struct phrase name = say_process(inquiry, near->process);

	if (!is_done(&near->listened)) {
		bool failed = is_done(&near->failed);

		tell_step(diagnosis, failed ? &near->failed : &near->bound,
			  phrase(failed ? "it failed to listen at %s"
					: "it took %s, and never listened there",
				 say_name(&near->own)));
		diagnosis->blame = failed ? BLAME_UNKNOWN : BLAME_APPLICATION;
		diagnosis->advice =
			failed ? phrase("Start from the failure of %s.", name.text)
			       : phrase("Call %s in %s before the client connects.",
					connection_wording(&near->bound)->listen, name.text);
		return;
	}
	tell_step(diagnosis, &near->listened,
		  phrase("%s at %s", call_table[near->listened.call].name, say_name(&near->own)));
	diagnosis->blame = BLAME_APPLICATION;
	if (!name_reaches(&caller->far, &near->own)) {
		phrase_add(&diagnosis->reason, "; %s listened at %s", name.text,
			   say_name(&near->own));
		diagnosis->advice =
			phrase("Connect to %s, or listen at %s.", say_name(&near->own), called);
		/* It may have nothing to do with this caller. */
		diagnosis->blame = near->process->run == caller->process->run ? BLAME_APPLICATION
									      : BLAME_UNKNOWN;
	} else if (near->listened.time > caller->dialled.time) {
		diagnosis->reason =
			phrase("%s began to listen at %s only %s later", name.text, called,
			       phrase_duration(near->listened.time - caller->dialled.time).text);
		diagnosis->advice = phrase("Connect only once the server listens, or try again "
					   "after a refusal.");
	} else {
		diagnosis->reason = phrase("%s had stopped listening at %s", name.text, called);
		diagnosis->evidence[0] = phrase("%s %s at %s", name.text,
						connection_end(near) < near->process->end
							? "closed its listener"
							: say_ending(near->process).text,
						say_moment(connection_end(near)).text);
		diagnosis->advice =
			phrase("Keep the listener of %s open until every client has connected.",
			       name.text);
		diagnosis->blame = near->process->failed ? BLAME_UNKNOWN : BLAME_APPLICATION;
	}
}

static void explain_unread(const struct inquiry *inquiry, const struct connection *caller,
			   const struct connection *listener, int64_t until,
			   struct diagnosis *diagnosis)
{
	const struct connection_wording *wording = connection_wording(&listener->listened);
	struct phrase name = say_process(inquiry, listener->process);
	struct period during = {caller->dialled.time, until};
	bool polled = events_polled(listener, during) >= MIN(WAITING, until - during.start) / 2;

	tell_step(diagnosis, &listener->listened,
		  phrase("%s at %s", call_table[listener->listened.call].name,
			 say_name(&listener->own)));
	diagnosis->reason = phrase(polled ? "%s polled the %s of its listener, and got no request"
					  : "%s listened, and did not read the request from its %s",
				   name.text, wording->queue);
	diagnosis->blame = polled ? BLAME_UNKNOWN : BLAME_APPLICATION;
	diagnosis->advice =
		polled ? phrase("Check that %s leads to the host of %s, and that nothing between "
				"them drops the request.",
				say_name(&caller->far), name.text)
		       : phrase("Have %s call %s while clients connect, and answer each %s.",
				name.text, wording->read, wording->request);
}

static void explain_request(const struct inquiry *inquiry, const struct fate *fate,
			    struct diagnosis *diagnosis)
{
	const struct connection *request = fate->request;
	const struct connection_wording *wording = connection_wording(&request->requested);
	struct phrase name = say_process(inquiry, request->process);

	diagnosis->blame = BLAME_APPLICATION;
	if (fate->kind == FATE_UNANSWERED && tape_ended_badly(request->process->tape) &&
	    request->process->end - request->requested.time < WAITING) {
		tell_step(diagnosis, &request->requested, phrase("it read %s", wording->request));
		diagnosis->blame = BLAME_UNKNOWN;
		diagnosis->reason = phrase("%s read the request, and %s before it answered",
					   name.text, say_ending(request->process).text);
		diagnosis->advice = phrase("Start from the failure of %s.", name.text);
	} else if (fate->kind == FATE_UNANSWERED) {
		tell_step(diagnosis, &request->requested, phrase("it read %s", wording->request));
		diagnosis->reason = phrase("%s read the request, and called neither %s nor %s",
					   name.text, wording->accept, wording->reject);
		diagnosis->advice = phrase("Have %s answer each %s with %s or %s.", name.text,
					   wording->request, wording->accept, wording->reject);
	} else if (fate->kind == FATE_REJECTED) {
		tell_step(diagnosis, &request->rejected,
			  phrase("%s", call_table[request->rejected.call].name));
		diagnosis->reason = phrase("%s turned the request down with %s", name.text,
					   call_table[request->rejected.call].name);
		diagnosis->advice = phrase("See at that %s why %s refuses, or have the caller "
					   "handle a refusal.",
					   wording->reject, name.text);
	} else if (fate->kind == FATE_ACCEPT_FAILED) {
		wording = connection_wording(&request->failed);
		wording->diagnose(request, diagnosis);
		tell_step(diagnosis, &request->failed, wording->say_failure(request->failure));
		diagnosis->reason =
			phrase("%s could not accept the request%s%s", name.text,
			       diagnosis->reason.text[0] ? ": " : "", diagnosis->reason.text);
	} else {
		tell_step(diagnosis, &request->accepted, phrase("%s", wording->accept));
		diagnosis->reason = phrase("%s had accepted the request", name.text);
		diagnosis->blame = BLAME_UNKNOWN;
	}
}

void fate_explain(const struct inquiry *inquiry, const struct connection *caller,
		  const struct fate *fate, int64_t until, struct diagnosis *diagnosis)
{
	if (fate->kind == FATE_NO_LISTENER)
		explain_no_listener(inquiry, caller, fate->near, diagnosis);
	else if (fate->kind == FATE_UNREAD)
		explain_unread(inquiry, caller, fate->listener, until, diagnosis);
	else if (fate->request)
		explain_request(inquiry, fate, diagnosis);
}
