/* Facts of the model, in terms that name no API. The shared rules ask only through these. */
#pragma once

#include "check/model/matching.h"
#include "check/model/pairs.h"
#include "check/model/transfers.h"
#include "format/ofi.h"

#include <errno.h>

enum failure {
	FAILURE_NONE,
	FAILURE_CANCELLED,
	FAILURE_NO_MESSAGE,
	FAILURE_TRUNCATED,
	FAILURE_ACCESS,
	FAILURE_TIMEOUT,
	FAILURE_NOT_READY,
	FAILURE_OVERRUN,
	FAILURE_OTHER,
};

enum right {
	RIGHT_REMOTE_READ = 1 << 0,
	RIGHT_REMOTE_WRITE = 1 << 1,
	RIGHT_REMOTE_ATOMIC = 1 << 2,
};

static inline enum failure failure_of_error(uint64_t err)
{
	switch (record_error(err)) {
	case 0:
		return FAILURE_NONE;
	case ECANCELED:
		return FAILURE_CANCELLED;
	case ENOMSG:
		return FAILURE_NO_MESSAGE;
	case OFI_ETRUNC:
	case EMSGSIZE:
		return FAILURE_TRUNCATED;
	case EACCES:
	case OFI_ENOKEY:
	case EKEYREJECTED:
		return FAILURE_ACCESS;
	case ETIMEDOUT:
		return FAILURE_TIMEOUT;
	case OFI_ENORX:
		return FAILURE_NOT_READY;
	case OFI_EOVERRUN:
		return FAILURE_OVERRUN;
	default:
		return FAILURE_OTHER;
	}
}

static inline enum failure completion_failure(const struct completion_record *entry)
{
	return entry->err ? failure_of_error(entry->err) : FAILURE_NONE;
}

/* It tells of a peer's write or read, and so of no operation of this process. */
static inline bool completion_tells_of_peer(const struct completion_record *entry)
{
	return entry->flags & (OFI_REMOTE_WRITE | OFI_REMOTE_READ);
}

static inline bool completion_only_releases(const struct completion_record *entry)
{
	return entry_only_releases(entry);
}

/* The link that it names, or NULL. */
static inline const struct object *completion_link(const struct process *process,
						   const struct completion_record *entry)
{
	return pair_of_entry(process, entry);
}

/* It should name a link, and that may be gone. */
static inline bool completion_lacks_link(const struct completion_record *entry)
{
	return call_table[entry->head.call].shape == SHAPE_wc && !as_wc(&entry->head)->qp;
}

/* FAILURE_NONE for a record that is no event. FAILURE_OVERRUN is that of a completion queue. */
static inline enum failure event_failure(const struct record *record)
{
	if (record->call == CALL_IBV_ASYNC_EVENT)
		return as_async(record)->type == VERBS_EVENT_CQ_ERR ? FAILURE_OVERRUN
		       : as_event(record)->err			    ? FAILURE_OTHER
								    : FAILURE_NONE;
	if (record->call != CALL_EQ_ERROR)
		return FAILURE_NONE;

	enum failure failure = failure_of_error(as_event(record)->err);

	return failure == FAILURE_NONE || failure == FAILURE_OVERRUN ? FAILURE_OTHER : failure;
}

/* What the event is about, or NULL. */
static inline const struct object *event_object(const struct process *process,
						const struct record *record)
{
	return map_get(&process->objects, as_event(record)->other);
}

/* The completion queue that has overrun, by this event, completion or poll; or NULL. */
static inline const struct object *overrun_queue(const struct process *process,
						 const struct record *record)
{
	if (event_failure(record) == FAILURE_OVERRUN)
		return object_find(process, as_event(record)->other, KIND_COMPLETIONS);
	if ((record->call == CALL_CQ_ERROR &&
	     completion_failure(as_completion(record)) == FAILURE_OVERRUN) ||
	    (record->result == -OFI_EOVERRUN && call_table[record->call].action == ACTION_POLL))
		return object_find(process, as_poll(record)->object, KIND_COMPLETIONS);
	return NULL;
}

/* A link is an endpoint that completes in order, and flushes all that it holds after an error. */
static inline bool is_link(const struct object *object)
{
	return pair_of(object);
}

/* The link that it is connected to, alive or not; or NULL. */
static inline const struct object *link_peer(const struct object *link)
{
	return pair_peer(link);
}

/* A time by which the program had put it in the error state, or NEVER. */
static inline int64_t link_drained(const struct object *link)
{
	return pair_of(link)->drained ? INT64_MIN : NEVER;
}

/* Its time, or NEVER. */
static inline int64_t link_first_error(const struct object *link)
{
	return pair_of(link)->first_error.process ? pair_of(link)->first_error.time : NEVER;
}

static inline uint64_t link_flushed(const struct object *link)
{
	return pair_of(link)->flushed;
}

static inline uint64_t link_resets(const struct object *link)
{
	return pair_of(link)->resets;
}

/* False for an endpoint that is no link. */
static inline bool link_is_down(const struct object *endpoint)
{
	return pair_is_down(endpoint);
}

/* Where atomics need no right of their own, every region has it. */
static inline unsigned region_rights(const struct object *object)
{
	uint64_t access = object->region->access;

	return (access & OFI_REMOTE_READ ? RIGHT_REMOTE_READ : 0) |
	       (access & OFI_REMOTE_WRITE ? RIGHT_REMOTE_WRITE : 0) |
	       (access & OFI_ATOMIC || !object->grant.device ? RIGHT_REMOTE_ATOMIC : 0);
}

/* The endpoint, or the shared queue, in which the receives of this endpoint wait. */
static inline const struct object *receive_queue_owner(const struct object *endpoint)
{
	const char *mailbox = (const char *)mailbox_of(endpoint);

	return ((const struct endpoint *)(mailbox - offsetof(struct endpoint, own_mailbox)))->root;
}

/* What has gone from one endpoint to the receive queue of another, or NULL. */
static inline const struct channel *
channel_between(const struct model *model, const struct object *from, const struct object *to)
{
	return map_get(&model->channels, hash_pair((uintptr_t)from, (uintptr_t)mailbox_of(to)));
}
