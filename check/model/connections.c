#include "check/model/connections.h"

#include <sys/param.h>

int64_t connection_end(const struct connection *connection)
{
	return MIN(connection->object ? connection->object->closed : NEVER,
		   connection->process->end);
}

const struct connection *connection_peer(const struct connection *connection)
{
	if (connection->peer || !connection->endpoint)
		return connection->peer;

	const struct endpoint *endpoint = connection->endpoint->endpoint;
	const struct object *peer = endpoint->peer	     ? endpoint->peer
				    : endpoint->peer_address ? endpoint->peer_address->owner
							     : NULL;

	return peer ? peer->connection : NULL;
}

bool name_reaches(const struct socket_name *called, const struct socket_name *own)
{
	return called->text && own->text &&
	       (called->name.key == own->name.key ||
		(own->name.is_wildcard && !called->name.is_loopback && !called->name.is_wildcard &&
		 called->name.port_key == own->name.port_key));
}

const struct connection *listener_for(const struct model *model, const struct connection *caller,
				      struct period during)
{
	const struct connection *found = NULL;
	unsigned count = 0;

	vector_each(slot, &model->listeners) {
		const struct connection *listener = *slot;

		if (name_reaches(&caller->far, &listener->own) &&
		    !model_surely_before(model, caller->process, during.end, listener->process,
					 listener->listened.time) &&
		    !model_surely_before(model, listener->process, connection_end(listener),
					 caller->process, during.start)) {
			found = listener;
			count++;
		}
	}
	return count == 1 ? found : NULL;
}

bool request_may_be_of(const struct model *model, const struct connection *request,
		       const struct connection *caller)
{
	const struct connection *known = connection_peer(request);

	if (known || caller->peer)
		return known == caller;
	if (request->far.text && caller->own.text)
		return request->far.name.key == caller->own.name.key;
	return !is_done(&request->established) &&
	       !model_surely_before(model, request->process, request->requested.time,
				    caller->process, caller->dialled.time);
}
