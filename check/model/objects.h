/* Processes and the objects that they open. All of them live as long as the model. */
#pragma once

#include "base/index.h"
#include "check/model/attention.h"
#include "format/details.h"
#include "format/stream.h"

#define NEVER INT64_MAX

enum { MAX_WATCHERS = 8, RECENT_TOUCHES = 1024, RECENT_CONTEXTS = 256 };

enum side { SIDE_TRANSMIT, SIDE_RECEIVE };

/* Who did something, where in the program, and when. */
struct origin {
	struct process *process;
	enum call call;
	uint64_t site;
	int64_t time;
};

enum object_kind {
	KIND_OTHER,
	KIND_ENDPOINT,
	KIND_ADDRESSES,
	KIND_COMPLETIONS,
	KIND_COUNTER,
	KIND_EVENTS,
	KIND_SET,
	KIND_REGION,
	KIND_DEVICE,
	KIND_ROUTE,
};

/* What the provider granted. Objects inherit it from the one that opened them. */
struct grant {
	const char *provider, *device_name;
	struct object *domain;
	struct object *device; /* under verbs, and only there */
	uint64_t order, data_mask, prefix, transmit_depth;
	bool reliable, connected, directed, manual_progress, virtual_addresses;
	bool owns_contexts, needs_polling;
};

/* Anything that can be polled: a completion queue, a counter, an event queue or a set of them. */
struct queue {
	struct attention attention;
	struct origin last_poll;
	int64_t last_progress;
	struct spell long_wait; /* the latest wait that progress ended */
	int64_t error_waits_since;
	bool gives_length, gives_data, gives_tag;
	bool has_silent; /* operations that ought to give no completion report here */
	VECTOR(struct object *) members;

	/* Under verbs: its granted size, and the completions of transmits that are still to be
	 * read. */
	uint64_t size, owed;
	bool uncountable;

	/* A counter names no operation: they are over when it has counted them all. */
	uint64_t value, errors, expected;
	bool counts_others, lacks_base;
	struct list uncounted;
};

/* Where messages wait. Contexts of one endpoint, and endpoints with a shared one, have the same. */
struct mailbox {
	struct list sends, writes, receives;
	unsigned claimed; /* messages that a peek has reserved */
	bool blind;	  /* some receives give no completion */
	bool guessed;	  /* some pair rests on order alone */
	bool murky;	  /* some message may have gone without our knowing which */
	int64_t emptied;  /* when a receive last ended */
};

/* A name on the fabric. Whoever took it last owns it. */
struct node {
	uint64_t key;
	struct object *owner;
	int64_t owned_since;
	struct node *wildcard; /* the same port on any address */
	bool ambiguous;
	struct list early; /* operations posted before it had an owner */
	VECTOR(struct object *) callers;
};

/* Posts that got FI_EAGAIN, and that no accepted post has followed. */
struct refusal {
	uint64_t count;
	struct origin first;
	uint32_t thread;
	size_t strand;
	uint64_t position, peer;
	struct target target; /* of a one-sided operation */
	int64_t last;
};

struct endpoint {
	struct object *root; /* the one that has the name */
	struct object *addresses;
	struct object *completions[2];
	bool selective[2];
	struct object *send_counter, *receive_counter, *write_counter, *read_counter;
	struct object *watchers[MAX_WATCHERS]; /* polling any of these drives its progress */
	unsigned watcher_count;
	struct mailbox own_mailbox, *mailbox;
	uint64_t lane; /* its index among the receive contexts */
	bool shares_receives;

	uint64_t name_key, peer_key;
	struct node *dialled, *peer_node;
	struct object *peer;

	struct refusal refusal[2];
	struct pair *pair;
};

struct addresses {
	struct map nodes; /* by the address that the program uses */
	unsigned lane_bits;
};

struct region {
	uint64_t start, len, key, access;
	uint64_t remote_start; /* what a peer calls the first byte */
	bool scattered;
};

struct object {
	uint64_t id;
	enum object_kind kind;
	struct origin opened;
	int64_t closed;
	struct grant grant;
	union {
		struct endpoint *endpoint;
		struct queue *queue;
		struct addresses *addresses;
		struct region *region;
		struct device *device;
		struct route *route;
	};
};

/* A range of local memory that an operation read or wrote. */
struct touch {
	uint64_t start, end, serial;
	struct spell during;
	uint32_t sum;
	bool writes;
};

/* See activity.h. */
struct episode {
	enum { EPISODE_AWAY, EPISODE_BLOCKED, EPISODE_USAGE } kind;
	struct spell during;
	union {
		struct {
			enum call call;
			uint64_t site;
		} after;
		struct {
			float kept_waiting, asleep, recording;
		} usage;
	};
};

struct process {
	size_t index, first_strand;
	size_t host, run; /* the first process of each */
	struct tape *tape;
	uint64_t scope; /* equal where loopback is the same */
	int64_t whole_until, bypassed, last_seen, end;
	/* Its tape may lack what came before the edge, and after the last copy of its rings. */
	int64_t edge, known_until;
	bool killed, failed;
	bool opaque; /* it has traffic that the model does not follow */
	bool addressed, tried_to_post;
	int64_t last_progress, last_error, busy_until;
	struct origin last_call;
	struct operation *last_transmit;
	VECTOR(struct episode) episodes;
	uint64_t last_serial;

	struct map objects, regions, requests;
	struct list open;     /* operations, oldest first */
	struct list unending; /* those of them that nothing will ever end */
	struct index by_context;
	struct operation *finished[RECENT_CONTEXTS];
	struct touch touches[RECENT_TOUCHES];
	uint64_t touch_count;
	struct map silent_reads;  /* of a replay, by buffer, until it tells what they brought */
	struct map last_contents; /* of receive buffers */
	void *written;		  /* a tree of the ranges that peers wrote */
	bool forgot_writes;
	int64_t last_scattered; /* when a write to several ranges, which are not followed, came; or
				   0 */
};

/* What a thread's next record may refer to. */
struct strand {
	struct details details;
	struct arrival *last_arrival;
	struct origin last_call;
	struct origin blocked; /* in a call that never returned */
	struct object *blocked_on;
};

struct model;

struct object *object_find(const struct process *process, uint64_t id, enum object_kind kind);
struct queue *queue_find(const struct process *process, uint64_t id);
bool object_alive(const struct object *object, int64_t time);

/* NULL if the number is taken. */
struct object *object_create(struct model *model, const struct record *record, uint64_t id,
			     const struct object *parent, enum object_kind kind);
const char *provider_named(struct model *model, struct bytes name);
void endpoint_start(struct object *object);
void endpoint_bind(struct endpoint *endpoint, struct object *other, uint64_t flags);

void objects_open(struct model *model, const struct open_record *record);
void objects_register(struct model *model, const struct region_record *record);
void objects_set_key(struct model *model, const struct control_record *record);
void objects_bind(struct model *model, const struct control_record *record);
void objects_close(struct model *model, const struct control_record *record);
void object_free(void *value);
struct object *region_by_key(const struct object *endpoint, uint64_t key);
struct object *region_by_lkey(const struct object *endpoint, uint64_t lkey);

/* For an address as a peer gives it. */
static inline bool region_holds(const struct region *region, uint64_t addr, uint64_t len)
{
	uint64_t offset = addr - region->remote_start;

	return offset <= region->len && len <= region->len - offset;
}
