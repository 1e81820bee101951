/* One-sided operations: where they go, and what is known of their data. */
#pragma once

#include "check/model/model.h"

/* The region of the endpoint that holds the range, and the address of the range there. */
struct object *remote_locate(const struct object *endpoint, struct target target, uint64_t *local);
/* Under verbs: whether the local buffer is in the region of its lkey. */
bool remote_source_is_registered(const struct operation *operation);
void remote_post(struct model *model, struct operation *operation);
void remote_finish(struct model *model, struct operation *operation);
void remote_read(struct model *model, struct operation *read,
		 const struct completion_record *entry);

void remote_inspect_read(struct model *model, const struct inspection_record *inspection);

/* What promises that the write is in place when the message arrives. */
enum promise remote_promise(struct model *model, const struct operation *write,
			    const struct operation *message);

/* In announcements.c: the evidence at the target. */
void remote_look(struct model *model, const struct look_record *record);
void remote_judge_look(struct model *model, struct arrival *arrival, const struct look *look);
void remote_inspect(struct model *model, const struct inspection_record *inspection);
void remote_advance(struct model *model, int64_t now);
