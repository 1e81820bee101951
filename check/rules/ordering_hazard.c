/* A message announces a write, and nothing promises that the write gets there first. */
#include "check/rules/rules.h"

static struct phrase say_gap(const struct operation *write, const struct operation *message)
{
	if (write->completed > message->origin.time)
		return phrase("the message was posted before the write's completion was read");
	return phrase(
		"the write had completed, but without FI_DELIVERY_COMPLETE that does not mean "
		"that it had landed");
}

static void on_announced(void *self, struct model *model, const struct announcement *announcement)
{
	struct inquiry *inquiry = self;
	const struct operation *write = announcement->write, *message = announcement->arrival->send;

	/* With shared contexts, we cannot tell when the program knew the write to be done. */
	if (announcement->promise ||
	    (write->delivery_complete &&
	     (write->guessed || (!write->signalled && !write->endpoint->grant.device))) ||
	    model->now >= write->origin.process->whole_until)
		return;

	struct finding *finding = report_add(
		inquiry->report, FINDING_ORDERING_HAZARD, key_of_origin(inquiry, &write->origin),
		SEVERITY_WARNING, BLAME_APPLICATION, message->origin.time);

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
			    ? "the endpoint was not granted FI_ORDER_SAW"
			    : "no order holds between two endpoints");
	finding->advice = phrase(
		"%s To see what a slow write does, replay with --fault late-tail.",
		write->endpoint->grant.device
			? "Send on the QP of the write, or read the write's completion first."
			: "Post the write with FI_DELIVERY_COMPLETE and read its completion before "
			  "sending.");
	finding->imitation = phrase("late-tail");
}

const struct observer ordering_hazard_rule = {.announced = on_announced};
