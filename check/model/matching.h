/*
 * Pairs arrivals with sends.
 *
 * An arrival that agrees with a waiting send in everything pairs at once. One that does not takes
 * the likeliest send on doubt. A later arrival may still prove that send its own; if none does
 * within the horizon, and nothing else can explain the difference, the doubt is a fault.
 */
#pragma once

#include "check/model/model.h"

/* For a send, or a write that gives its target a completion. */
void matching_expect(struct model *model, struct operation *send);
void matching_arrive(struct model *model, struct operation *receive, struct object *queue,
		     const struct completion_record *entry);
void matching_written(struct model *model, struct operation *slot, struct object *queue,
		      const struct completion_record *entry);
void matching_inspect(struct model *model, const struct inspection_record *inspection);
void matching_advance(struct model *model, int64_t now);
void matching_release(struct model *model, struct process *process);

struct mailbox *mailbox_of(const struct object *endpoint);
bool receive_accepts(const struct operation *receive, const struct operation *send);
