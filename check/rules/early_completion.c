/* An operation was reported as delivered while its target, which must poll, was in no call. */
#include "check/rules/rules.h"

static struct finding *add(struct inquiry *inquiry, const struct operation *operation,
			   enum severity severity)
{
	struct finding *finding = report_add(
		inquiry->report,
		&(struct claim){CAUSE_TARGET_MADE_NO_CALL, severity, BLAME_PROVIDER,
				operation->origin.time, key_of_origin(inquiry, &operation->origin),
				.calls = {&operation->origin},
				.subjects = {subject_of_operation(operation)}});

	if (!finding)
		return NULL;
	finding->summary =
		phrase("%s reported a %s as delivered before %s can have had the data",
		       operation->endpoint->grant.provider, action_name(operation->action),
		       say_process(inquiry, operation->target->opened.process).text);
	finding_add(finding, "%s", say_post(inquiry, operation).text);
	finding_add(finding, "its completion was read at %s",
		    say_moment(operation->completed).text);
	finding->advice = phrase("%s", wording_for(operation->endpoint)->early_advice);
	finding->imitation = phrase("weak-completion");
	return finding;
}

static void on_completed_early(void *self, const struct model *model,
			       const struct operation *operation)
{
	struct finding *finding = add(self, operation, SEVERITY_WARNING);

	if (finding)
		finding_add(finding,
			    "%s made no call from before the post until %s, and this "
			    "provider moves data only inside calls",
			    say_process(self, model->process).text, say_moment(model->now).text);
}

static void on_mismatched(void *self, const struct model *model, const struct mismatch *mismatch)
{
	struct finding *finding = mismatch->operation->completed_early
					  ? add(self, mismatch->operation, SEVERITY_ERROR)
					  : NULL;

	(void)model;
	if (finding)
		finding_add(
			finding,
			"the target had made no call by then, and at %s it found the data missing",
			say_moment(mismatch->seen.time).text);
}

const struct rule early_completion_rule = {
	.on = {.completed_early = on_completed_early, .mismatched = on_mismatched}};
