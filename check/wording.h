/*
 * All that the shared rules need to know of one API: its names for things, its advice, and the
 * parts of a finding that only it can tell. Each API fills in one table, in its own folder.
 */
#pragma once

#include "check/apis.h"
#include "check/report.h"

enum setup_step { SETUP_UNRELATED, SETUP_SUCCEEDED, SETUP_FAILED };

/* What an open object counts as, against the limits of a node. */
enum holding {
	HOLDING_OTHER,
	HOLDING_ENDPOINT,
	HOLDING_SCALABLE,
	HOLDING_CONTEXT,
	HOLDING_SHARED,
	HOLDING_COUNT
};

struct failed_call {
	struct origin origin;
	struct record *record;
	struct record *detail; /* what it asked for, where that is a record of its own; or NULL */
	const struct tapeset *set;
};

/* Why a call of the set-up failed. Whatever is left empty is not known. */
struct diagnosis {
	enum cause cause;
	enum blame blame;
	struct phrase reason; /* ends the summary; failures with equal reasons fold */
	struct phrase evidence[4], advice;
	/* The call that the failed one collides with, and what that did. */
	struct origin earlier;
	struct phrase earlier_did;
};

struct connection;

struct connection_wording {
	/* Calls, the queue of events, and events. `acknowledge` is NULL if there is no such call.
	 */
	const char *listen, *accept, *reject, *read, *disconnect, *acknowledge;
	const char *queue, *request, *established, *shutdown;
	/* The side that disconnects gets its event too, once the other has done the same. */
	bool both_disconnect;
	/* "got ECONNREFUSED". The record is NULL for an error that was never read. */
	struct phrase (*say_failure)(const struct record *failure);
	/* From its own tape alone. It starts as CAUSE_CALL_FAILED. */
	void (*diagnose)(const struct connection *connection, struct diagnosis *diagnosis);
};

struct api_wording {
	/* Names, to stand inside a sentence. */
	const char *inject, *signalling, *refusal, *work_queue, *local_key, *event_source;
	const char *data_flag; /* of a completion that brings data */
	const char *counted[COUNTED_KINDS],
		*counting_peers; /* a counter's bindings; the capability */
	/* What sets the depth of each side of a work queue, and of a shared receive queue. */
	const char *depths[2], *shared_depth;
	/* What follows the description of an operation that is so. */
	const char *unsignalled, *delivery_complete;

	/* Lines of evidence. Where a promise has none, the rule's own is used. */
	const char *promises[PROMISE_COMPLETION + 1];
	/* To stand inside a sentence: what each order needs, and the limit on its size. */
	const char *order_needs[RELATION_COUNT], *order_limits[RELATION_COUNT];
	const char *context_is_owned, *completed_is_not_landed, *endpoint_has_no_order;

	/* Advice. Where a failure has none, that for FAILURE_OTHER is used. */
	const char *failure_advice[FAILURE_OTHER + 1];
	const char *order_advice; /* for two one-sided operations */
	const char *overtaken_advice, *hazard_advice, *early_advice, *offset_advice,
		*local_key_advice;

	/* The target of one-sided operations may have to poll for them to go on. */
	bool targets_poll;

	const struct connection_wording *connections;

	struct phrase (*say_error)(const struct completion_record *entry);
	struct phrase (*say_event_error)(const struct record *event);

	enum setup_step (*setup_step)(const struct record *record);
	enum holding (*holding)(const struct object *object);
	/*
	 * For a failure that no limit of the process explains. It starts as CAUSE_CALL_FAILED; if
	 * it stays so, the rule adds what the process held, where that can bear on the error.
	 */
	void (*diagnose)(const struct failed_call *failure, struct diagnosis *diagnosis);
	/* Adds what the call asked for, unless its diagnosis has evidence of its own. */
	void (*tell_request)(struct finding *finding, const struct failed_call *failure);

	/* Those below are NULL where the API has no such thing. */

	/* Adds the sizes that a failed call asked for, and the limits on them. */
	void (*tell_limits)(struct finding *finding, const struct failed_call *failure);
	/* The error is about the operation's own buffer. */
	bool (*error_is_local)(const struct completion_record *entry);
	/* Its latest post that failed, if that was too large for a slot; and why. Else NULL. */
	const struct origin *(*find_oversized)(const struct object *endpoint,
					       struct diagnosis *diagnosis);
	/* Adds the limit on reads in flight. Returns advice if it held back so many, else none. */
	struct phrase (*tell_read_limit)(struct finding *finding, const struct object *endpoint,
					 uint64_t depth);
	/* Whether the call opened an extension that is not recorded, and its name. */
	bool (*opens_extension)(const struct record *record, struct bytes *name);
};

static inline const struct api_wording *wording_for(const struct object *object)
{
	return wording_of(object->opened.call);
}

/* For an API's setup_step. `builds` adds its calls to those that build by their action. */
enum setup_step setup_step_of(const struct record *record, bool builds);
