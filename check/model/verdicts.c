#include "check/model/verdicts.h"

#include "check/model/blocks.h"
#include "check/model/names.h"

#include <sys/param.h>

/* A few wrong bytes among right ones are no late or missing part. */
enum { FEW_BYTES = 8 };

unsigned envelope_differences(const struct arrival *arrival, const struct operation *send)
{
	uint64_t mask = send->endpoint->grant.data_mask;
	unsigned differences = 0;

	/* A datagram that is too long is cut without an error. */
	if (arrival->knows_length && arrival->len != send->len &&
	    (send->endpoint->grant.reliable || arrival->len != arrival->receive->len))
		differences |= DIFFERS_IN_LENGTH;
	if (arrival->knows_tag && send->tagged && arrival->tag != send->tag)
		differences |= DIFFERS_IN_TAG;
	if (arrival->knows_data && send->has_data && (arrival->data ^ send->data) & mask)
		differences |= DIFFERS_IN_DATA;
	return differences;
}

void verdict_on_agreement(struct arrival *arrival)
{
	struct operation *send = arrival->send;
	const struct content *sent = &send->content, *found = &arrival->content;

	if (arrival->consumed_only)
		send->excuse = EXCUSE_DISCARDED;
	else if (!sum_known(sent->sum) || !sum_known(found->sum))
		send->excuse = excuse_for_sum(sum_known(sent->sum) ? found->sum : sent->sum);
	else if (sent->sum == found->sum || comparison_agrees(compare_messages(sent, found, NULL)))
		operation_judge(send, VERDICT_VERIFIED);
	else
		send->excuse = EXCUSE_NO_LENGTH;
}

static void find_exact_byte(struct mismatch *mismatch, const struct content *sent,
			    const struct content *found)
{
	for (uint64_t at = MIN(sent->len, found->len); at--;) {
		if (sent->bytes[at] != found->bytes[at]) {
			mismatch->offset = mismatch->block_end = at;
			mismatch->wrong++;
		}
	}
}

void mismatch_refine(const struct model *model, struct mismatch *mismatch,
		     const struct inspection_record *inspection)
{
	const struct operation *operation = mismatch->operation;
	bool own = inspection->label == operation->label;

	if (own && !inspection->wrong)
		return;
	mismatch->offset = mismatch->block_end = own ? inspection->offset : 0;
	mismatch->wrong = own ? inspection->wrong : inspection->len;
	mismatch->stands_there =
		map_get(&model->by_label, own ? inspection->found : inspection->label);
	if (mismatch->stands_there == operation)
		mismatch->stands_there = NULL;
	if (mismatch->stands_there && operation->action == ACTION_WRITE)
		mismatch->nature = NATURE_STALE;
	else if (mismatch->nature == NATURE_UNKNOWN && mismatch->stands_there)
		mismatch->nature = NATURE_CORRUPT;
}

static void report_mismatch(struct model *model, struct arrival *arrival,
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
				    .came_later = NEVER};

	if (comparison.zeros || comparison.as_earlier)
		mismatch.nature = NATURE_STALE;
	else if (comparison.good_after_bad && comparison.unlike_earlier)
		mismatch.nature = NATURE_CORRUPT;
	if (send->content.bytes && arrival->content.bytes)
		find_exact_byte(&mismatch, &send->content, &arrival->content);
	if (arrival->inspection.len)
		mismatch_refine(model, &mismatch, &arrival->inspection);
	if (mismatch.nature == NATURE_UNKNOWN && mismatch.wrong && mismatch.wrong <= FEW_BYTES &&
	    mismatch.wrong * 2 <= send->content.len &&
	    mismatch.offset + mismatch.wrong < send->content.len)
		mismatch.nature = NATURE_CORRUPT;
	operation_judge(send, VERDICT_MISMATCHED);
	NOTIFY(model, mismatched, &mismatch);
}

/* The message may be another's: from a process without a tape, or one that we paired wrongly. */
static bool pair_is_certain(const struct model *model, const struct arrival *arrival)
{
	const struct operation *send = arrival->send;
	bool knows_sender =
		arrival->source && arrival->source->owner == send->endpoint->endpoint->root;

	if (arrival->unsure || send->uncertain)
		return false;
	if (send->endpoint->grant.device && !arrival->source_qpn &&
	    !send->endpoint->grant.connected)
		return false;
	if (knows_sender || send->endpoint->grant.connected)
		return arrival->origin.time + model->uncertainty <
		       MIN(send->origin.process->whole_until, arrival->origin.process->whole_until);
	return arrival->origin.time + model->uncertainty < model->whole_until &&
	       names_all_known(send->target);
}

void verdict_on_doubt(struct model *model, struct arrival *arrival)
{
	struct operation *send = arrival->send;
	struct comparison comparison =
		compare_messages(&send->content, &arrival->content, &arrival->before);
	unsigned differences = envelope_differences(arrival, send);

	if (!comparison.bad)
		verdict_on_agreement(arrival);
	if (!pair_is_certain(model, arrival) || arrival->raced) {
		send->excuse = arrival->raced ? EXCUSE_RACE : EXCUSE_UNSURE;
		return;
	}
	if (comparison.bad)
		report_mismatch(model, arrival, comparison);
	else if (differences)
		NOTIFY(model, misreported, arrival);
}
