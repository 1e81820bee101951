/* An accepted post, and the arrival of a message. Both are counted references. */
#pragma once

#include "check/model/objects.h"
#include "format/sums.h"

enum { MAX_LOOKS = 3 };

/* Why a payload is unverified. */
enum excuse {
	EXCUSE_UNFINISHED,
	EXCUSE_NO_SUMS,
	EXCUSE_UNREADABLE,
	EXCUSE_AMBIGUOUS,
	EXCUSE_DEFERRED,
	EXCUSE_SCATTERED,
	EXCUSE_NO_TAPE,
	EXCUSE_NO_LENGTH,
	EXCUSE_SILENT,
	EXCUSE_DISCARDED,
	EXCUSE_FAILED,
	EXCUSE_RACE,
	EXCUSE_UNSURE,
	EXCUSE_UNANNOUNCED,
	EXCUSE_UNKNOWN_CONTENT,
	EXCUSE_TOO_LATE,
	EXCUSE_NOT_LOOKED_AT,
	EXCUSE_COUNT
};

/* What made a write visible to whoever was told of it. */
enum promise {
	PROMISE_NONE,
	PROMISE_ORDER,
	PROMISE_DELIVERY,
	PROMISE_FENCE,
	PROMISE_FLUSH,
	PROMISE_COMPLETION,
};

enum verdict { VERDICT_NONE, VERDICT_VERIFIED, VERDICT_MISMATCHED };

/* The checksums of some bytes, and with --payload full the bytes themselves. */
struct content {
	uint64_t addr, len;
	uint32_t sum, block_count;
	uint32_t *blocks;
	unsigned char *bytes;
};

/* A record: the index of its thread among those of all tapes, and how many came before it there. */
struct place {
	size_t strand;
	uint64_t position;
};

struct operation {
	unsigned references;
	struct origin origin;
	enum action action;
	uint32_t thread;
	size_t strand;
	uint64_t position, serial;
	struct object *endpoint, *completions, *counter;

	uint64_t buf, len, context, tag, ignore, data, flags, label, lane;
	uint64_t lowest, highest; /* the bounds of its local buffers */
	struct content content;
	bool tagged, has_data, signalled, multi, peeks, claims, discards;
	bool injects, fenced, delivery_complete;
	bool uncertain;	  /* the call never returned, or its tape may lack its completion */
	bool beyond_edge; /* its target's tape starts later */
	bool in_pieces;
	uint64_t lkey, number_on_counter;
	/* A receive that was posted to an empty queue, and since when that was so. */
	bool after_none;
	int64_t none_since;

	struct node *node;	  /* the peer, as the program named it */
	struct object *target;	  /* the endpoint that has that name */
	uint64_t messages_before; /* from this process to that one */

	int64_t completed, arrived;
	bool failed, cancelled, guessed, interchangeable, source_changed;
	enum verdict verdict;
	enum excuse excuse;

	/* One-sided operations. `local` is the address in the target process. */
	struct object *region;
	uint64_t key, local;
	int64_t overwritten, landed;
	enum promise promise;
	bool scattered, announced, doubted, settled_source;
	/* An earlier write to its place may land later: one from elsewhere, or any. */
	bool contested, overtakable;
	struct operation *earlier; /* the write that this one replaces, or that a read expects */
	/* The traffic's own. */
	uint64_t phase;
	struct phase *series; /* where that phase stands, or a later one */
	struct path_row *paths[2];

	/* The guest's own: whoever follows the pass beside the rules. */
	uint64_t number;
	/* The planner's own. */
	uint64_t planned_label;
	unsigned shades_below;
	bool expected;

	struct link open, by_context, waiting, by_sum, counted;
};

struct look {
	struct object *region;
	uint64_t position;
	int64_t time;
	struct content content;
};

struct arrival {
	unsigned references;
	struct origin origin;
	struct operation *receive, *send; /* for a write with data: no receive, and the write */
	struct operation *slot;		  /* the receive that such a write used up, under verbs */
	struct place place;
	struct object *completions;
	struct node *source;
	/* Where the completion says so: the QP that took it, and the number of a datagram's sender.
	 */
	const struct object *taker;
	uint64_t source_qpn;
	uint64_t buf, len, tag, data;
	bool knows_length, knows_tag, knows_data, consumed_only, raced, unsure, settled;
	struct content content, before;
	struct look looks[MAX_LOOKS];
	unsigned look_count;
	struct inspection_record inspection;
	struct link link;
};

void content_set(struct content *content, uint64_t sum, struct bytes blocks);
void content_keep_bytes(struct content *content, const struct details *details);
struct content content_copy(const struct content *content);
void content_free(struct content *content);
enum excuse excuse_for_sum(uint64_t sum);

struct operation *operation_hold(struct operation *operation);
void operation_release(struct model *model, struct operation *operation);
void operation_judge(struct operation *operation, enum verdict verdict);
void arrival_release(struct model *model, struct arrival *arrival);

static inline bool carries_payload(const struct operation *operation)
{
	return operation->action == ACTION_SEND || operation->action == ACTION_WRITE ||
	       operation->action == ACTION_READ;
}
