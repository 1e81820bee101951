/* The joining half; see halves.h. */
#pragma once

#include "check/model/blocks.h"
#include "check/model/halves.h"

/* round.c: takes every log up to that time, and tells the observers. */
void join_until(struct model *model, int64_t limit);
void join_schedule(struct engine *engine, const struct process *process);
void join_finish(struct model *model, struct process *process);
void join_release(struct worker *worker, struct process *process);
/* destination.c */
void join_destination(struct joining *joining, int64_t limit);
/* When its oldest doubt or unsettled arrival is due, or NEVER. */
int64_t join_due(const struct join *join);
/* route.c */
void route_log(struct worker *worker, struct process *process, int64_t limit);
/* meter.c: for the entries that were routed in this round */
void meter_process(struct worker *worker, struct process *process);

/* matching.c. For a send, or a write that gives its target a completion. */
void matching_expect(const struct joining *joining, struct operation *send);
void matching_settle(const struct joining *joining, struct arrival *arrival);
/* For a doubt whose time is up. False if that has ended it. */
bool matching_try_again(const struct joining *joining, struct arrival *arrival);
/* The messages that have a receive and are not read yet must all stand in its queue. */
void matching_note_load(const struct model *model, const struct receive_queue *receive_queue,
			size_t receives);
void matching_release(struct worker *worker, struct receive_queue *receive_queue,
		      struct join *join);

/* verdicts.c. For a pair in which nothing is known to differ. */
void verdict_on_agreement(struct arrival *arrival);
/* For such a pair, whose completion does not say that it brings the data that was sent. */
void verdict_on_missing_flag(const struct joining *joining, struct arrival *arrival);
/* These read other processes' joining halves, and so are for the end of a round. */
void verdict_examine(const struct model *model, struct arrival *arrival);
void verdict_on_doubt(const struct joining *joining, struct arrival *arrival);
/* Takes the exact place, and whose bytes stand there, from a replay's inspection. */
void mismatch_refine(const struct joining *joining, struct mismatch *mismatch,
		     const struct inspection_record *inspection);
void mismatch_report(const struct joining *joining, struct operation *operation,
		     struct arrival *arrival, const struct mismatch *mismatch);

/* order.c. The second is a later operation of any kind. */
bool in_order(const struct operation *first, const struct operation *second);
bool surely_landed(const struct model *model, const struct operation *first,
		   const struct operation *second);
/* For a read that has ended. */
void order_note_flush(struct join *join, const struct operation *read);
/* What promises that the write is in place when the message, or the flag, arrives. */
enum promise order_promise(const struct join *join, const struct operation *write,
			   const struct operation *message);

/* remote.c: where one-sided operations go */
void remote_post(const struct joining *joining, struct operation *operation);

#define written_each(range, operation) \
	for (struct written *range = \
		     written_first((operation)->target->opened.process, (operation)->local, \
				   (operation)->local + (operation)->len); \
	     range; range = written_first((operation)->target->opened.process, range->end, \
					  (operation)->local + (operation)->len))

/* hazards.c. Before the operation replaces any other. */
void hazards_follow(const struct joining *joining, struct operation *operation);
void hazards_release(struct worker *worker, struct join *join);

/* reads.c */
void read_post(const struct joining *joining, struct operation *read);
void read_judge(const struct joining *joining, struct operation *read);
void readback_judge(const struct joining *joining, struct operation *operation);
/* Whether a write to its range may have landed after its post, and before that time. */
bool read_may_race(const struct model *model, const struct operation *read, int64_t until);

/* atomics.c, in a replay */
void atomic_post(const struct joining *joining, struct operation *atomic);
void atomic_judge_fetch(const struct joining *joining, struct operation *atomic);
void atomic_judge_audit(const struct joining *joining, struct operation *atomic, uint64_t found);

/* snapshots.c. Takes the snapshot over. */
void snapshots_take(const struct joining *joining, struct snapshot *snapshot);
/* For a read that nothing has verified. */
void snapshots_follow_read(const struct joining *joining, struct operation *read);
void snapshots_forget(struct worker *worker, struct join *join, uint64_t region);
void snapshots_release(struct worker *worker, struct join *join);

/* announcements.c. Takes the look over. */
void remote_look(const struct joining *joining, struct look *look);
void remote_judge_look(const struct joining *joining, struct arrival *arrival,
		       const struct look *look);
void remote_inspect(const struct joining *joining, const struct inspection_record *inspection);

/* remote_doubts.c: other bytes were seen in the range of a write or a read */
struct remote_doubt {
	struct link link;
	struct operation *operation;
	enum witness witness;
	struct arrival *arrival;   /* that announced it, or NULL */
	struct operation *told_by; /* as in a mismatch */
	enum occasion occasion;
	enum promise promise;
	bool gives_length;
	struct origin seen;
	int64_t seen_until;
	struct operation *earlier; /* held here, because a write forgets what it replaced */
	struct comparison comparison;
	struct inspection_record inspection;
	int64_t came_later, due;
	bool raced, reposted;
};

/* The operation's doubt, or NULL. */
struct remote_doubt *remote_doubt_of(const struct join *join, const struct operation *operation);
/* Begins one as it is given, unless the operation has one. */
struct remote_doubt *remote_doubt(const struct joining *joining, struct remote_doubt given);
/* For the end of a round. */
void remote_examine(const struct model *model, struct remote_doubt *doubt);
/* A few wrong bytes with right ones behind them, as no write leaves that is only late. */
bool shows_scratch(const struct inspection_record *inspection);
void remote_conclude(const struct joining *joining, struct remote_doubt *doubt);

/* sources.c. Whether the completion that may tell of the source is still worth waiting for. */
bool source_is_awaited(const struct operation *operation, struct origin seen, int64_t now);
enum source source_judge(const struct joining *joining, const struct mismatch *mismatch);

/* writes.c */
/* Keeps a range of a write that is being replaced before it has surely landed. */
void written_bury(const struct joining *joining, struct written range);
void written_put(const struct joining *joining, struct operation *write);
void written_forget_all(struct worker *worker, struct join *join);

/* With a range of that length. Anonymous sums do not add up. */
static inline bool is_comparable(const struct operation *write, uint64_t len)
{
	return range_block_size(len) == range_block_size(write->content.len) ||
	       !tape_setting(write->origin.process->tape, SETTING_ANONYMOUS);
}

static inline int64_t doubt_due(const struct joining *joining, struct origin seen)
{
	return seen.time + HORIZON + joining->model->uncertainty + 1;
}

static inline struct outbox *outbox_for(struct worker *worker, const struct process *process)
{
	struct outbox *outbox = &worker->outboxes[process->index];

	if (!outbox->listed)
		vector_push(&worker->addressees.list, process->index);
	outbox->listed = true;
	return outbox;
}
