/* The local half; see halves.h. */
#pragma once

#include "check/model/events.h"
#include "check/model/halves.h"

/* local.c */
void local_start(struct model *model, struct process *process);
/* Follows the record at hand. `local_advance` then goes on to the next. */
void local_follow(struct worker *worker, struct process *process);
void local_advance(struct worker *worker, struct process *process);
/* Both, for routine records. */
void local_read_batch(struct worker *worker, struct process *process);
void local_release(struct worker *worker, struct process *process);

/* activity.c */
void activity_follow(const struct reading *reading);
/* Of the call at hand, which may be stamped when it returned. */
int64_t activity_earliest_start(const struct reading *reading);
/* sources.c */
void source_follow_post(const struct reading *reading, struct operation *operation);
void source_follow_completion(struct operation *operation, const struct completion_record *record);
void source_follow_wait(const struct reading *reading, const struct source_record *record);
/* Before each call, while some transmit is undriven. */
void sources_follow_call(const struct reading *reading);
void sources_release(struct worker *worker, struct process *process);
/* ranges.c. The key is a ticket, or in a replay the label of an atomic. */
void range_expect(const struct reading *reading, struct operation *operation, uint64_t key);
void range_follow(const struct reading *reading, const struct range_record *record);
void range_follow_fetch(const struct reading *reading, const struct inspection_record *record);
struct later_sum *later_sum_of(const struct operation *operation, const struct record *record,
			       uint64_t len, uint64_t sum, uint64_t blocks);
void ranges_release(struct worker *worker, struct process *process);
/* queues.c */
/* The program does something else than to poll. True if it had gone long without progress. */
bool wait_break_off(const struct reading *reading);
void queue_progress(struct process *process, struct queue *queue, int64_t now);
/* Calls that never returned have waited until their process ended. */
void queues_finish(struct model *model);

/* owners.c. The endpoint is the one that the entry names, or NULL. */
struct operation *completion_owner(const struct reading *reading, const struct object *queue,
				   struct object *endpoint, const struct completion *entry);

/* operations.c */
void operation_keep_open(const struct reading *reading, struct operation *operation);
void operation_finish(const struct reading *reading, struct operation *operation, int64_t time,
		      bool by_completion);
void operations_release(struct worker *worker, struct process *process);
void touch_note(const struct reading *reading, const struct operation *operation, int64_t time);

static inline uint64_t context_key(const struct object *queue, enum side side, uint64_t context)
{
	return hash_mix(((uintptr_t)queue + side) * 0x9e3779b97f4a7c15 + context);
}

static inline enum side side_of(enum action action)
{
	return action == ACTION_RECEIVE ? SIDE_RECEIVE : SIDE_TRANSMIT;
}

/* A thread that only awaits events says nothing of what its process does. */
static inline bool stands_by(const struct reading *reading)
{
	return call_has(reading->record->call, TRAIT_ALWAYS_WAITS) &&
	       has_several_threads(reading->process);
}

static inline void reading_is_opaque(const struct reading *reading)
{
	if (!is_opaque(reading->process, reading->record->time))
		reading->process->opaque_since = reading->record->time;
}

static inline void reading_succeeds(const struct reading *reading)
{
	reading->process->last_success = reading->record->time;
	reading->process->local->awaits_success = false;
}

static inline void reading_log(const struct reading *reading, struct line line)
{
	line.time = reading->record->time;
	log_add(&reading->process->local->log, line);
}

/* As notice_create, and it goes in the log. */
static inline struct notice *reading_notice(const struct reading *reading, enum notice_kind kind,
					    uint32_t audience, struct operation *operation)
{
	struct notice *notice =
		audience ? notice_create(reading->model->engine, kind, audience, operation, NULL)
			 : NULL;

	if (notice)
		reading_log(reading, (struct line){.kind = LINE_NOTICE, .notice = notice});
	return notice;
}
