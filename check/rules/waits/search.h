/*
 * The search for what one process waited for. Each file here knows one way of waiting, and has a
 * row in the table of waits.c. A finder returns true when it has settled the search.
 */
#pragma once

#include "check/model/names.h"
#include "check/model/queues.h"
#include "check/rules/waits.h"

#include <sys/param.h>

struct search {
	struct inquiry *inquiry;
	const struct model *model;
	const struct process *process;
	struct wait wait;
};

#define endpoints_each(object, process) \
	map_each(slot, &(process)->objects) \
		for (const struct object *object = slot->value; \
		     object && object->kind == KIND_ENDPOINT; object = NULL)

bool find_other_tag(struct search *search);
bool find_transmits(struct search *search);
bool find_refusals(struct search *search);
bool find_wrong_queue(struct search *search);
bool find_receive(struct search *search);
bool find_blocked(struct search *search);

/* By another finding, or by the wait of an earlier process whose near miss it is. */
bool is_accounted_for(const struct inquiry *inquiry, const struct operation *operation);
bool has_receive_for(const struct operation *send);
/* Only a process that did not go on by itself shows that it needed what it waited for. */
int64_t waited_to_the_end(const struct process *process, const struct queue *queue, int64_t since);
const struct object *queue_polled_to_the_end(const struct process *process, int64_t *waited);
/* The call that never returned, or NULL. */
const struct origin *blocked_call(const struct model *model, const struct process *process);
