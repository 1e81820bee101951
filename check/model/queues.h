/* Polling, waiting and counting. */
#pragma once

#include "check/model/model.h"

void queues_poll(struct model *model, const struct poll_record *record);
void queues_progress(struct model *model, struct queue *queue);
void queues_change_counter(struct model *model, const struct control_record *record);
/* Calls that never returned have waited until their process ended. */
void queues_finish(struct model *model);

/* The longest that the queue was polled without progress, at some time after this one. */
int64_t queue_waited(const struct queue *queue, int64_t since);
/* How long any queue that drives the endpoint was polled, while `also` was if it is given. */
int64_t endpoint_attended(const struct object *endpoint, const struct attention *also,
			  struct spell period);
