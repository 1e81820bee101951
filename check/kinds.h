/*
 * The kinds of finding, and their causes.
 *
 * A row of FINDING_KINDS gives:
 *   - the kind's identifier, its rule (`NAME_rule`, in NAME.c) and its name;
 *   - its usual severity;
 *   - when it shows only if a replay keeps the length of the waits that follow it;
 *   - whether a C file can check it;
 *   - the kinds that it explains. Their rules see its subjects through is_explained(), and see
 *     nothing else of it. A kind may explain its own repeats, but there may be no other cycle.
 *     Every other kind explains a bad ending, and all the rest a choice of provider.
 *
 * The rows are in the order of a report: a cause comes before its consequences.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* clang-format off */
#define KIND(id) (UINT64_C(1) << FINDING_##id)

#define FINDING_KINDS(X) \
X(SETUP_FAILURE, setup_failure, "setup-failure", ERROR, NEVER, true, \
  KIND(CRASH) | KIND(UNSEEN_TRAFFIC)) \
X(CRASH, crash, "crash", ERROR, NEVER, true, KIND(STALL)) \
X(QP_MISMATCH, qp_mismatch, "qp-mismatch", ERROR, IF_ERROR, true, \
  KIND(QP_MISMATCH) | KIND(ERROR_COMPLETION) | KIND(LOST_MESSAGE) | KIND(STALL)) \
X(RMA_RANGE, rma_range, "rma-range", ERROR, IF_ERROR, true, \
  KIND(QP_MISMATCH) | KIND(COMPLETION_MISMATCH) | KIND(ERROR_COMPLETION) | KIND(LOST_MESSAGE) | \
  KIND(STALL)) \
X(THREAD_VIOLATION, thread_violation, "thread-violation", WARNING, NEVER, false, 0) \
X(CONTEXT_REUSE, context_reuse, "context-reuse", ERROR, NEVER, false, \
  KIND(RMA_RANGE) | KIND(COMPLETION_MISMATCH) | KIND(ERROR_COMPLETION) | KIND(STALL)) \
X(QUEUE_OVERFLOW, queue_overflow, "queue-overflow", WARNING, IF_ERROR, true, \
  KIND(RMA_RANGE) | KIND(STALL)) \
X(RECEIVER_NOT_READY, receiver_not_ready, "receiver-not-ready", WARNING, ALWAYS, true, \
  KIND(ERROR_COMPLETION) | KIND(LOST_MESSAGE) | KIND(STALL)) \
X(BUFFER_REUSE, buffer_reuse, "buffer-reuse", ERROR, NEVER, false, \
  KIND(COMPLETION_MISMATCH) | KIND(LOST_MESSAGE) | KIND(STALL)) \
X(EARLY_COMPLETION, early_completion, "early-completion", WARNING, NEVER, false, 0) \
X(DATA_MISMATCH, data_mismatch, "data-mismatch", ERROR, NEVER, true, \
  KIND(COMPLETION_MISMATCH) | KIND(ERROR_COMPLETION) | KIND(STALL)) \
X(COMPLETION_MISMATCH, completion_mismatch, "completion-mismatch", ERROR, NEVER, true, \
  KIND(COMPLETION_MISMATCH) | KIND(ERROR_COMPLETION) | KIND(STALL)) \
X(DUPLICATE_COMPLETION, duplicate_completion, "duplicate-completion", ERROR, NEVER, true, 0) \
X(ERROR_COMPLETION, error_completion, "error-completion", ERROR, NEVER, true, \
  KIND(ERROR_COMPLETION) | KIND(LOST_MESSAGE) | KIND(STALL)) \
X(LOST_MESSAGE, lost_message, "lost-message", ERROR, ALWAYS, true, KIND(STALL)) \
X(UNSEEN_TRAFFIC, unseen_traffic, "unseen-traffic", WARNING, NEVER, false, KIND(STALL)) \
X(STALL, stall, "stall", ERROR, ALWAYS, true, 0) \
X(BAD_ENDING, bad_ending, "bad-ending", NOTE, NEVER, false, 0) \
X(ORDERING_HAZARD, ordering_hazard, "ordering-hazard", WARNING, NEVER, true, 0) \
X(BANDWIDTH_ANOMALY, bandwidth_anomaly, "bandwidth-anomaly", WARNING, NEVER, false, 0) \
X(INCOMPLETE_TAPE, incomplete_tape, "incomplete-tape", WARNING, NEVER, false, 0) \
X(PROVIDER_CHOICE, provider_choice, "provider-choice", NOTE, NEVER, false, 0)

/* Scripts rely on these names. Each is unique within its kind, and listed in docs/findings.md. */
#define CAUSES(X) \
X(LOCKED_MEMORY_LIMIT, SETUP_FAILURE, "locked-memory-limit") \
X(FILE_LIMIT, SETUP_FAILURE, "file-limit") \
X(NO_DEVICE, SETUP_FAILURE, "no-device") \
X(NO_OFFER, SETUP_FAILURE, "no-offer") \
X(KEY_IN_USE, SETUP_FAILURE, "key-in-use") \
X(OVER_LIMIT, SETUP_FAILURE, "over-limit") \
X(BINDING_MISSING, SETUP_FAILURE, "binding-missing") \
X(ADDRESS_IN_USE, SETUP_FAILURE, "address-in-use") \
X(ADDRESS_NOT_LOCAL, SETUP_FAILURE, "address-not-local") \
X(ADDRESS_UNRESOLVED, SETUP_FAILURE, "address-unresolved") \
X(ROUTE_UNRESOLVED, SETUP_FAILURE, "route-unresolved") \
X(NO_LISTENER, SETUP_FAILURE, "no-listener") \
X(REJECTED, SETUP_FAILURE, "rejected") \
X(UNREACHABLE, SETUP_FAILURE, "unreachable") \
X(CONNECTION_FAILED, SETUP_FAILURE, "connection-failed") \
X(WRONG_ID, SETUP_FAILURE, "wrong-id") \
X(BAD_VALUE, SETUP_FAILURE, "bad-value") \
X(WRONG_MASK, SETUP_FAILURE, "wrong-mask") \
X(WRONG_STATE, SETUP_FAILURE, "wrong-state") \
X(GRH_MISSING, SETUP_FAILURE, "grh-missing") \
X(GID_MISSING, SETUP_FAILURE, "gid-missing") \
X(GID_FAMILIES_DIFFER, SETUP_FAILURE, "gid-families-differ") \
X(GID_UNREACHABLE, SETUP_FAILURE, "gid-unreachable") \
X(PORT_DOWN, SETUP_FAILURE, "port-down") \
X(CALL_FAILED, SETUP_FAILURE, "call-failed") \
X(IN_CALL, CRASH, "in-call") \
X(OUTSIDE_CALL, CRASH, "outside-call") \
X(WRONG_PEER, QP_MISMATCH, "wrong-peer") \
X(NOT_CONNECTED, QP_MISMATCH, "not-connected") \
X(TYPE_DIFFERS, QP_MISMATCH, "type-differs") \
X(PSN_DIFFERS, QP_MISMATCH, "psn-differs") \
X(TARGET_LACKS_RIGHT, QP_MISMATCH, "right-missing") \
X(READS_TOO_DEEP, QP_MISMATCH, "reads-too-deep") \
X(MTU_DIFFERS, QP_MISMATCH, "mtu-differs") \
X(MTU_TOO_LARGE, QP_MISMATCH, "mtu-too-large") \
X(QKEY_DIFFERS, QP_MISMATCH, "qkey-differs") \
X(PATH_MIXES_FAMILIES, QP_MISMATCH, "gid-families-differ") \
X(POSTED_TOO_EARLY, QP_MISMATCH, "posted-too-early") \
X(UNKNOWN_KEY, RMA_RANGE, "unknown-key") \
X(OTHER_DOMAIN, RMA_RANGE, "other-domain") \
X(REGION_CLOSED, RMA_RANGE, "region-closed") \
X(PAST_THE_END, RMA_RANGE, "past-the-end") \
X(ADDRESS_FOR_OFFSET, RMA_RANGE, "address-for-offset") \
X(OFFSET_FOR_ADDRESS, RMA_RANGE, "offset-for-address") \
X(OUTSIDE_REGION, RMA_RANGE, "outside-region") \
X(REGION_LACKS_RIGHT, RMA_RANGE, "right-missing") \
X(BUFFER_UNREGISTERED, RMA_RANGE, "buffer-unregistered") \
X(CONCURRENT_CALLS, THREAD_VIOLATION, "concurrent-calls") \
X(CONTEXT_IN_USE, CONTEXT_REUSE, "context-in-use") \
X(CONTEXT_AMBIGUOUS, CONTEXT_REUSE, "context-ambiguous") \
X(CQ_TOO_SMALL, QUEUE_OVERFLOW, "cq-too-small") \
X(CQ_OVERRAN, QUEUE_OVERFLOW, "cq-overran") \
X(NONE_SIGNALLED, QUEUE_OVERFLOW, "none-signalled") \
X(SEND_QUEUE_FULL, QUEUE_OVERFLOW, "send-queue-full") \
X(RECEIVE_QUEUE_FULL, QUEUE_OVERFLOW, "receive-queue-full") \
X(REQUEST_TOO_LARGE, QUEUE_OVERFLOW, "request-too-large") \
X(RETRIES_EXHAUSTED, RECEIVER_NOT_READY, "retries-exhausted") \
X(SEND_DELAYED, RECEIVER_NOT_READY, "send-delayed") \
X(SOURCE_CHANGED, BUFFER_REUSE, "source-changed") \
X(SOURCE_FREED, BUFFER_REUSE, "source-freed") \
X(MESSAGE_DIFFERS, DATA_MISMATCH, "message-differs") \
X(WRITE_DIFFERS, DATA_MISMATCH, "write-differs") \
X(READ_DIFFERS, DATA_MISMATCH, "read-differs") \
X(WRITE_OVERTAKEN, DATA_MISMATCH, "write-unordered") \
X(OLDER_WRITE, DATA_MISMATCH, "older-write") \
X(ATOMIC_DIFFERS, DATA_MISMATCH, "atomic-differs") \
X(STALE_REGISTRATION, DATA_MISMATCH, "stale-registration") \
X(TARGET_MADE_NO_CALL, EARLY_COMPLETION, "target-made-no-call") \
X(DELIVERY_NOT_ASKED, EARLY_COMPLETION, "delivery-not-asked") \
X(LENGTH_MISREPORTED, COMPLETION_MISMATCH, "length-differs") \
X(TAG_MISREPORTED, COMPLETION_MISMATCH, "tag-differs") \
X(DATA_MISREPORTED, COMPLETION_MISMATCH, "data-differs") \
X(DATA_UNFLAGGED, COMPLETION_MISMATCH, "data-unflagged") \
X(CONTEXT_LOST, COMPLETION_MISMATCH, "context-lost") \
X(COMPLETED_TWICE, DUPLICATE_COMPLETION, "completed-twice") \
X(NO_OPERATION, DUPLICATE_COMPLETION, "no-operation") \
X(CANCELLED, ERROR_COMPLETION, "cancelled") \
X(TRUNCATED, ERROR_COMPLETION, "truncated") \
X(ACCESS_DENIED, ERROR_COMPLETION, "access-denied") \
X(TIMED_OUT, ERROR_COMPLETION, "timed-out") \
X(NOT_READY, ERROR_COMPLETION, "not-ready") \
X(PEER_LEFT, ERROR_COMPLETION, "peer-left") \
X(OTHER_ERROR, ERROR_COMPLETION, "other-error") \
X(NEVER_ARRIVED, LOST_MESSAGE, "never-arrived") \
X(OTHER_TRANSPORT, UNSEEN_TRAFFIC, "other-transport") \
X(SHARED_MEMORY, UNSEEN_TRAFFIC, "shared-memory") \
X(DEADLOCK, STALL, "deadlock") \
X(ERROR_UNREAD, STALL, "error-unread") \
X(TAG_DIFFERS, STALL, "tag-differs") \
X(TAGGING_DIFFERS, STALL, "tagging-differs") \
X(NO_PROGRESS, STALL, "no-progress") \
X(NO_RECEIVE, STALL, "no-receive") \
X(NO_MESSAGE, STALL, "no-message") \
X(NO_COMPLETION, STALL, "no-completion") \
X(NOT_DELIVERED, STALL, "not-delivered") \
X(PEER_GONE, STALL, "peer-gone") \
X(PEER_DOWN, STALL, "peer-down") \
X(PEER_UNRECORDED, STALL, "peer-unrecorded") \
X(SENDER_LEFT, STALL, "sender-left") \
X(POST_REFUSED, STALL, "post-refused") \
X(POST_DROPPED, STALL, "post-dropped") \
X(CQ_NOT_POLLED, STALL, "cq-not-polled") \
X(NOT_SIGNALLED, STALL, "not-signalled") \
X(ARMED_LATE, STALL, "armed-late") \
X(NOT_ARMED, STALL, "not-armed") \
X(NOT_DRAINED, STALL, "not-drained") \
X(NOT_SOLICITED, STALL, "not-solicited") \
X(EVENTS_UNACKNOWLEDGED, STALL, "events-unacknowledged") \
X(CALL_BLOCKED, STALL, "call-blocked") \
X(COUNTER_LACKS_CAPABILITY, STALL, "counter-lacks-capability") \
X(COUNTER_UNBOUND, STALL, "counter-unbound") \
X(TOO_FEW_OPERATIONS, STALL, "too-few-operations") \
X(NOT_COUNTED, STALL, "not-counted") \
X(REQUEST_UNANSWERED, STALL, "request-unanswered") \
X(REQUEST_UNREAD, STALL, "request-unread") \
X(SHUTDOWN_UNTOLD, STALL, "shutdown-untold") \
X(SHUTDOWN_UNNOTICED, STALL, "shutdown-unnoticed") \
X(DISCONNECT_UNANSWERED, STALL, "disconnect-unanswered") \
X(CM_EVENTS_UNACKNOWLEDGED, STALL, "cm-events-unacknowledged") \
X(NO_EVENT, STALL, "no-event") \
X(COMMUNICATOR_DIFFERS, STALL, "communicator-differs") \
X(COLLECTIVES_DIFFER, STALL, "collectives-differ") \
X(RUNTIME_WAITS, STALL, "runtime-waits") \
X(IDLE, STALL, "idle") \
X(EXITED_WITH_FAILURE, BAD_ENDING, "failed") \
X(WAS_ENDED, BAD_ENDING, "ended") \
X(WRITE_UNORDERED, ORDERING_HAZARD, "write-unordered") \
X(FLAG_UNORDERED, ORDERING_HAZARD, "flag-unordered") \
X(OVERLAP_UNORDERED, ORDERING_HAZARD, "overlap-unordered") \
X(HOLE, BANDWIDTH_ANOMALY, "hole") \
X(STEP_DOWN, BANDWIDTH_ANOMALY, "step-down") \
X(COLLAPSE, BANDWIDTH_ANOMALY, "collapse") \
X(SLOW_PEER, BANDWIDTH_ANOMALY, "slow-peer") \
X(SLOW_READS, BANDWIDTH_ANOMALY, "slow-reads") \
X(UNREADABLE, INCOMPLETE_TAPE, "unreadable") \
X(GAP, INCOMPLETE_TAPE, "gap") \
X(BYPASSED, INCOMPLETE_TAPE, "bypassed") \
X(UNKNOWN_VERSION, INCOMPLETE_TAPE, "unknown-version") \
X(STARTS_LATE, INCOMPLETE_TAPE, "starts-late") \
X(EXTENSION, INCOMPLETE_TAPE, "extension") \
X(SEARCH_LIMIT, INCOMPLETE_TAPE, "search-limit") \
X(ENDED_EARLY, PROVIDER_CHOICE, "ended-early") \
X(NONE_NAMED, PROVIDER_CHOICE, "none-named") \
X(PROVIDERS_DIFFER, PROVIDER_CHOICE, "providers-differ")

enum finding_kind {
#define X(id, ...) FINDING_##id,
	FINDING_KINDS(X)
#undef X
	FINDING_KIND_COUNT
};

enum cause {
	CAUSE_NONE,
#define X(id, ...) CAUSE_##id,
	CAUSES(X)
#undef X
	CAUSE_COUNT
};
/* clang-format on */

/* No finding has SEVERITY_USUAL: in a claim, it asks for that of the kind. */
enum severity { SEVERITY_USUAL, SEVERITY_ERROR, SEVERITY_WARNING, SEVERITY_NOTE };

struct kind_info {
	const char *name;
	enum severity severity;
	enum { NEEDS_WAITS_NEVER, NEEDS_WAITS_IF_ERROR, NEEDS_WAITS_ALWAYS } needs_waits;
	bool repro_can_check;
	uint64_t explains;
};

struct cause_info {
	enum finding_kind kind;
	const char *name;
};

extern const struct kind_info kind_table[FINDING_KIND_COUNT];
extern const struct cause_info cause_table[CAUSE_COUNT];

const char *finding_kind_name(enum finding_kind kind);
/* FINDING_KIND_COUNT if there is none. */
enum finding_kind finding_kind_named(const char *name);
/* The kinds that explain this one, a bit for each. */
uint64_t kinds_explaining(enum finding_kind kind);
