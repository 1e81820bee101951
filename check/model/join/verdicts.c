/* What a pair of a send and an arrival says about the payload and the completion. */
#include "check/model/join/join.h"
#include "check/model/names.h"
#include "check/model/races.h"
#include "format/pattern.h"

#include <sys/param.h>

/* A few wrong bytes among right ones are no late or missing part. */
enum { FEW_BYTES = 8 };
/* News takes longer than this to go to another host's program and back. */
#define ROUND_TRIP (2 * MICROSECOND)

void verdict_on_agreement(struct arrival *arrival)
{
	struct operation *send = arrival->send;
	const struct content *sent = &send->content, *found = &arrival->content;

	if (arrival->consumed_only || (arrival->knows_length && arrival->len < send->len &&
				       arrival->receive && arrival->len == arrival->receive->len))
		send->why_unverified = UNVERIFIED_DISCARDED;
	else if (!sum_known(sent->sum) || !sum_known(found->sum))
		send->why_unverified =
			unverified_by_sum(sum_known(sent->sum) ? found->sum : sent->sum);
	else if (sent->sum == found->sum || comparison_agrees(compare_messages(sent, found, NULL)))
		operation_judge(send, VERDICT_VERIFIED);
	else
		send->why_unverified = UNVERIFIED_NO_LENGTH;
}

/* A replay leaves out the bytes that it sends, if they follow from their label. */
static const unsigned char *bytes_sent(const struct operation *send,
				       unsigned char room[PATTERN_SHORT])
{
	if (send->content.bytes || !send->label || send->content.len > PATTERN_SHORT)
		return send->content.bytes;
	pattern_fill(room, send->content.len, send->label, 0);
	return room;
}

static void find_exact_byte(struct mismatch *mismatch, const struct operation *send,
			    const struct content *found)
{
	unsigned char room[PATTERN_SHORT];
	const unsigned char *sent = bytes_sent(send, room);

	for (uint64_t at = sent ? MIN(send->content.len, found->len) : 0; at--;) {
		if (sent[at] != found->bytes[at]) {
			mismatch->offset = mismatch->block_end = at;
			mismatch->wrong++;
		}
	}
}

void mismatch_refine(const struct joining *joining, struct mismatch *mismatch,
		     const struct inspection_record *inspection)
{
	const struct operation *operation = mismatch->operation;
	bool own = inspection->label == operation->label;

	if (own && !inspection->wrong)
		return;
	mismatch->offset = mismatch->block_end = own ? inspection->offset : 0;
	mismatch->wrong = own ? inspection->wrong : inspection->len;
	mismatch->stands_there = label_find(joining->model->engine,
					    own ? inspection->found : inspection->label, NULL);
	if (mismatch->stands_there == operation)
		mismatch->stands_there = NULL;
	if (mismatch->stands_there && operation->action == ACTION_WRITE)
		mismatch->nature = NATURE_STALE;
	else if (mismatch->nature == NATURE_UNKNOWN && mismatch->stands_there)
		mismatch->nature = NATURE_CORRUPT;
}

void mismatch_report(const struct joining *joining, struct operation *operation,
		     struct arrival *arrival, const struct mismatch *mismatch)
{
	enum source source = mismatch->source ? mismatch->source : source_judge(joining, mismatch);
	bool spoiled = source == SOURCE_CHANGED;

	if (spoiled || mismatch->reposted) {
		operation->why_unverified = UNVERIFIED_RACE;
	} else if (mismatch->certainty == CERTAINTY_FULL) {
		operation_judge(operation, VERDICT_MISMATCHED);
	} else {
		operation_judge(operation, VERDICT_SUSPECT);
		operation->why_unverified = UNVERIFIED_MAY_BE_STORED;
	}
	if (mismatch->reposted && !spoiled)
		return;

	struct notice *notice = notice_give(joining, spoiled ? NOTICE_SPOILED : NOTICE_MISMATCHED,
					    EVERYBODY, operation, arrival);

	if (notice) {
		notice->mismatch = *mismatch;
		notice->mismatch.source = source;
		notice->other =
			operation_hold((struct operation *)(uintptr_t)mismatch->stands_there);
		notice->third = operation_hold((struct operation *)(uintptr_t)mismatch->told_by);
	}
}

static void report_mismatch(const struct joining *joining, struct arrival *arrival,
			    struct comparison comparison)
{
	struct operation *send = arrival->send;
	struct mismatch mismatch = {.operation = send,
				    .arrival = arrival,
				    .seen = arrival->origin,
				    .promise = PROMISE_COMPLETION,
				    .offset = comparison.first_bad,
				    .block_end = comparison.first_bad_end,
				    .zeros = comparison.zeros,
				    .previous_content = comparison.as_earlier,
				    .all_blocks_wrong = comparison_all_bad(comparison),
				    .sent_before = arrival->sent_before,
				    .came_later = NEVER,
				    .source = arrival->brings_repost ? SOURCE_CHANGED
								     : SOURCE_UNKNOWN,
				    .reposted = arrival->reposted};

	if (comparison.zeros || comparison.as_earlier || arrival->sent_before)
		mismatch.nature = NATURE_STALE;
	else if (comparison.good_after_bad && comparison.unlike_earlier)
		mismatch.nature = NATURE_CORRUPT;
	if (arrival->content.bytes)
		find_exact_byte(&mismatch, send, &arrival->content);
	if (arrival->inspection)
		mismatch_refine(joining, &mismatch, arrival->inspection);
	if (mismatch.nature == NATURE_UNKNOWN && mismatch.wrong && mismatch.wrong <= FEW_BYTES &&
	    mismatch.wrong * 2 <= send->content.len &&
	    mismatch.offset + mismatch.wrong < send->content.len)
		mismatch.nature = NATURE_CORRUPT;
	mismatch_report(joining, send, arrival, &mismatch);
}

static bool buffer_raced(const struct arrival *arrival)
{
	const struct operation *receive = arrival->receive;
	uint64_t start = receive->multi ? arrival->buf : receive->lowest;
	uint64_t end = receive->multi ? start + arrival->len : receive->highest;

	return races_overwritten(receive->origin.process, start, end,
				 (struct period){receive->origin.time, arrival->origin.time},
				 receive) ||
	       races_written_by_peer(receive->origin.process, start, end, arrival->origin.time);
}

void verdict_examine(const struct model *model, struct arrival *arrival)
{
	const struct operation *send = arrival->send;
	int64_t time = arrival->origin.time + model->uncertainty;
	bool differs = send && send->content.sum != arrival->content.sum;

	arrival->raced = differs && (buffer_raced(arrival) || races_source_overwritten(send, time));
	arrival->reposted = differs && races_source_reposted(send, time, SUM_OFF);
	arrival->brings_repost = arrival->reposted && sum_known(arrival->content.sum) &&
				 races_source_reposted(send, time, arrival->content.sum);
	arrival->sent_before =
		differs && sum_known(arrival->content.sum)
			? races_source_posted_before(model, send, arrival->content.sum)
			: 0;
}

/*
 * The sender had been promised that the data was in place, and may have told the receiver by any
 * means. A receiver that then still polled in vain was not counting on that. An acknowledgement on
 * a work queue promises nothing about the receiver's memory.
 */
static bool may_have_been_used(const struct model *model, const struct arrival *arrival)
{
	const struct operation *send = arrival->send;

	if (send->origin.process->host != arrival->origin.process->host &&
	    arrival->origin.time - ROUND_TRIP < arrival->polled_until)
		return false;
	return send->delivery_complete && !work_queue_of(send->endpoint) &&
	       send->completed != NEVER &&
	       !model_surely_before(model, arrival->origin.process, arrival->origin.time,
				    send->origin.process, send->completed) &&
	       !model_surely_before(model, send->origin.process, send->completed,
				    arrival->origin.process, arrival->polled_until);
}

/* The message may be another's: from a process without a tape, or one that we paired wrongly. */
static bool pair_is_certain(const struct model *model, const struct arrival *arrival)
{
	const struct operation *send = arrival->send;
	const struct grant *grant = &send->endpoint->grant;

	if (arrival->unsure || send->uncertain)
		return false;
	if (grant->hears_strangers && !arrival->sender_number)
		return false;
	if (grant->connected || (arrival->source && sent_by(arrival->source, send)))
		return arrival->origin.time + model->uncertainty <
		       MIN(send->origin.process->whole_until, arrival->origin.process->whole_until);
	return arrival->origin.time + model->uncertainty < model->whole_until &&
	       names_all_known(send->target);
}

/* The flag has no part in pairing, so that a provider that always drops it raises no doubts. */
void verdict_on_missing_flag(const struct joining *joining, struct arrival *arrival)
{
	const struct operation *send = arrival->send;

	/* Data of zero does not tell this message from a like one that had none. */
	if (send->endpoint->grant.data_mask && !send->interchangeable && !send->uncertain &&
	    (arrival->data || (send->len && send->verdict == VERDICT_VERIFIED &&
			       arrival->origin.time < joining->model->whole_until)))
		notice_give(joining, NOTICE_MISREPORTED, EVERYBODY, NULL, arrival);
}

void verdict_on_doubt(const struct joining *joining, struct arrival *arrival)
{
	struct operation *send = arrival->send;
	struct comparison comparison =
		compare_messages(&send->content, &arrival->content, &arrival->before);

	if (!comparison.bad)
		verdict_on_agreement(arrival);
	if (arrival->raced || (arrival->reposted && !comparison.bad))
		send->why_unverified = UNVERIFIED_RACE;
	else if (!pair_is_certain(joining->model, arrival))
		send->why_unverified = receive_queue_of(send->target)->crowded ? UNVERIFIED_CROWDED
									       : UNVERIFIED_UNSURE;
	else if (comparison.bad && may_have_been_used(joining->model, arrival))
		send->why_unverified = UNVERIFIED_TOO_LATE;
	else if (comparison.bad)
		report_mismatch(joining, arrival, comparison);
	else if (envelope_differences(arrival, send))
		notice_give(joining, NOTICE_MISREPORTED, EVERYBODY, NULL, arrival);
	notice_give(joining, NOTICE_JUDGED, send->followers, NULL, arrival);
}
