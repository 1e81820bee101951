/* A completion for which no operation was open. */
#include "check/model/transfers.h"
#include "check/rules/rules.h"

static bool has_other_explanation(const struct model *model, const struct completion_record *entry,
				  const struct operation *last)
{
	const struct process *process = model->process;

	/* Its operation may have been posted before the edge. */
	if (process->edge != INT64_MIN &&
	    (!last || !last->context || last->uncertain || !last->endpoint->grant.owns_contexts))
		return true;
	/* A link that is gone may have left completions behind. */
	if (completion_lacks_link(entry) && !last)
		return true;
	if (last && last->cancelled && is_link(last->endpoint))
		return true;
	if (completion_failure(entry) || completion_tells_of_peer(entry) ||
	    completion_only_releases(entry) || process->opaque ||
	    model->now >= process->whole_until)
		return true;
	/* Some providers complete what need not be completed, which harms nobody. */
	if (queue_find(process, entry->object)->has_silent)
		return !entry->context || !last || !last->signalled;
	return last && last->multi;
}

static void on_completed(void *self, const struct model *model, const struct operation *operation,
			 const struct completion_record *entry)
{
	struct inquiry *inquiry = self;

	if (operation)
		return;

	const struct operation *last = transfers_finished(model->process, entry->context);

	if (has_other_explanation(model, entry, last))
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

const struct rule duplicate_completion_rule = {.completed = on_completed};
