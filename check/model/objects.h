/* Processes and the objects that they open. */
#pragma once

#include "base/index.h"
#include "check/model/poll_history.h"
#include "format/details.h"
#include "format/runtimes.h"
#include "format/stream.h"

#include <stdatomic.h>

#define NEVER INT64_MAX

enum { MAX_WATCHERS = 8, RECENT_CONTEXTS = 256 };
/* A program that outlives more pairs of operations with one context shares it on purpose. */
enum { MAX_LOOKALIKES = 4 };

enum side { SIDE_TRANSMIT, SIDE_RECEIVE };

/* What a counter can be bound for. */
enum counted {
	COUNTED_SENDS,
	COUNTED_RECEIVES,
	COUNTED_WRITES,
	COUNTED_READS,
	COUNTED_PEERS_WRITES,
	COUNTED_PEERS_READS,
	COUNTED_KINDS
};

/* Who did something, where in the program, and when. */
struct origin {
	struct process *process;
	enum call call;
	uint64_t site;
	int64_t time;
};

/* A record: the index of its thread among those of all tapes, and how many came before it there. */
struct place {
	size_t thread_index;
	uint64_t position;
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

enum relation { WRITE_AFTER_WRITE, READ_AFTER_WRITE, WRITE_AFTER_READ, RELATION_COUNT };

/* How many of two one-sided operations are atomics, as bits. */
enum { AMONG_PLAIN = 1 << 0, AMONG_MIXED = 1 << 1, AMONG_ATOMICS = 1 << 2, AMONG_ALL = 7 };

/* What may not overtake what, from one endpoint to one target. */
struct order {
	bool send_after_write;
	uint8_t among[RELATION_COUNT];
	uint64_t longest[RELATION_COUNT]; /* of either operation */
};

/* What the provider granted. Objects inherit it from the one that opened them. */
struct grant {
	const char *provider, *device_name;
	struct object *domain, *device;
	uint64_t data_mask, prefix, transmit_depth, receive_depth;
	struct order order;
	bool reliable, connected, directed, manual_progress, virtual_addresses;
	bool owns_contexts;
	bool needs_polling; /* nothing lands unless its process is in a call */
	bool needs_local_keys;
	bool pins_pages; /* data moves through the pages that a buffer had when it was registered */
	bool counts_peers;    /* a counter may be bound for their reads and writes */
	bool hears_strangers; /* it keeps no table of those who may send to it */
};

/* Anything that can be polled: a completion queue, a counter, an event queue or a set of them. */
struct queue {
	int64_t last_progress, error_waits_since;
	bool gives_length, gives_data, gives_tag;
	bool has_silent; /* operations that ought to give no completion report here */
	struct origin last_poll;
	VECTOR(struct object *) members;
	/*
	 * Where a set only wakes its sleeper, that sleep does not show the queue to be empty, and
	 * is a wait for the queue only while it is armed.
	 */
	enum arming { NEEDS_NO_ARMING, UNARMED, ARMED, ARMED_FOR_SOLICITED } arming;
	int64_t seen_empty;
	int64_t driven_until; /* by polls that can take no entry */

	/* Its size if that is known, and the completions of transmits that are still to be read. */
	uint64_t size, owed;
	bool uncountable;
	/* The most that it had to hold beyond its size, and the first post too many. */
	uint64_t overload;
	struct origin overloaded;

	/* A counter names no operation: they are over when it has counted them all. */
	uint64_t value, errors, expected;
	uint64_t awaited; /* by the last wait for a value, if that was not reached */
	int64_t awaited_since;
	int64_t last_read; /* of its value */
	bool counts_others, counts_region, lacks_base;
	struct list uncounted;

	struct period long_wait; /* the latest wait that progress ended */
	struct poll_history polls;
};

/* Where messages wait. Contexts of one endpoint, and endpoints with a shared one, have the same. */
struct receive_queue {
	/* The local half's. */
	struct list receives;
	unsigned claimed;    /* messages that a peek has reserved */
	int64_t blind_since; /* some receives give no completion */
	int64_t emptied;     /* when a receive last ended */
	size_t most_posted;

	/* The joining half's. */
	struct list sends, writes;
	size_t unsummed; /* of those sends */
	bool guessed;	 /* some pair rests on order alone */
	bool crowded;	 /* too many sends waited for all to be tried */
	bool lost_track; /* some message may have gone without our knowing which */
};

/* A name on the fabric. Whoever took it last owns it. */
struct fabric_address {
	uint64_t key;
	struct object *owner;
	int64_t owned_since;
	struct fabric_address *wildcard; /* the same port on any address */
	bool ambiguous;
	const struct object *rival; /* a work queue that had the name too, when its owner took it */
	struct list early;	    /* operations posted before it had an owner */
	VECTOR(struct object *) callers;
};

/* Posts that found their queue full, and that no accepted post has followed. */
struct refusal {
	uint64_t count;
	struct origin first;
	uint32_t thread;
	size_t thread_index;
	uint64_t position, peer;
	struct target target; /* of a one-sided operation */
	int64_t last;

	/* These outlast the count. What the queue held then, and how much of it was unsignalled. */
	uint64_t held, unsignalled;
	struct refused_post {
		uint64_t context, buf;
		uint64_t slots; /* that it needs at once */
	} post;
	bool abandoned; /* no post with its context has been accepted since */
	bool may_retry; /* it or an earlier one seems to have been tried again */
};

/* Of an endpoint whose transmits end in the order of their posts, and which flushes after an error.
 */
struct work_queue {
	uint64_t number;       /* by which a datagram names its sender */
	struct list transmits; /* the open ones */
	struct origin first_error;
	bool ready;
	bool drained;  /* the program asked for the flush */
	bool solicits; /* some transmit of it did */
	uint64_t flushed, resets;
	uint64_t unsignalled;		     /* its latest transmits, in a row */
	int64_t first_read, last_completion; /* or zeros */
};

struct endpoint {
	struct object *root; /* the one that has the name */
	struct object *addresses, *events;
	struct object *completions[2];
	bool selective[2], shares_receives, listens;
	struct object *counters[COUNTED_KINDS];
	uint64_t messages_sent_here;
	uint64_t last_fence;		/* the serial of that operation */
	uint64_t counts[COUNTED_KINDS]; /* of operations, whether a counter is bound or not */
	struct receive_queue *receive_queue;
	uint64_t receive_context; /* its index among the receive contexts */
	struct work_queue *work_queue;
	struct object *peer;
	struct fabric_address *dialled, *peer_address;
	struct receive_queue own_receive_queue;
	struct refusal refusal[2];

	uint64_t name_key, peer_key;
	VECTOR(const struct fabric_address *) names;
	struct object *watchers[MAX_WATCHERS]; /* polling any of these drives its progress */
	unsigned watcher_count;
};

struct addresses {
	struct map by_peer; /* by the address that the program uses */
	unsigned context_bits;
};

enum right {
	RIGHT_REMOTE_READ = 1 << 0,
	RIGHT_REMOTE_WRITE = 1 << 1,
	RIGHT_REMOTE_ATOMIC = 1 << 2,
	RIGHT_LOCAL_WRITE = 1 << 3,
};

struct region {
	uint64_t start, len, key, local_key;
	uint64_t remote_start; /* what a peer calls the first byte */
	unsigned rights;
	bool scattered;
	bool relaxed; /* a write to it may overtake earlier ones */
};

/* Closed regions and routes are forgotten after a while, unless an observer keeps objects. */
struct object {
	uint64_t id;
	enum object_kind kind;
	_Atomic unsigned references;
	union {
		struct endpoint *endpoint;
		struct queue *queue;
		struct addresses *addresses;
		struct region *region;
	};
	struct origin opened;
	int64_t closed;
	bool is_bypassed; /* the program uses it past the recorder, so the model leaves it out */
	struct grant grant;
	struct connection *connection; /* or NULL; see connections.h */
	void *details;		       /* its API's own, in one allocation */
};

/* A range of local memory that an operation read or wrote. */
struct touch {
	uint64_t start, end, serial;
	struct period during;
	uint32_t sum;
	bool writes;
};

/* See activity.h. */
struct episode {
	enum { EPISODE_AWAY, EPISODE_BLOCKED, EPISODE_USAGE } kind;
	struct period during;
	union {
		struct {
			enum call call;
			uint64_t site;
		} after;
		struct {
			float kept_waiting, asleep, recording;
		} usage;
		bool is_one_call;
	};
};

struct process {
	size_t index, first_thread;
	size_t host, run; /* the first process of each */
	struct tape *tape;
	uint64_t scope; /* equal where loopback is the same */
	int64_t whole_until, bypassed, last_seen, end;
	/* Its tape may lack what came before the edge, and after the last copy of its rings. */
	int64_t edge, known_until;
	struct origin started;
	struct tag_reader tags;
	int64_t last_result;
	bool has_received, answers; /* its first transmit came after a message */
	int64_t told_to_stop;	    /* from then on, its waits and its progress do not count */
	/* It did not end by its own choice, or still runs; it did not end well. */
	bool killed, failed;
	int64_t forgetful_since; /* closed regions have been forgotten */
	bool has_unseen_objects; /* a driver has made them, or has opened them up */
	int64_t opaque_since;	 /* it has traffic that the model does not follow */
	bool addressed, tried_to_post;
	bool reads_back; /* so its times are not the program's own */
	int64_t last_progress, last_success, last_error, busy_until;
	struct origin last_call;
	struct operation *last_transmit;
	/* The longest wait that progress ended, and the last that the program itself broke off. */
	int64_t longest_wait;
	struct period broken_wait;
	struct operation *abandoned; /* the receive that it cancelled then */
	/* Its last peek that found nothing, and the first such since anything else moved. */
	struct operation *vain_peek;
	int64_t peeking_since, peeked_until;
	int64_t first_inject; /* or zero */
	/* The last write or atomic of a peer, and since when those have come without a long pause.
	 */
	struct operation *last_written;
	int64_t written_since;
	uint64_t last_serial;
	/* Unlike operations that were open at once with one context, and completed in one queue. */
	struct {
		uint64_t count, serial; /* of such pairs; the process's last at the latest */
		struct operation *earlier, *later;
	} lookalikes;
	struct map objects;
	struct list open; /* operations, oldest first */
	VECTOR(struct episode) episodes;
	VECTOR(struct connection *) connections; /* oldest first */

	struct local *local; /* see halves.h */
	struct join *join;
};

/* What a thread's next record may refer to. */
struct thread_state {
	struct details details;
	struct arrival *last_arrival;
	struct snapshot *snapshot; /* whose parts are still coming */
	struct origin last_call;
	/* Until it was told to stop: its last call with a site, and since when it called from
	 * there. */
	struct origin last_site;
	int64_t at_site_since, busy_until;
	/* Its polls since anything moved or it paused, and when those began. */
	uint64_t polls;
	int64_t polling_since;
	struct origin blocked; /* in a call that never returned */
	uint64_t blocked_position;
	/* A poll that never returned, even in a thread that only stands by. */
	struct origin blocked_poll;
	struct object *blocked_on;
};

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

/* An entry of a completion queue. Some say nothing of what they end. */
struct completion {
	/* For an observer, only if the entry is a failure or it follows all records. */
	const struct completion_record *record;
	uint64_t queue, context;
	uint64_t endpoint, sender_number; /* where the entry names them */
	uint64_t peer, len;
	enum failure failure;
	bool of_transmit, of_receive, of_peers_write, of_peers_read;
	bool says_kind, one_sided, of_read, says_tagged, says_untagged, has_data;
	bool releases, only_releases; /* a buffer for many messages */
	bool may_end_receive;	      /* although it is of a peer's write */
	bool may_lack_context;
	bool empties_queue;    /* its poll had room for more */
	bool endpoint_is_gone; /* or was never named */
	bool queue_has_silent; /* as of then */
	/* The last operation that had the context, if none is open and it is still remembered. */
	const struct operation *ended_before;
};

/* An error that belongs to no operation. */
struct fault {
	const struct record *record;
	uint64_t about; /* an object, or zero */
	enum failure failure;
	bool caused_by_peer; /* by a bad request */
};

struct model;

struct object *object_find(const struct process *process, uint64_t id, enum object_kind kind);
struct queue *queue_find(const struct process *process, uint64_t id);
bool object_alive(const struct object *object, int64_t time);
/* The latest region of the endpoint's domain that has the key. */
struct object *region_by_key(const struct object *endpoint, uint64_t key);
struct object *region_by_local_key(const struct object *endpoint, uint64_t key);
/* The endpoint that a connected work queue names, alive or not. */
struct object *work_queue_peer(const struct object *endpoint);
/* Whether it has a work queue that can no longer carry traffic. */
bool work_queue_is_down(const struct object *endpoint);

static inline bool is_queue(enum object_kind kind)
{
	return kind == KIND_COMPLETIONS || kind == KIND_COUNTER || kind == KIND_EVENTS ||
	       kind == KIND_SET;
}

/*
 * That make calls. One thread of a tape stands for the records that belong to none, and in a replay
 * another only starts and ends the worker.
 */
static inline bool has_several_threads(const struct process *process)
{
	return process->tape->threads.count > 2U + tape_is_of_replay(process->tape);
}

static inline bool peeks_in_vain(const struct process *process)
{
	return process->vain_peek && process->peeking_since >= process->last_progress &&
	       process->peeked_until > process->busy_until - WAITING;
}

static inline bool is_opaque(const struct process *process, int64_t time)
{
	return process->opaque_since <= time;
}

static inline struct work_queue *work_queue_of(const struct object *object)
{
	return object && object->kind == KIND_ENDPOINT ? object->endpoint->work_queue : NULL;
}

static inline struct receive_queue *receive_queue_of(const struct object *endpoint)
{
	return endpoint->endpoint->root->endpoint->receive_queue;
}

/* The endpoint, or the shared queue, in which the receives of this endpoint wait. */
static inline const struct object *receive_queue_owner(const struct object *endpoint)
{
	const char *receive_queue = (const char *)receive_queue_of(endpoint);

	return ((const struct endpoint *)(receive_queue -
					  offsetof(struct endpoint, own_receive_queue)))
		->root;
}

static inline bool receive_queue_is_blind(const struct receive_queue *receive_queue)
{
	return receive_queue->blind_since != NEVER;
}

/* For an address as a peer gives it. */
static inline bool region_holds(const struct region *region, uint64_t addr, uint64_t len)
{
	uint64_t offset = addr - region->remote_start;

	return offset <= region->len && len <= region->len - offset;
}
