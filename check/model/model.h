/*
 * One model of a run: its objects, its operations and who talked to whom.
 *
 * The model reads all tapes once, and keeps only what is in flight and a capped history. It settles
 * what happened. Observers, such as the rules, decide what that means, and only read it.
 *
 * Observers are called on one thread, in order of time. Unless one of them follows all records, the
 * model may by then be some thousands of routine records further, so they compare times with `now`.
 */
#pragma once

#include "check/model/operation.h"

/* How long a doubt waits for evidence that clears or explains it. */
#define HORIZON SECOND
/* Shorter waits for a receive are the ordinary race between one who reposts and its sender. */
#define NOTICEABLE (10 * MILLISECOND)

enum nature { NATURE_UNKNOWN, NATURE_STALE, NATURE_CORRUPT };

/* A message, or a completion at the target, that points at a write. */
struct announcement {
	const struct operation *write;
	const struct arrival *arrival;
	uint64_t position;
	enum promise promise;
	bool gives_length, first_after;
};

/* What is known of the source of wrong bytes. */
enum source {
	SOURCE_UNKNOWN,
	SOURCE_CHANGED, /* by the program, in flight */
	/* The rest rule that out. */
	SOURCE_KEPT,
	SOURCE_INJECTED,
	SOURCE_REPLAYED,
	SOURCE_NOT_READ_AGAIN, /* after the post, before the wrong bytes were seen */
	SOURCE_CAME_LATER,
	SOURCE_NEVER_CAME, /* the destination holds what it held before */
};

/* What showed wrong bytes. */
enum witness {
	WITNESS_ARRIVAL, /* a completion, a look that followed one, or a replay of its own accord */
	WITNESS_FLAG,
	WITNESS_ATOMIC,
	/* With these, the target may have stored there. */
	WITNESS_SNAPSHOT,
	WITNESS_READBACK,
	WITNESS_READ,
};

enum certainty {
	CERTAINTY_FULL,
	CERTAINTY_LIKELY,
	CERTAINTY_SUSPECT, /* worth telling only of a run that went wrong */
};

/* Bytes that are not those that were sent. */
struct mismatch {
	const struct operation *operation;
	const struct arrival *arrival; /* NULL for a read, and for a write that nothing announced */
	struct origin seen;
	enum promise promise;
	enum nature nature;
	uint64_t offset, block_end; /* equal where the byte is known */
	uint64_t wrong;		    /* bytes where that is known, else zero */
	const struct operation *stands_there;
	bool zeros, previous_content;
	bool all_blocks_wrong; /* and there are several */
	int64_t sent_before;   /* as in an arrival */
	int64_t came_later;    /* or NEVER */
	enum source source;
	bool reposted; /* in flight, with other bytes */

	enum witness witness;
	enum certainty certainty;
	const struct operation *told_by; /* the flag, or the read */
	enum occasion occasion;		 /* of a snapshot */
	uint64_t value;			 /* that an atomic fetched or left */
	bool some_blocks_right;
	bool is_older_write; /* that stands there, and nothing ordered the two */
};

struct observer {
	/* Every record, with the whole run standing at its time. That is slow. */
	void (*record)(void *self, const struct model *model, const struct record *record);
	/* The same, less the routine ones: good transfers, polls, registrations and addresses. */
	void (*rare_record)(void *self, const struct model *model, const struct record *record);
	void (*faulted)(void *self, const struct model *model, const struct fault *fault);

	/*
	 * Whether the next four are to be called for this operation. With `record`, they
	 * are for all. It is asked at the post, on any thread.
	 */
	bool (*follows)(const struct operation *operation);
	void (*posted)(void *self, const struct model *model, const struct operation *operation);
	/* Also for any that is odd. The operation is NULL when the entry belongs to none. */
	void (*completed)(void *self, const struct model *model, const struct operation *operation,
			  const struct completion *completion);
	/* Also for any message that was truncated or discarded. */
	void (*paired)(void *self, const struct model *model, const struct arrival *arrival);
	/* A pair is final, whether it agrees or was doubted. */
	void (*judged)(void *self, const struct model *model, const struct arrival *arrival);

	/* The provider keeps its state in contexts, and an open operation has this one too. */
	void (*context_shared)(void *self, const struct model *model,
			       const struct operation *earlier, const struct operation *later);
	/*
	 * Its target made no call from before its post until now, and needs one to have the data.
	 * Where a process has failed, also for a write that promised no delivery.
	 */
	void (*completed_early)(void *self, const struct model *model,
				const struct operation *operation);
	/* A work queue's transmit was noticeably long on its way, and is older than its receive. */
	void (*received_late)(void *self, const struct model *model, const struct arrival *arrival);
	/* The pair is certain, and the completion's length, tag, data or its flag is wrong. */
	void (*misreported)(void *self, const struct model *model, const struct arrival *arrival);
	void (*mismatched)(void *self, const struct model *model, const struct mismatch *mismatch);
	/* In place of that, where the program had changed the source. */
	void (*spoiled)(void *self, const struct model *model, const struct mismatch *mismatch);
	void (*announced)(void *self, const struct model *model,
			  const struct announcement *announcement);
	/* The next two only where a process has failed, or an observer has `record`. */
	void (*flagged)(void *self, const struct model *model, const struct operation *write,
			const struct operation *flag);
	/* Their ranges overlap, and the order in which they take effect is open. */
	void (*unordered)(void *self, const struct model *model, const struct operation *earlier,
			  const struct operation *later);
	/* Just before the later one is posted. */
	void (*overwritten)(void *self, const struct model *model, const struct operation *earlier,
			    const struct operation *later);
	void (*inserted)(void *self, const struct model *model,
			 const struct fabric_address *address);
	/* All tapes are read; what is still open is still there. */
	void (*finished)(void *self, const struct model *model);

	size_t memo_size;   /* what it keeps with each operation */
	bool keeps_objects; /* closed ones too, until it has finished */
};

/*
 * Follows every transmit, at little cost: each sender's come in order of time, but on any thread,
 * and while those of other senders come on other threads. One that is not over on arrival is over
 * when its completion is read.
 */
struct meter {
	void (*posted)(void *self, const struct model *model, const struct operation *operation,
		       void *memo);
	/* It could not have been over before `ready`, as when its receive was posted late. */
	void (*over)(void *self, unsigned thread, const struct operation *operation, void *memo,
		     int64_t ready, int64_t time);
	void (*addressed)(void *self, const struct process *target, uint64_t len);
	size_t memo_size;
	void *self;
};

static inline bool is_over_on_arrival(const struct operation *operation)
{
	return operation->action == ACTION_SEND && operation->target;
}

struct subscription {
	const struct observer *observer;
	void *self;
};

struct tally {
	uint64_t operations, verified, mismatched, unverified[UNVERIFIED_COUNT];
};

/* What one endpoint has sent to one receive queue. */
struct channel {
	uint64_t newest_arrived;
	bool proven; /* a message has come as it was sent */
	int64_t last_arrival;
};

struct model {
	const struct tapeset *set;
	bool of_replay;
	bool has_failure; /* some process ended badly */
	/* How far the clocks of two hosts may be apart now; at the end, the most that ever was. */
	int64_t uncertainty;
	struct tally tally;    /* once the model has run */
	struct period traffic; /* from the first transmit, to the last post or completion */

	struct process *processes;
	struct thread_state *threads;
	size_t thread_count;
	VECTOR(struct connection *) listeners;
	int64_t whole_until;	   /* no tape has a gap before this */
	int64_t edge, known_until; /* between these, every tape has everything */

	/* What an observer is being told of. The last two are set only while the run stands still.
	 */
	const struct process *process;
	int64_t now;
	const struct cursor *cursor;
	const struct thread_state *thread;

	struct engine *engine;
};

struct model_request {
	const struct tapeset *set;
	/* That of each call. */
	const struct api *(*api_of)(enum call call);
	/* Zeros take what suits the machine and the tapes. The findings depend on neither. */
	unsigned threads, batch;
	/* Only so many posts and completions of each process are read, unless it is zero. */
	uint64_t sample;
	int64_t uncertainty;
	bool clocks_may_drift; /* so that the uncertainty grows from there */
};

void model_start(struct model *model, const struct model_request *request);
void model_subscribe(struct model *model, const struct observer *observer, void *self);
void model_attach_meter(struct model *model, struct meter meter);
/* Reads the tapes and tells the observers. */
void model_run(struct model *model);
void model_free(struct model *model);

static inline size_t model_size(const struct model *model)
{
	return model->set->tapes.count;
}

struct origin model_origin(const struct model *model, const struct record *record);
/* Zeros at first, and as large as the observer has asked. */
void *operation_memo(const struct model *model, const struct operation *operation,
		     const void *self);
/* Zeros if nothing has arrived. */
struct channel model_channel(const struct operation *send);
/* Whether the first moment is earlier however the two clocks stand. */
bool model_surely_before(const struct model *model, const struct process *first, int64_t earlier,
			 const struct process *second, int64_t later);
