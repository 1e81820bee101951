/* Only a failure that lies in completion events or their acknowledgements has these calls. */
#include <sys/param.h>

#include "report/repro/verbs/wording.h"

void word_arming(struct program *program, const struct kept_step *kept)
{
	const struct control_record *record = as_control(kept->step.record);

	(void)program;
	listing_add(&kept->rank->listing,
		    NUMBERS(declared_object(kept->rank, record->object)->index, record->value != 0),
		    "MUST(-ibv_req_notify_cq(queue[#].handle, #));");
}

void word_cq_event(struct program *program, const struct kept_step *kept)
{
	struct listing *listing = &kept->rank->listing;
	uint64_t channel = declared_object(kept->rank, as_poll(kept->step.record)->object)->index;

	(void)program;
	if (!record_unfinished(kept->step.record)) {
		listing_add(listing, NUMBERS(channel), "take_cq_event(#, 0.5);");
		return;
	}
	listing_comment(listing, "", "In the recording, this never came.");
	listing_add(listing, NUMBERS(channel), "sleep_on_channel(#);");
}

static void word_acknowledgements(const struct kept_step *kept, uint64_t index)
{
	const struct control_record *record = as_control(kept->step.record);
	struct listing *listing = &kept->rank->listing;
	bool is_stuck = record_unfinished(&record->head);
	uint64_t taken = is_stuck ? record->events : 0, acked = is_stuck ? record->acked : 0;

	if (is_stuck && record->async_events != record->async_acked)
		listing_add(listing, NUMBERS(record->async_acked > record->async_events ? 2 : 0),
			    "acknowledge_async_event(# /* times */);");
	if (record->head.call != CALL_IBV_DESTROY_CQ)
		return;
	listing_add(listing, NUMBERS(index, index), "ibv_ack_cq_events(queue[#].handle, events[#]");
	if (acked > taken)
		listing_extend(listing, NUMBERS((uint16_t)(acked - taken)), " + #");
	else if (acked < taken)
		listing_extend(listing, NUMBERS(index, (uint32_t)(taken - acked)),
			       " - MIN(events[#], #)");
	listing_extend(listing, NULL, ");");
}

void word_destroy(struct program *program, const struct kept_step *kept)
{
	const struct record *record = kept->step.record;
	uint64_t index = declared_object(kept->rank, as_control(record)->object)->index;
	const char *variable = record->call == CALL_IBV_DESTROY_CQ   ? "queue[#].handle"
			       : record->call == CALL_IBV_DESTROY_QP ? "qp[#]"
								     : "srq[#]";

	(void)program;
	word_acknowledgements(kept, index);
	word_time_limit(kept);
	listing_add(&kept->rank->listing, NUMBERS(index), "MUST(-%s(%s));",
		    call_table[record->call].name, variable);
	listing_add(&kept->rank->listing, NUMBERS(index), "%s = NULL;", variable);
}
