/*
 * The inside of the model, which no observer includes.
 *
 * The local half reads a batch of one process's records, pairs its posts with its completions, and
 * writes what concerns others in that process's log. The joining half takes the logs up to the time
 * that all have reached, in rounds of three passes: it routes each process's transmits, pairs them
 * with the arrivals at each destination, and shows the meter what became of them.
 *
 * A pass, like a reading of batches, works on many processes at once, and only one runs at a time.
 * While it pairs, an operation belongs to its destination, and otherwise to the process that posted
 * it. A thread changes only what belongs to the process at hand.
 */
#pragma once

#include "base/agenda.h"
#include "base/depot.h"
#include "base/team.h"
#include "check/model/model.h"
#include "check/model/snapshot.h"
#include "check/model/written.h"

/* A line of a log. It holds a reference to its subject. */
struct line {
	int64_t time;
	enum line_kind {
		/* Operations, which go on to their destination. */
		LINE_POSTED,
		LINE_ENDED,
		LINE_READ_INSPECTED,
		LINE_BROUGHT,
		LINE_READ_BACK,
		LINE_FETCHED,
		/* For the process's own joining half. */
		LINE_ARRIVED,
		LINE_DELIVERED, /* an operation that waited for this process to take its name */
		LINE_LOOKED,
		LINE_SNAPSHOT,
		LINE_INSPECTED,
		LINE_KEYED,
		LINE_FORGOTTEN,
		LINE_ABSENT,
		/* For the observers. */
		LINE_NOTICE,
	} kind;
	uint32_t value; /* of ENDED: whether a completion said so; or a sum */
	union {
		struct operation *operation;
		struct arrival *arrival;
		struct look *look;
		struct snapshot *snapshot;
		struct inspection_record *inspection;
		struct object *region;
		struct notice *notice;
		int64_t since;
		uint64_t len; /* all that is left of an operation in an inbox, once it is joined */
	};
};

struct log {
	VECTOR(struct line) lines;
};

/* What the recorder saw in memory that a message pointed to. */
struct look {
	struct object *region;
	struct arrival *arrival; /* that it followed, until it is joined */
	uint64_t position;
	int64_t time;
	struct content content;
	struct look *next;
};

struct local {
	struct stream stream;
	const struct cursor *next; /* NULL at the end */
	bool next_is_rare;	   /* it is followed with the run standing still */
	bool next_is_odd;	   /* and would be, even if no observer followed all records */
	int64_t batch_began, last_read;
	struct log log;
	size_t routed; /* of the log, in the round at hand */
	uint64_t transfers;
	int64_t whole_until; /* from then on it used objects that the tape lacks */

	bool awaits_success; /* a call of the set-up has failed, so none is routine */
	bool needs_polling, has_helper;
	bool surely_outside;		     /* of any call, since `busy_until` */
	int64_t last_absence;		     /* when it was last seen to be about to make a call */
	VECTOR(struct operation *) undriven; /* transmits whose domain has had no call since */
	int64_t last_transfer;
	struct list unending; /* open operations that nothing will ever end */
	struct index by_context;
	struct touch *touches; /* a ring */
	size_t touch_count, touch_capacity;
	struct map regions;	 /* by local key */
	struct map silent_reads; /* of a replay, by buffer, until it tells what they brought */
	/* Operations that a later record will name, and their keys in order, as a ring. */
	struct map followed;
	VECTOR(uint64_t) followed_keys;
	size_t followed_count;
	VECTOR(struct object *) closed;
	/* For fitting clocks: when it first used each address. */
	VECTOR(struct sighting {
		const struct fabric_address *address;
		int64_t time;
	})
	sightings;
	struct operation *finished[RECENT_CONTEXTS];
};

/* A message of this process that has reached its receiver. */
struct receipt {
	int64_t settled, time, ready;
	struct operation *send;
};

/* What one thread has for one process. */
struct outbox {
	bool listed;
	struct log sent;
	VECTOR(struct receipt) receipts;
};

/* What one process has sent to another. */
struct flow {
	const struct process *sender;
	uint64_t messages;
	int64_t fastest; /* the shortest apparent flight, or NEVER */
	/* Most flows have one channel. The others are in `channels`. */
	uint64_t channel_key;
	struct channel channel;
	struct recent *recent; /* one-sided operations; see hazards.c */
};

struct join {
	struct log inbox;
	uint64_t notices;

	struct index by_sum;
	struct map regions; /* by key */
	struct map flows, channels, flushes;
	struct map last_contents; /* of receive buffers */
	uint64_t searched;	  /* among waiting sends, beyond the usual */
	struct list unsettled, doubted_messages, doubted_writes;
	/* Completed, while this process may have been in no call. */
	VECTOR(struct operation *) suspects;

	struct map region_histories; /* by id; see snapshots.c */
	size_t unexplained_reads;    /* in all of those */

	void *written; /* a tree of the ranges that peers wrote */
	struct list written_by_age;
	/* Writes that others have replaced in that tree, and that may yet land on top of them. */
	VECTOR(struct written) buried;
	int64_t lost_buried; /* when one of those had to be forgotten; or 0 */
	bool forgot_writes;
	/* When a write last replaced one with other bytes, and one from another endpoint; or 0. */
	int64_t last_change, last_contest;
	int64_t last_scattered; /* when a write to several ranges came, which is not followed; or 0
				 */
};

/* In the order in which those of one moment are given. */
enum notice_kind {
	NOTICE_OVERWRITTEN,
	NOTICE_INSERTED,
	NOTICE_POSTED,
	NOTICE_CONTEXT_SHARED,
	NOTICE_COMPLETED,
	NOTICE_FAULTED,
	NOTICE_COMPLETED_EARLY,
	NOTICE_PAIRED,
	NOTICE_RECEIVED_LATE,
	NOTICE_MISREPORTED,
	NOTICE_MISMATCHED,
	NOTICE_SPOILED,
	NOTICE_JUDGED,
	NOTICE_ANNOUNCED,
	NOTICE_FLAGGED,
	NOTICE_UNORDERED,
	NOTICE_KINDS
};

/* Something that observers are to be told. It holds references to its operations and its arrival.
 */
struct notice {
	enum notice_kind kind;
	uint32_t audience; /* a bit for each subscription */
	int64_t time;
	const struct process *process;
	uint64_t number; /* among those of that process */
	struct operation *operation, *other, *third;
	struct arrival *arrival;
	union {
		struct completion completion;
		struct fault fault;
		struct announcement announcement;
		struct mismatch mismatch;
		const struct fabric_address *address;
	};
};

/* Two processes that turn out to be of one run. */
struct meeting {
	const struct process *first, *second;
};

/* What a thread needs for either half. */
struct worker {
	struct engine *engine;
	struct model *model;
	struct tally tally;
	VECTOR(struct notice *) notices;
	struct map addresses;	 /* those that it has seen, to spare the mutex */
	struct outbox *outboxes; /* by process */
	struct indexes addressees;
	VECTOR(struct receipt) receipts; /* of the process at hand */
	/* For the end of the round, when one thread is left. */
	int64_t first_transmit;
	VECTOR(struct meeting) meetings;
	/* References whose last release would reach into the operations of other processes. */
	VECTOR(struct operation *) foreign_operations;
	VECTOR(struct arrival *) foreign_arrivals;
	VECTOR(struct arrival *) new_doubts, ripe_messages;
	VECTOR(struct remote_doubt *) new_write_doubts, ripe_writes;
	struct stock operations, arrivals, flows;
	char apart[64]; /* from the next in the cache */
};

/* The joining half at one destination. */
struct joining {
	struct model *model;
	struct worker *worker;
	struct process *process;
	struct join *join;
	int64_t now;
};

enum { MAX_SUBSCRIPTIONS = 32 };

struct engine {
	struct model_request request;
	const struct api *apis[CALL_COUNT];
	struct {
		struct subscription of;
		size_t memo_at;
	} subscriptions[MAX_SUBSCRIPTIONS];
	unsigned subscription_count;
	uint32_t audiences[NOTICE_KINDS], choosy, all_following, wants_records;
	bool stepwise, keeps_objects;
	struct meter meter;
	size_t meter_memo_at, memo_size;
	size_t batch, history, most_written;

	int64_t joined, latest;
	int64_t last_step, next_step, most_uncertainty;
	struct drift *drifts; /* by clock */
	/* For each process: its next record, when it is to read more, and its next line or doubt.
	 */
	struct agenda unread, refills, unjoined;
	struct indexes readers, round;
	bool *in_round; /* by process */

	struct team team;
	struct worker workers[TEAM_MAX];
	struct depot operations, arrivals, flows;
	pthread_mutex_t mutex; /* for the next three */
	struct map addresses, texts, by_label;
	struct map requests; /* for connections: the callers, by process and handle */
	struct map
		connections; /* requests by process and handle, and ends that await their peers */
};

static inline uint64_t key_in_domain(const struct object *object, uint64_t key)
{
	return hash_pair((uintptr_t)object->grant.domain, key);
}

static inline uint64_t channel_key(const struct operation *send)
{
	return hash_pair((uintptr_t)send->endpoint, (uintptr_t)receive_queue_of(send->target));
}

static inline unsigned member_of(const struct worker *worker)
{
	return (unsigned)(worker - worker->engine->workers);
}

static inline void log_add(struct log *log, struct line line)
{
	vector_push(&log->lines, line);
}

static inline void queue_note_load(struct queue *queue, uint64_t load, const struct operation *last)
{
	if (queue->size && !queue->uncountable && load > queue->size && load > queue->overload) {
		queue->overloaded = queue->overload ? queue->overloaded : last->origin;
		queue->overload = load;
	}
}

/* runs.c: processes that knew of each other are one run. */
void model_join_runs(struct model *model, const struct process *first,
		     const struct process *second);
void runs_start(struct model *model);
void runs_finish(struct model *model);

/* drift.c */
void drift_start(struct model *model);
void drift_note_contact(const struct worker *worker, const struct process *from,
			const struct process *to);
void drift_note_flight(const struct joining *joining, const struct process *from, int64_t flight);
/* Sets the uncertainty for that time. Returns until when it holds. */
int64_t drift_follow(struct model *model, int64_t time);

/* objects.c */
struct object *object_hold(struct object *object);
void object_release(struct object *object);

/* operation.c */
void content_set(struct content *content, uint64_t sum, struct bytes blocks);
void content_keep_bytes(struct content *content, const struct details *details);
struct content content_copy(const struct content *content);
void content_free(struct content *content);
enum unverified unverified_by_sum(uint64_t sum);
/* False if it is beyond the edge of that target's tape. */
bool operation_aim(struct worker *worker, struct operation *operation, struct object *target);
void label_put(struct engine *engine, struct operation *operation);
/* While others are joined too, only among those that went to the target. */
struct operation *label_find(struct engine *engine, uint64_t label, const struct process *target);
void operation_free(struct worker *worker, struct operation *operation);
void foreign_release(struct worker *worker);
void look_free(struct look *look);
void arrival_release(struct worker *worker, struct arrival *arrival);

static inline struct operation *operation_hold(struct operation *operation)
{
	if (operation)
		operation->references++;
	return operation;
}

static inline void operation_release(struct worker *worker, struct operation *operation)
{
	if (operation && !--operation->references)
		operation_free(worker, operation);
}

static inline struct arrival *arrival_hold(struct arrival *arrival)
{
	if (arrival)
		arrival->references++;
	return arrival;
}

static inline void operation_judge(struct operation *operation, enum verdict verdict)
{
	if (verdict > operation->verdict)
		operation->verdict = verdict;
}

/* notices.c. NULL if nobody in the audience listens; else the caller fills in the rest. */
struct notice *notice_create(const struct engine *engine, enum notice_kind kind, uint32_t audience,
			     struct operation *operation, struct arrival *arrival);
/* The same, to be given at the end of the round. */
struct notice *notice_give(const struct joining *joining, enum notice_kind kind, uint32_t audience,
			   struct operation *operation, struct arrival *arrival);
void notices_deliver(struct model *model);
void notices_show_record(const struct model *model, const struct record *record, bool is_rare);
void notices_finish(const struct model *model);
uint32_t notices_followers(const struct engine *engine, const struct operation *operation);

#define EVERYBODY UINT32_MAX
