/*
 * One context was in two operations at once. Where the provider owns it, that is an error.
 * Elsewhere it is allowed, and only a lead for a process that ended badly soon after.
 */
#include "check/rules/rules.h"

/* So many posts later, it is unlikely to be the cause. */
enum { RECENT_POSTS = 64 };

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

static void examine(struct inquiry *inquiry, const struct process *process)
{
	const struct operation *earlier = process->lookalikes.earlier,
			       *later = process->lookalikes.later;

	if (!later || later->endpoint->grant.owns_contexts || !tape_ended_badly(process->tape) ||
	    !is_whole(process) || process->lookalikes.count > MAX_LOOKALIKES ||
	    process->last_serial - process->lookalikes.serial > RECENT_POSTS)
		return;

	struct finding *finding =
		report_add(inquiry->report,
			   &(struct claim){CAUSE_CONTEXT_AMBIGUOUS, SEVERITY_WARNING,
					   .is_guess = true, .time = later->origin.time,
					   .key = key_of_origin(inquiry, &later->origin),
					   .calls = {&later->origin}, .earlier = &earlier->origin});

	if (!finding)
		return;
	finding->summary = phrase(
		"%s had context 0x%" PRIx64 " in two operations at once, and soon after %s",
		say_process(inquiry, process).text, later->context, say_ending(process).text);
	finding_add(finding, "%s; it completed at %s", say_post(inquiry, earlier).text,
		    say_moment(earlier->completed).text);
	finding_add(finding, "%s; it completed at %s", say_post(inquiry, later).text,
		    say_moment(later->completed).text);
	finding_add(finding,
		    "the provider allows that, but both completions name the same context");
	finding->advice =
		phrase("If the program finds its request by the context, give each operation "
		       "in flight one of its own.");
}

static void on_finished(void *self, const struct model *model)
{
	for (size_t i = 0; i < model_size(model); i++)
		examine(self, &model->processes[i]);
}

const struct rule context_reuse_rule = {
	.on = {.context_shared = on_shared, .finished = on_finished}};
