/* What became of a call to a listener. Both a failure and a wait are explained by it. */
#pragma once

#include "check/model/connections.h"
#include "check/rules/rules.h"

struct fate {
	/* Of several requests that could be the caller's, one that is later here is taken. */
	enum {
		FATE_UNKNOWN,
		FATE_NO_LISTENER,
		FATE_UNREAD,
		FATE_ACCEPTED,
		FATE_REJECTED,
		FATE_ACCEPT_FAILED,
		FATE_UNANSWERED,
	} kind;
	const struct connection *listener, *request;
	/* Without a listener: the one that was most likely meant, or NULL. */
	const struct connection *near;
};

/* As things stood at that time. A refusal is not for a request that lies open. */
struct fate fate_of(const struct model *model, const struct connection *caller, int64_t until,
		    bool was_refused);
/* Fills in all but the cause, for a fate that is known. */
void fate_explain(const struct inquiry *inquiry, const struct connection *caller,
		  const struct fate *fate, int64_t until, struct diagnosis *diagnosis);

bool is_done_by(const struct origin *step, int64_t time);
const struct connection_wording *connection_wording(const struct origin *origin);
bool still_listens(const struct process *process);
/* How long its process read the queue of its events meanwhile. */
int64_t events_polled(const struct connection *connection, struct period during);
/* "rank 1 at 1.200000 s: WHAT, in FUNCTION (FILE:LINE)", for a wait's detail. */
struct phrase say_step(struct inquiry *inquiry, const struct origin *step, const char *what);
/* "an unknown address" if it is not known. */
const char *say_name(const struct socket_name *name);
