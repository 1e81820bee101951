/*
 * What a record means, in words that name no API. Each API's folder turns its records into these
 * events, and hands them to the local half of the model.
 */
#pragma once

#include "check/model/objects.h"

/* The record at hand, and whose it is. */
struct reading {
	struct model *model;
	struct process *process;
	struct thread_state *thread;
	const struct cursor *cursor;
	const struct record *record;
	struct worker *worker;
};

struct api {
	/*
	 * Whether the record is one of the many that concern only their own process, which may then
	 * run ahead of the others. At any other, the whole run stands at that record's time.
	 */
	bool (*is_routine)(const struct process *process, const struct record *record);
	void (*translate)(const struct reading *reading);
	enum trait trait; /* that all its calls have */
};

struct opening {
	uint64_t id;
	enum object_kind kind;
	const struct object *parent;
	struct grant grant;
	bool is_domain;
	/* The provider may make progress in a thread of its own. */
	bool has_helper;

	/* An endpoint with a parent of its kind is a part of that one. */
	bool shares_receives, has_receive_context, has_work_queue, listens;
	uint64_t receive_context;
	uint64_t request; /* for a connection, which it answers */

	uint64_t size, set; /* of a queue */
	bool gives_length, gives_data, gives_tag, counts_others;
	enum arming arming;

	unsigned context_bits; /* of an address table */
};

struct registration {
	uint64_t id, parent, replaces;
	struct region region;
	bool has_local_key;
};

enum binds {
	BINDS_SENDS = 1 << COUNTED_SENDS,
	BINDS_RECEIVES = 1 << COUNTED_RECEIVES,
	BINDS_WRITES = 1 << COUNTED_WRITES,
	BINDS_READS = 1 << COUNTED_READS,
	BINDS_PEERS_WRITES = 1 << COUNTED_PEERS_WRITES,
	BINDS_PEERS_READS = 1 << COUNTED_PEERS_READS,
	BINDS_SELECTIVELY = 1 << COUNTED_KINDS,
};

/* An address on the fabric. Keys are equal where the addresses are. */
struct name {
	uint64_t key;
	uint64_t port_key; /* of the same port on any address, or zero */
	bool is_wildcard, is_loopback;
};

/* Only a post's record has its buffers, sums and addresses, which are the same in every API. */
struct post {
	const struct post_record *record;
	uint64_t peer;			/* in the endpoint's table, or PEER_ANY */
	struct fabric_address *address; /* the peer, where the post names it by other means */
	uint64_t key, local_key;
	bool has_data, multi, peeks, claims, discards, injects, fenced, delivery_complete;
	bool asks_for_completion, may_never_start;
	bool solicits;	     /* it wakes a receiver that is armed only for such */
	uint64_t companions; /* other posts of its call, that a refusal would take along */
};

struct poll {
	uint64_t queue;
	bool error_waits, was_woken;
	bool takes_nothing; /* it only makes progress, and does not show the queue to be empty */
	/* A counter's value or its errors, as read; or a value awaited, which it reached or missed.
	 */
	enum { SHOWS_NOTHING, SHOWS_VALUE, SHOWS_ERRORS, SHOWS_THRESHOLD, SHOWS_MISS } shows;
	uint64_t value;
};

struct counter_change {
	uint64_t counter, value;
	bool sets, of_errors;
};

/* Posts that went well or found their queue full, and the opening and closing of a region. */
bool is_usually_routine(const struct process *process, const struct record *record);

struct origin reading_origin(const struct reading *reading);
/* Equal texts give one pointer, which lasts as long as the model. */
const char *reading_intern(const struct reading *reading, struct bytes text);
struct fabric_address *reading_address(const struct reading *reading, struct name name);

/* NULL if the number is taken. */
struct object *follow_open(const struct reading *reading, const struct opening *opening);
void follow_register(const struct reading *reading, const struct registration *registration);
void follow_key(const struct reading *reading, uint64_t region, uint64_t key);
void follow_bind(const struct reading *reading, uint64_t id, uint64_t other_id, unsigned binds);
void follow_resize(const struct reading *reading, uint64_t id, uint64_t size);
void follow_close(const struct reading *reading, uint64_t id);
/* From here on, traffic may pass that is on no tape. */
void follow_bypass(const struct reading *reading);
/* Only this object is used past the recorder; or without one, only some that are not on the tape.
 */
void follow_scoped_bypass(const struct reading *reading, uint64_t id);

/* NULL removes the peer from the table. */
void follow_address(const struct reading *reading, struct object *table, uint64_t peer,
		    struct fabric_address *address);
/* None of these is routine. */
void follow_own_name(const struct reading *reading, struct object *endpoint, struct name name);
void follow_peer_name(const struct reading *reading, struct object *endpoint, struct name name);
void follow_claim(const struct reading *reading, struct object *endpoint,
		  struct fabric_address *address);
void follow_dial(const struct reading *reading, struct object *endpoint,
		 struct fabric_address *address);
void follow_request(const struct reading *reading, struct object *listener, uint64_t request);
/* The endpoint is connected to this peer, without asking it. */
void follow_aim(const struct reading *reading, struct object *endpoint,
		struct fabric_address *address);
/* What was posted is gone, without completions. */
void follow_reset(const struct reading *reading, struct object *endpoint);
void follow_fault(const struct reading *reading, const struct fault *fault);

void follow_post(const struct reading *reading, const struct post *post);
void follow_completion(const struct reading *reading, const struct completion *entry);
void follow_cancel(const struct reading *reading, uint64_t id, uint64_t context);
void follow_poll(const struct reading *reading, const struct poll *poll);
/* Something came from a queue that is no completion. */
void follow_progress(const struct reading *reading, uint64_t queue);
void follow_counter_change(const struct reading *reading, const struct counter_change *change);
