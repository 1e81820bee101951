/* The life of an operation, from its post to its completion. */
#pragma once

#include "check/model/model.h"

void transfers_post(struct model *model, const struct post_record *record);
void transfers_complete(struct model *model, const struct completion_record *record);
void transfers_cancel(struct model *model, const struct control_record *record);

/* Hands an operation to the endpoint that it was addressed to. */
void transfers_deliver(struct model *model, struct operation *operation, struct object *target);
void transfers_finish(struct model *model, struct operation *operation);
/* The last operation that ended with this context, if it is still remembered. */
const struct operation *transfers_finished(const struct process *process, uint64_t context);
/* An earlier operation in its queues that still has the same context, or NULL. */
const struct operation *transfers_sharer(const struct operation *operation);
/* Whether the entry only gives a multi-receive buffer back. */
bool entry_only_releases(const struct completion_record *entry);
void transfers_release(struct model *model, struct process *process);
