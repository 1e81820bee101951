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
	const struct whereabouts *where;
	struct wait wait;
	struct map pools; /* how many open receives are alike */
};

#define endpoints_each(object, process) \
	map_each(slot, &(process)->objects) \
		for (const struct object *object = slot->value; \
		     object && object->kind == KIND_ENDPOINT; object = NULL)

/* These two are in the folder of the API that has such waits. */
bool find_unacknowledged(struct search *search);
bool find_missed_wakeup(struct search *search);
bool find_near_miss(struct search *search);
bool find_miscount(struct search *search);
bool find_transmits(struct search *search);
bool find_refusals(struct search *search);
bool find_wrong_queue(struct search *search);
bool find_receive(struct search *search);
bool find_unreceived(struct search *search);
bool find_unseen_write(struct search *search);
bool find_counter(struct search *search);
bool find_unconnected(struct search *search);
bool find_unacknowledged_cm_event(struct search *search);
bool find_untold_shutdown(struct search *search);
bool find_event(struct search *search);
bool find_unread_completion(struct search *search);
bool find_runtime_call(struct search *search);
bool find_blocked(struct search *search);
bool find_idle(struct search *search);

/* By another finding, or by the wait of an earlier process whose near miss it is. */
bool is_accounted_for(const struct inquiry *inquiry, const struct operation *operation);
bool has_posted_receive_for(const struct operation *send);
/* The same, or perhaps one that gives no completion. */
bool has_receive_for(const struct operation *send);
/* Only a process that did not go on by itself shows that it needed what it waited for. */
int64_t waited_to_the_end(const struct process *process, const struct queue *queue, int64_t since);
const struct object *queue_polled_to_the_end(const struct process *process, int64_t *waited);
/* Whether it is one of those that a runtime keeps posted, whether or not it expects a message. */
bool is_standing(struct search *search, const struct operation *receive);
/* Its post; for a peek, dated back to the first of those in vain. */
struct origin wanted_since(const struct operation *receive);
/* Where its completion would show. The send helps if the receive is shared, and may be NULL. */
const struct queue *queue_of_receive(const struct operation *receive, const struct operation *send);
/* Whether the endpoint needed its process to poll since then, and that hardly did. */
bool lacked_progress(const struct object *endpoint, int64_t since);
/* Makes that the cause of the wait. */
void blame_progress(const struct search *search, struct wait *wait, const struct object *endpoint,
		    int64_t since);
/* How long it waited for an event of the connection. Zero if it ended well. */
int64_t waited_for_event(const struct search *search, const struct connection *connection,
			 int64_t since);
/* Its last poll, dated back to then unless that one poll was the whole wait. */
struct origin polling_since(const struct queue *queue, int64_t since);
/* If the wait is for an operation on a connection that the other side has ended, says so. */
void explain_by_shutdown(struct search *search);
/* Makes it the cause that the completion goes to a queue whose polls take no entry. */
void blame_unread_queue(struct wait *wait);
/* The value awaited, the value reached, and what it counts. */
struct phrase say_counter(const struct object *counter);
