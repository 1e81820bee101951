/* An operation was reported as delivered while its target, which must poll, was in no call. */
#include "check/rules/rules.h"

static struct claim claim_of(struct inquiry *inquiry, const struct operation *operation)
{
	return (struct claim){
		CAUSE_TARGET_MADE_NO_CALL,	.blame = BLAME_PROVIDER,
		.time = operation->origin.time, .key = key_of_origin(inquiry, &operation->origin),
		.calls = {&operation->origin},	.subjects = {subject_of_operation(operation)}};
}

static void tell_absence(struct inquiry *inquiry, const struct model *model,
			 struct finding *finding, const struct operation *operation)
{
	finding_add(finding, "%s", say_post(inquiry, operation).text);
	finding_add(finding, "its completion was read at %s",
		    say_moment(operation->completed).text);
	finding_add(finding,
		    "%s made no call from before the post until %s, and this provider moves data "
		    "only inside calls",
		    say_process(inquiry, model->process).text, say_moment(model->now).text);
}

/* The provider keeps its word, but the program may have taken the completion for more. */
static void guess(struct inquiry *inquiry, const struct model *model, const struct operation *write)
{
	struct finding *finding =
		report_add(inquiry->report,
			   &(struct claim){CAUSE_DELIVERY_NOT_ASKED, .blame = BLAME_APPLICATION,
					   .time = write->origin.time,
					   .key = key_of_origin(inquiry, &write->origin),
					   .is_guess = true, .calls = {&write->origin}});

	if (!finding)
		return;
	finding->summary =
		phrase("%s read the completion of a write before %s can have had the data",
		       say_process(inquiry, write->origin.process).text,
		       say_process(inquiry, model->process).text);
	tell_absence(inquiry, model, finding, write);
	finding_add(finding, "%s", wording_for(write->endpoint)->completed_is_not_landed);
	finding_add(finding, "this is a guess: the run ended badly, and no error explains it");
	finding->advice =
		phrase("If the target is told by any other way that the data is there: %s",
		       wording_for(write->endpoint)->hazard_advice);
}

static void on_completed_early(void *self, const struct model *model,
			       const struct operation *operation)
{
	struct inquiry *inquiry = self;

	if (!operation->delivery_complete) {
		guess(inquiry, model, operation);
		return;
	}

	struct claim claim = claim_of(inquiry, operation);
	struct finding *finding = report_add(inquiry->report, &claim);

	if (!finding)
		return;

	const char *provider = operation->endpoint->grant.provider;
	const char *article = operation->action == ACTION_ATOMIC ? "an" : "a";
	struct phrase target = say_process(inquiry, model->process);

	finding->summary = phrase("%s reported %s %s as delivered before %s can have had the data",
				  provider, article, action_name(operation->action), target.text);
	tell_absence(inquiry, model, finding, operation);
	finding->advice = phrase(
		"%s With %s, wait for an answer from %s before you count on %s %s of %" PRIu64
		" B.",
		wording_for(operation->endpoint)->early_advice, provider, target.text, article,
		action_name(operation->action), operation->len);
	finding->imitation = phrase("weak-completion");
}

/* Only a write can be missed for that: a message is not seen before its own completion. */
static void on_mismatched(void *self, const struct model *model, const struct mismatch *mismatch)
{
	struct inquiry *inquiry = self;
	const struct operation *operation = mismatch->operation;

	(void)model;
	if (!operation->completed_early || !operation->delivery_complete ||
	    operation->action != ACTION_WRITE || mismatch->certainty != CERTAINTY_FULL ||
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
