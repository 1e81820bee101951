/*
 * One model of a run: its objects, its operations and who talked to whom.
 *
 * The model reads all tapes once, in order of time, and keeps only what is in flight and a capped
 * history. It settles what happened; observers, such as the rules and the replay's planner, decide
 * what that means.
 */
#pragma once

#include "base/pool.h"
#include "check/model/operation.h"

/* How long a doubt waits for evidence that clears or explains it. */
#define HORIZON SECOND

enum nature { NATURE_UNKNOWN, NATURE_STALE, NATURE_CORRUPT };

/* A message, or a completion at the target, that points at a write. */
struct announcement {
	struct operation *write;
	struct arrival *arrival;
	uint64_t position;
	enum promise promise;
	bool gives_length, first_after;
};

/* Bytes that are not those that were sent. */
struct mismatch {
	struct operation *operation;
	const struct arrival *arrival; /* NULL for a read, and for a write that nothing announced */
	struct origin seen;
	enum promise promise;
	enum nature nature;
	uint64_t offset, block_end; /* equal where the byte is known */
	uint64_t wrong;		    /* bytes where that is known, else zero */
	const struct operation *stands_there;
	bool zeros, previous_content;
	int64_t came_later; /* or NEVER */
};

struct observer {
	void (*record)(void *self, struct model *model, const struct record *record);
	/* The same, less what a healthy run makes by the million: good posts and completions, and
	 * empty polls. */
	void (*rare_record)(void *self, struct model *model, const struct record *record);
	void (*posted)(void *self, struct model *model, struct operation *operation);
	/* The operation is NULL when the entry belongs to none. */
	void (*completed)(void *self, struct model *model, struct operation *operation,
			  const struct completion_record *entry);
	void (*paired)(void *self, struct model *model, const struct arrival *arrival);
	/* A pair is final, whether it agrees or was doubted. */
	void (*judged)(void *self, struct model *model, const struct arrival *arrival);
	/* The pair is certain, and the completion's length, tag or data is not the send's. */
	void (*misreported)(void *self, struct model *model, const struct arrival *arrival);
	void (*mismatched)(void *self, struct model *model, const struct mismatch *mismatch);
	void (*announced)(void *self, struct model *model, const struct announcement *announcement);
	void (*overwritten)(void *self, struct model *model, struct operation *earlier,
			    struct operation *later);
	void (*inserted)(void *self, struct model *model, struct node *node);
	/* All tapes are read; what is still open is still there. */
	void (*finished)(void *self, struct model *model);
};

#define EVENT_INDEX(event) (offsetof(struct observer, event) / sizeof(void (*)(void)))

enum { EVENT_COUNT = EVENT_INDEX(finished) + 1 };

struct subscription {
	const struct observer *observer;
	void *self;
};

struct tally {
	uint64_t operations, verified, mismatched, unverified[EXCUSE_COUNT];
};

/* What one endpoint has sent to one mailbox, or one process to another. */
struct channel {
	uint64_t messages, newest_arrived;
	bool proven; /* a message has come as it was sent */
	int64_t last_arrival;
	int64_t flush_posted,
		flush_completed; /* the latest read that ordering puts behind writes */
};

struct model {
	const struct tapeset *set;
	bool of_replay;
	/* How far the clocks of two hosts may still be apart. */
	int64_t uncertainty;
	VECTOR(struct subscription) subscriptions[EVENT_COUNT];
	/* Records come and go by the million, so their memory is used again. */
	struct pool operations, arrivals;
	struct tally tally;

	struct process *processes;
	struct strand *strands;
	size_t strand_count;
	int64_t whole_until; /* no tape has a gap before this */

	int64_t edge, known_until; /* between these, every tape has everything */

	/* The record at hand. */
	const struct cursor *cursor;
	struct process *process;
	struct strand *strand;
	int64_t now;

	struct map nodes, channels, by_label;
	struct index by_sum;
	struct list unsettled, doubted_messages, doubted_writes, written;
	struct map providers; /* their names, so that equal ones are one pointer */
	size_t episode_count;
};

#define NOTIFY(model, event, ...) \
	vector_each(subscription, &(model)->subscriptions[EVENT_INDEX(event)]) \
	subscription->observer->event(subscription->self, model, ##__VA_ARGS__)

void model_start(struct model *model, const struct tapeset *set);
void model_subscribe(struct model *model, const struct observer *observer, void *self);
/* Reads the tapes and tells the observers. The tally is complete afterwards. */
void model_run(struct model *model);
void model_free(struct model *model);

static inline size_t model_size(const struct model *model)
{
	return model->set->tapes.count;
}

/* Processes that knew of each other are one run. */
void model_join_runs(struct model *model, const struct process *first,
		     const struct process *second);
struct origin model_origin(const struct model *model, const struct record *record);
struct channel *model_channel(struct model *model, const void *from, const void *to);
/* Whether the first moment is earlier however the two clocks stand. */
bool model_surely_before(const struct model *model, const struct process *first, int64_t earlier,
			 const struct process *second, int64_t later);
