/* Keeps of a tape's channels, chains and timing what its failure depends on. */
#include "report/repro/verbs/wording.h"

static bool is_of_channels(const struct finding *finding)
{
	enum cause cause = finding ? finding->cause : CAUSE_NONE;

	return cause == CAUSE_ARMED_LATE || cause == CAUSE_NOT_ARMED ||
	       cause == CAUSE_NOT_DRAINED || cause == CAUSE_NOT_SOLICITED ||
	       cause == CAUSE_EVENTS_UNACKNOWLEDGED;
}

static void meet_around(struct program *program, struct kept_step *kept)
{
	kept->meeting = MEETING_ALWAYS;
	while (++kept < program->steps.items + program->steps.count) {
		if (kept->section == SECTION_TRAFFIC && kept->step.kind != STEP_POLL) {
			kept->meeting = MEETING_ALWAYS;
			return;
		}
	}
}

void add_last_step(struct program *program, struct rank *rank, enum call call, uint64_t object)
{
	struct poll_record *record = record_start(NEW(union record_buffer), call, 0);
	size_t at = program->steps.count;

	record->head.result = RESULT_UNFINISHED;
	record->object = object;
	vector_push(&program->steps, (struct kept_step){.rank = rank});

	struct kept_step *steps = program->steps.items;

	for (; at && steps[at - 1].step.time == END_OF_RUN; at--)
		steps[at] = steps[at - 1];
	steps[at] = (struct kept_step){
		.step = {STEP_CALL, at ? steps[at - 1].step.time + 1 : 0, .record = &record->head},
		.rank = rank,
		.section = SECTION_TRAFFIC,
		.meeting = MEETING_ALWAYS};
}

/* The tape lacks the sleep if that was on the channel's descriptor. */
static void add_sleep(struct program *program)
{
	const struct role_call *wait = &program->finding->calls[AS_WAIT];
	struct rank *rank = wait->present ? &program->ranks.items[wait->process] : NULL;
	uint64_t channel = 0;

	vector_each(kept, &program->steps)
		if (!wait->present && is_call(kept, CALL_IBV_REQ_NOTIFY_CQ) &&
		    is_named(program, kept))
			rank = kept->rank;
	vector_each(kept, &program->steps)
		if (kept->rank == rank && (is_call(kept, CALL_IBV_CREATE_CHANNEL) ||
					   is_call(kept, CALL_IBV_GET_CQ_EVENT)))
			channel = as_poll(kept->step.record)->object;
	if (channel)
		add_last_step(program, rank, CALL_IBV_GET_CQ_EVENT, channel);
}

static bool destroys(const struct kept_step *kept)
{
	return is_call(kept, CALL_IBV_DESTROY_QP) || is_call(kept, CALL_IBV_DESTROY_CQ) ||
	       is_call(kept, CALL_IBV_DESTROY_SRQ);
}

static int by_time(const void *a, const void *b)
{
	const struct kept_step *first = a, *second = b;

	return first->step.time != second->step.time ? ORDER(first->step.time, second->step.time)
						     : ORDER(first->order, second->order);
}

/* An event is taken when it came. Whether one comes hangs on which side of the arming all is. */
static void keep_channels(struct program *program)
{
	vector_each(kept, &program->steps) {
		struct step *step = &kept->step;

		if (is_call(kept, CALL_IBV_GET_CQ_EVENT) && !step->record->result) {
			step->time = step->until;
			step->kind = STEP_CALL;
		}
	}
	vector_sort(&program->steps, by_time);
	vector_each(kept, &program->steps)
		if (is_call(kept, CALL_IBV_REQ_NOTIFY_CQ) || is_call(kept, CALL_IBV_DESTROY_QP))
			meet_around(program, kept);
	if (program->finding->cause != CAUSE_EVENTS_UNACKNOWLEDGED)
		add_sleep(program);
}

static void drop_channels(struct program *program)
{
	vector_each(kept, &program->steps)
		if ((is_call(kept, CALL_IBV_CREATE_CHANNEL) && !has_failed(kept)) ||
		    is_call(kept, CALL_IBV_REQ_NOTIFY_CQ))
			kept->section = SECTION_LEFT_OUT;
}

/* Some devices free a slot before its completion is read, but never within one call. */
static void chain_up_to(struct program *program, struct kept_step *refused)
{
	struct kept_step *later = refused;

	for (size_t i = (size_t)(refused - program->steps.items); i--;) {
		struct kept_step *kept = &program->steps.items[i];

		if (kept->rank != refused->rank || kept->step.kind == STEP_POLL ||
		    kept->step.kind == STEP_CHECK || step_posts(&kept->step, ACTION_RECEIVE))
			continue;
		if (kept->step.kind != STEP_POST ||
		    as_post(kept->step.record)->object != as_post(refused->step.record)->object)
			return;
		kept->waits_for_next = true;
		later->meeting = MEETING_NEVER;
		later = kept;
	}
}

void verbs_arrange(struct program *program)
{
	vector_each(kept, &program->steps)
		if (destroys(kept) &&
		    !(program->finding && program->finding->cause == CAUSE_EVENTS_UNACKNOWLEDGED))
			kept->section = SECTION_LEFT_OUT;
	if (is_of_channels(program->finding))
		keep_channels(program);
	else
		drop_channels(program);
	vector_each(kept, &program->steps) {
		if (is_given_up_at(program, kept) && record_refused(kept->step.record) &&
		    call_table[kept->step.record->call].action != ACTION_RECEIVE)
			chain_up_to(program, kept);
		/* The send must find no receive. */
		if (is_about(program, FINDING_RECEIVER_NOT_READY) &&
		    step_posts(&kept->step, ACTION_SEND) && is_named(program, kept))
			meet_around(program, kept);
	}
	if (program->ranks.items->script->uses_manager)
		manager_arrange(program);
}
