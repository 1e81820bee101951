/* A completion for which no operation was open. */
#include "check/rules/rules.h"

static bool has_other_explanation(const struct model *model, const struct completion *entry,
				  const struct operation *last)
{
	const struct process *process = model->process;

	/* Its operation may have been posted before the edge. */
	if (process->edge != INT64_MIN &&
	    (!last || !last->context || last->uncertain || !last->endpoint->grant.owns_contexts))
		return true;
	/* A work queue that is gone may have left completions behind. */
	if (entry->endpoint_is_gone && !last)
		return true;
	if (last && last->cancelled && work_queue_of(last->endpoint))
		return true;
	if (entry->failure || entry->of_peers_write || entry->of_peers_read ||
	    entry->only_releases || is_opaque(process, model->now) ||
	    model->now >= process->whole_until)
		return true;
	/* Some providers complete what need not be completed, which harms nobody. */
	if (entry->queue_has_silent)
		return !entry->context || !last || !last->signalled;
	return last && last->multi;
}

static void on_completed(void *self, const struct model *model, const struct operation *operation,
			 const struct completion *entry)
{
	struct inquiry *inquiry = self;
	const struct operation *last = entry->ended_before;

	if (operation || has_other_explanation(model, entry, last))
		return;

	struct finding *finding = report_add(
		inquiry->report,
		&(struct claim){last ? CAUSE_COMPLETED_TWICE : CAUSE_NO_OPERATION,
				.blame = BLAME_PROVIDER, .time = model->now,
				.key = last ? key_of_origin(inquiry, &last->origin) : 0,
				.calls = {last ? &last->origin : NULL},
				.subjects = {last ? subject_of_operation(last)
						  : subject_of_process(model->process)}});

	if (!finding)
		return;
	finding->summary =
		phrase("%s read a completion for %s", say_process(inquiry, model->process).text,
		       last ? "an operation that had already completed" : "no open operation");
	if (last) {
		finding_add(finding, "%s", say_post(inquiry, last).text);
		finding_add(finding, "it completed at %s", say_moment(last->completed).text);
		finding->imitation = phrase("duplicate");
	}
	finding_add(finding, "at %s another completion came with context 0x%" PRIx64,
		    say_moment(model->now).text, entry->context);
	finding->advice = phrase("Each accepted post must complete exactly once.");
}

const struct rule duplicate_completion_rule = {.on = {.completed = on_completed}};
