/* An accepted post, and the arrival of a message. */
#pragma once

#include "check/model/objects.h"
#include "format/atomic.h"
#include "format/sums.h"

/* Why a payload is unverified. */
enum unverified {
	UNVERIFIED_UNFINISHED,
	UNVERIFIED_NO_SUMS,
	UNVERIFIED_UNREADABLE,
	UNVERIFIED_AMBIGUOUS,
	UNVERIFIED_DEFERRED,
	UNVERIFIED_SCATTERED,
	UNVERIFIED_NO_TAPE,
	UNVERIFIED_NO_LENGTH,
	UNVERIFIED_SILENT,
	UNVERIFIED_DISCARDED,
	UNVERIFIED_FAILED,
	UNVERIFIED_RACE,
	UNVERIFIED_UNSURE,
	UNVERIFIED_UNANNOUNCED,
	UNVERIFIED_UNKNOWN_CONTENT,
	UNVERIFIED_TOO_LATE,
	UNVERIFIED_NOT_LOOKED_AT,
	UNVERIFIED_CROWDED,
	UNVERIFIED_MAY_BE_STORED,
	UNVERIFIED_NOT_READ_BACK,
	UNVERIFIED_COUNT
};

/* What made a write visible to whoever was told of it. */
enum promise {
	PROMISE_NONE,
	PROMISE_ORDER,
	PROMISE_DELIVERY,
	PROMISE_FENCE,
	PROMISE_FLUSH,
	PROMISE_ARRIVAL, /* the bytes around the wrong ones had come */
	PROMISE_COMPLETION,
};

/* A suspect is unverified, and stays so though another sum of part of it agrees. */
enum verdict { VERDICT_NONE, VERDICT_VERIFIED, VERDICT_SUSPECT, VERDICT_MISMATCHED };

/* The checksums of some bytes, and with --payload full the bytes themselves. */
struct content {
	uint64_t addr, len;
	uint32_t sum, block_count;
	uint32_t *blocks;
	unsigned char *bytes;
};

/* What the recorder summed for a one-sided operation, after its post. */
struct later_sum {
	struct content content;
	int64_t time;
	bool unsure; /* a difference means nothing; or of a write, that it had not landed yet */
	bool joined; /* its destination has come that far */
};

struct operation {
	unsigned references;
	enum action action;
	struct origin origin;
	struct object *endpoint;
	struct fabric_address *address; /* the peer, as the program named it */
	struct object *target;		/* the endpoint that has that name */

	uint64_t len, serial, tag, ignore, data, receive_context;
	int64_t completed, arrived;

	struct content content;
	uint64_t label;
	struct flow *flow;
	uint64_t messages_before; /* in that flow */
	enum verdict verdict;
	enum unverified why_unverified;

	bool tagged, has_data, signalled, multi, peeks, claims, discards;
	bool solicits, injects, fenced, delivery_complete, in_pieces;
	bool is_unreturned;
	bool uncertain;	  /* the call never returned, or its tape may lack its completion */
	bool beyond_edge; /* its target's tape starts later */
	bool failed, cancelled, guessed, interchangeable;
	/* At its completion: what a second sum found, and whether --recheck asked for that. */
	bool source_changed, rechecked;
	bool source_gone;     /* it could no longer be read at `source_lost` */
	bool completed_early; /* its target cannot have had it then */
	bool scattered, announced, doubted, settled_source;
	/* An earlier write to its place may land later: one from elsewhere, or any. */
	bool contested, overtakable;
	/* A receive that was posted to an empty queue, and since when that was so. */
	bool after_none;
	int64_t none_since;
	/* On a work queue: when all transmits before it were known to be over, or NEVER. */
	int64_t first_since;

	uint32_t thread, followers;
	size_t thread_index;
	uint64_t position;
	struct object *completions, *counter;
	uint64_t buf, context;
	uint64_t lowest, highest; /* the bounds of its local buffers */
	uint64_t local_key, number_on_counter;
	uint64_t source_kept; /* so many leading bytes were the same at its completion */
	/* While it was awaited: when its source was last seen as posted, and first otherwise; or
	 * zeros. */
	int64_t source_seen, source_lost;
	/* After its post, the provider cannot have read the source again before this; or zero. */
	int64_t unread_until;

	/* One-sided operations. `local` is the address in the target process. */
	struct object *named;  /* the region that had its key */
	struct object *region; /* the same, if that holds its range */
	uint64_t key, local;
	int64_t overwritten, landed;
	enum promise promise;
	struct operation *earlier; /* the write that this one replaces, or that a read expects */
	struct later_sum *brought, *read_back;
	uint64_t last_fence; /* of its endpoint, which may be itself */
	/* A word that was written behind this write, as a flag would be. */
	bool is_flagged, is_flag;
	enum promise flag_promise;
	uint64_t flag_label;
	/* Of an atomic's first element in a replay: before it, after it, and as it was fetched. */
	struct atomic atomic;
	bool knows_values;
	uint64_t old_value, new_value, fetched;

	struct link open, by_context, waiting, by_sum, counted;
	/* Each observer's own; see operation_memo. */
	uint64_t memos[];
};

struct arrival {
	unsigned references;
	/* Its source was posted again in flight: with other bytes; with those that came. */
	bool reposted, brings_repost;
	bool knows_length, knows_tag, knows_data, consumed_only, raced, unsure, settled;
	bool denies_data; /* its completion could say that it brings data, and does not */
	struct origin origin;
	struct operation *receive, *send; /* for a write with data: no receive, and the write */
	struct operation *slot;		  /* the receive that such a write used up */
	struct place place;
	struct object *completions;
	struct fabric_address *source;
	/* Where the completion says so: who took it, and the number of a datagram's sender. */
	const struct object *taker;
	uint64_t sender_number;
	uint64_t buf, len, tag, data;
	size_t open_receives;
	int64_t due;	      /* while it is unsettled or doubted */
	int64_t polled_until; /* its queue, in vain */
	int64_t previous;     /* the arrival before it from the same sender, or zero */
	int64_t sent_before;  /* when its bytes had gone from the same buffer before, or zero */
	struct content content, before;
	struct look *looks; /* that wait for it to be paired */
	struct inspection_record *inspection;
	struct link link;
};

enum difference { DIFFERS_IN_LENGTH = 1, DIFFERS_IN_TAG = 2, DIFFERS_IN_DATA = 4 };

unsigned envelope_differences(const struct arrival *arrival, const struct operation *send);
bool receive_accepts(const struct operation *receive, const struct operation *send);
/* Whether the send comes from an endpoint that has had that name. */
bool sent_by(const struct fabric_address *address, const struct operation *send);
/* Where local keys are needed: whether its own buffer is in the region of its key. */
bool source_is_registered(const struct operation *operation);
/* The region of the endpoint that holds the range, and the address of the range there. */
struct object *remote_locate(const struct object *endpoint, struct target target, uint64_t *local);

/* At its own endpoint. */
static inline enum counted counted_as(const struct operation *operation)
{
	if (operation->action == ACTION_SEND || operation->action == ACTION_RECEIVE)
		return operation->action == ACTION_SEND ? COUNTED_SENDS : COUNTED_RECEIVES;
	return operation->action == ACTION_READ || call_has(operation->origin.call, TRAIT_FETCHES)
		       ? COUNTED_READS
		       : COUNTED_WRITES;
}

/* The receive that the arrival used up, or NULL. */
static inline const struct operation *receive_used_by(const struct arrival *arrival)
{
	return arrival->receive ? arrival->receive : arrival->slot;
}

static inline bool carries_payload(const struct operation *operation)
{
	return operation->action == ACTION_SEND || operation->action == ACTION_WRITE ||
	       operation->action == ACTION_READ;
}

static inline bool modifies_target(const struct operation *operation)
{
	return operation->action == ACTION_WRITE ||
	       (operation->action == ACTION_ATOMIC && !atomic_only_reads(operation->atomic));
}

static inline bool ranges_overlap(const struct operation *first, const struct operation *second)
{
	return first->local < second->local + second->len &&
	       second->local < first->local + first->len;
}
