/* How long a program waited. */
#pragma once

#include "check/model/model.h"

/* The longest that the queue was polled without progress, at some time after this one. */
int64_t queue_waited(const struct queue *queue, int64_t since);
/* The receive that a connected work queue's message takes, after those before it; or NULL. */
const struct operation *receive_in_line_for(const struct operation *send);
/* Whether it was long polled since then, but only in a way that takes no entry. */
bool queue_only_driven(const struct queue *queue, int64_t since);
/* How long any queue that drives the endpoint was polled, while `also` was if it is given. */
int64_t endpoint_polled(const struct object *endpoint, const struct poll_history *also,
			struct period period);
