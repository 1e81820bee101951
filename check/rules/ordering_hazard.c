/* A message announces a write, and nothing promises that the write gets there first. */
#include "check/rules/rules.h"

static struct phrase say_gap(const struct operation *write, const struct operation *message)
{
	if (write->completed > message->origin.time)
		return phrase("the message was posted before the write's completion was read");
	return phrase("%s", wording_for(write->endpoint)->completed_is_not_landed);
}

static void on_announced(void *self, const struct model *model,
			 const struct announcement *announcement)
{
	struct inquiry *inquiry = self;
	const struct operation *write = announcement->write, *message = announcement->arrival->send;

	/* With shared contexts, we cannot tell when the program knew the write to be done. */
	if (announcement->promise ||
	    (write->delivery_complete &&
	     (write->guessed || (!write->signalled && !work_queue_of(write->endpoint)))) ||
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

const struct rule ordering_hazard_rule = {.on = {.announced = on_announced}};
