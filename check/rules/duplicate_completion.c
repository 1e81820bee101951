/* A completion for which no operation was open. */
#include "check/model/transfers.h"
#include "check/rules/rules.h"
#include "format/ofi.h"

static bool has_other_explanation(const struct model *model, const struct completion_record *entry,
				  const struct operation *last)
{
	const struct process *process = model->process;

	/* Its operation may have been posted before the edge. */
	if (process->edge != INT64_MIN &&
	    (!last || !last->context || last->uncertain || !last->endpoint->grant.owns_contexts))
		return true;
	/* A QP that is gone may have left completions behind. */
	if (call_table[entry->head.call].shape == SHAPE_wc && !as_wc(&entry->head)->qp && !last)
		return true;
	if (last && last->cancelled && last->endpoint->grant.device)
		return true;
	if (entry->err || entry->flags & (OFI_REMOTE_WRITE | OFI_REMOTE_READ) ||
	    entry_only_releases(entry) || process->opaque || model->now >= process->whole_until)
		return true;
	/* Some providers complete what need not be completed, which harms nobody. */
	if (queue_find(process, entry->object)->has_silent)
		return !entry->context || !last || !last->signalled;
	return last && last->multi;
}

static void on_completed(void *self, struct model *model, struct operation *operation,
			 const struct completion_record *entry)
{
	struct inquiry *inquiry = self;

	if (operation)
		return;

	const struct operation *last = transfers_finished(model->process, entry->context);

	if (has_other_explanation(model, entry, last))
		return;

	struct finding *finding = report_add(inquiry->report, FINDING_DUPLICATE_COMPLETION,
					     last ? key_of_origin(inquiry, &last->origin) : 0,
					     SEVERITY_ERROR, BLAME_PROVIDER, model->now);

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

const struct observer duplicate_completion_rule = {.completed = on_completed};
