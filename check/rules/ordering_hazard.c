/*
 * A message announces a write, and nothing promises that the write gets there first. Among
 * one-sided operations alone, only a bad ending suggests that the program counted on their order.
 */
#include "check/rules/rules.h"

static struct phrase say_gap(const struct operation *write, const struct operation *message)
{
	if (write->completed > message->origin.time)
		return phrase("the message was posted before the write's completion was read");
	return phrase("%s", wording_for(write->endpoint)->completed_is_not_landed);
}

/* With shared contexts, or without a completion, we cannot tell when the program knew it done. */
static bool may_have_landed_unseen(const struct operation *write)
{
	bool is_counted = write->counter && !write->counter->queue->counts_others;

	return write->delivery_complete && (write->guessed || (!write->signalled && !is_counted &&
							       !work_queue_of(write->endpoint)));
}

static void on_announced(void *self, const struct model *model,
			 const struct announcement *announcement)
{
	struct inquiry *inquiry = self;
	const struct operation *write = announcement->write, *message = announcement->arrival->send;

	if (announcement->promise || may_have_landed_unseen(write) ||
	    model->now >= write->origin.process->whole_until)
		return;

	struct finding *finding = report_add(
		inquiry->report,
		&(struct claim){CAUSE_WRITE_UNORDERED, .blame = BLAME_APPLICATION,
				.time = message->origin.time,
				.key = key_of_origin(inquiry, &write->origin),
				.calls = {&write->origin}, .announcement = &message->origin});

	if (!finding)
		return;
	finding->summary = phrase("%s announces a write to %s with a message that may overtake it",
				  say_process(inquiry, write->origin.process).text,
				  say_process(inquiry, announcement->arrival->origin.process).text);
	finding_add(finding, "%s", say_post(inquiry, write).text);
	if (announcement->position == POSITION_NONE)
		finding_add(finding, "%s; its completion tells of the write before it",
			    say_post(inquiry, message).text);
	else
		finding_add(finding, "%s; byte %" PRIu64 " of this message points at the write",
			    say_post(inquiry, message).text, announcement->position);
	finding_add(finding, "%s", say_gap(write, message).text);
	finding_add(finding, "%s",
		    write->endpoint == message->endpoint
			    ? wording_for(write->endpoint)->endpoint_has_no_order
			    : "no order holds between two endpoints");
	finding->advice = phrase("%s To see what a slow write does, replay with --fault late-tail.",
				 wording_for(write->endpoint)->hazard_advice);
	finding->imitation = phrase("late-tail");
}

/* NULL if it is a repeat, or there is nothing to tell. */
static struct finding *guess(struct inquiry *inquiry, const struct model *model, struct claim claim,
			     const struct operation *first, const struct operation *second)
{
	if (!model->has_failure || may_have_landed_unseen(first) ||
	    model->now >= first->origin.process->whole_until || first->origin.time < model->edge)
		return NULL;
	claim.blame = BLAME_APPLICATION;
	claim.is_guess = true;
	claim.time = second->origin.time;
	claim.key = hash_pair(key_of_origin(inquiry, &first->origin),
			      key_of_origin(inquiry, &second->origin));

	struct finding *finding = report_add(inquiry->report, &claim);

	if (!finding)
		return NULL;
	finding_add(finding, "%s", say_post(inquiry, first).text);
	finding_add(finding, "%s", say_post(inquiry, second).text);
	finding_add(finding, "%s", say_lack_of_order(first, second).text);
	finding_add(finding, "this is a guess: the run ended badly, and no error explains it");
	finding->advice = phrase("%s", wording_for(first->endpoint)->order_advice);
	return finding;
}

static void on_flagged(void *self, const struct model *model, const struct operation *write,
		       const struct operation *flag)
{
	struct finding *finding =
		write->flag_promise
			? NULL
			: guess(self, model,
				(struct claim){CAUSE_FLAG_UNORDERED, .calls = {&write->origin},
					       .announcement = &flag->origin},
				write, flag);

	if (!finding)
		return;
	finding->summary =
		phrase("%s writes data to %s and then a word, and if that is a flag, nothing "
		       "orders it behind the data",
		       say_process(self, write->origin.process).text,
		       say_process(self, write->target->opened.process).text);
	finding->weight = write->len > flag->len;
}

static void on_unordered(void *self, const struct model *model, const struct operation *earlier,
			 const struct operation *later)
{
	struct finding *finding =
		guess(self, model,
		      (struct claim){CAUSE_OVERLAP_UNORDERED, .calls = {&later->origin},
				     .earlier = &earlier->origin},
		      earlier, later);

	if (!finding)
		return;
	finding->summary =
		phrase("%s and %s overlap in the memory of %s, and nothing orders them",
		       call_table[earlier->origin.call].name, call_table[later->origin.call].name,
		       say_process(self, later->target->opened.process).text);
	finding->weight = earlier->origin.process == later->origin.process ? 2 : 0;
}

const struct rule ordering_hazard_rule = {
	.on = {.announced = on_announced, .flagged = on_flagged, .unordered = on_unordered}};
