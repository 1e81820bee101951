/* The provider owns a context until its operation ends, and one was in two operations at once. */
#include "check/rules/rules.h"

static void on_shared(void *self, const struct model *model, const struct operation *earlier,
		      const struct operation *operation)
{
	struct inquiry *inquiry = self;

	/* A claim continues its peek in the same context. */
	if (operation->claims || operation->uncertain ||
	    model->now >= model->process->whole_until || is_opaque(model->process, model->now))
		return;

	struct finding *finding = report_add(
		inquiry->report,
		&(struct claim){CAUSE_CONTEXT_IN_USE, .blame = BLAME_APPLICATION,
				.time = model->now,
				.key = key_of_origin(inquiry, &operation->origin),
				.calls = {&operation->origin}, .earlier = &earlier->origin,
				.subjects = {subject_of_operation(operation)}});

	if (!finding)
		return;
	finding->summary =
		phrase("%s posted with context 0x%" PRIx64 " while another operation still had it",
		       say_process(inquiry, model->process).text, operation->context);
	finding_add(finding, "%s; its completion had not been read",
		    say_post(inquiry, earlier).text);
	finding_add(finding, "%s", say_post(inquiry, operation).text);
	finding_add(finding, "%s", wording_for(operation->endpoint)->context_is_owned);
	finding->advice = phrase("Give each operation in flight a context of its own.");
}

const struct rule context_reuse_rule = {.on = {.context_shared = on_shared}};
