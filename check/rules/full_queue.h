/* The part of queue-overflow that is about posts which an endpoint's own queues did not take. */
#pragma once

#include "check/rules/rules.h"

/* Returns whether it has made a claim about the depth of the send queue. */
bool examine_refusals(struct inquiry *inquiry, const struct object *endpoint);
/* Adds the call that made the queue. */
void tell_queue(struct inquiry *inquiry, struct finding *finding, const struct object *queue,
		uint64_t size);
/* Sets the summary and the advice. */
void tell_none_signalled(struct inquiry *inquiry, struct finding *finding,
			 const struct object *endpoint);
