/* An operation was reported as delivered while its target, which must poll, was in no call. */
#include "check/rules/rules.h"

static struct claim claim_of(struct inquiry *inquiry, const struct operation *operation)
{
	return (struct claim){
		CAUSE_TARGET_MADE_NO_CALL,	.blame = BLAME_PROVIDER,
		.time = operation->origin.time, .key = key_of_origin(inquiry, &operation->origin),
		.calls = {&operation->origin},	.subjects = {subject_of_operation(operation)}};
}

static void on_completed_early(void *self, const struct model *model,
			       const struct operation *operation)
{
	struct inquiry *inquiry = self;
	struct claim claim = claim_of(inquiry, operation);
	struct finding *finding = report_add(inquiry->report, &claim);

	if (!finding)
		return;

	const char *provider = operation->endpoint->grant.provider;
	struct phrase target = say_process(inquiry, model->process);

	finding->summary = phrase("%s reported a %s as delivered before %s can have had the data",
				  provider, action_name(operation->action), target.text);
	finding_add(finding, "%s", say_post(inquiry, operation).text);
	finding_add(finding, "its completion was read at %s",
		    say_moment(operation->completed).text);
	finding_add(finding,
		    "%s made no call from before the post until %s, and this provider moves data "
		    "only inside calls",
		    target.text, say_moment(model->now).text);
	finding->advice = phrase(
		"%s With %s, wait for an answer from %s before you count on a %s of %" PRIu64 " B.",
		wording_for(operation->endpoint)->early_advice, provider, target.text,
		action_name(operation->action), operation->len);
	finding->imitation = phrase("weak-completion");
}

/* Only a write can be missed for that: a message is not seen before its own completion. */
static void on_mismatched(void *self, const struct model *model, const struct mismatch *mismatch)
{
	struct inquiry *inquiry = self;
	const struct operation *operation = mismatch->operation;

	(void)model;
	if (!operation->completed_early || operation->action != ACTION_WRITE ||
	    mismatch->promise != PROMISE_DELIVERY || mismatch->nature != NATURE_STALE)
		return;

	struct claim claim = claim_of(inquiry, operation);
	struct finding *finding = report_find(inquiry->report, &claim);

	if (!finding || finding->severity == SEVERITY_ERROR)
		return;
	finding->severity = SEVERITY_ERROR;
	finding_add(finding, "at %s %s found the data of such a write missing, from %s",
		    say_moment(mismatch->seen.time).text,
		    say_process(inquiry, mismatch->seen.process).text,
		    say_bad_place(mismatch).text);
}

const struct rule early_completion_rule = {
	.on = {.completed_early = on_completed_early, .mismatched = on_mismatched}};
