/* With --recheck: the source of a transmit changed before its completion. */
#include "check/model/races.h"
#include "check/rules/rules.h"

static void on_completed(void *self, const struct model *model, const struct operation *operation,
			 const struct completion *entry)
{
	struct inquiry *inquiry = self;

	/* Benchmarks receive into the buffer that they send from, and do not mind. */
	if (!operation || !operation->source_changed || entry->failure ||
	    races_overwritten(model->process, operation->lowest, operation->highest,
			      (struct period){operation->origin.time, model->now}, NULL) ||
	    races_written_by_peer(model->process, operation->lowest, operation->highest,
				  model->now))
		return;

	struct finding *finding = report_add(
		inquiry->report, &(struct claim){CAUSE_SOURCE_CHANGED, .blame = BLAME_APPLICATION,
						 .time = operation->origin.time,
						 .key = key_of_origin(inquiry, &operation->origin),
						 .calls = {&operation->origin},
						 .subjects = {subject_of_operation(operation)}});

	if (!finding)
		return;
	finding->summary = phrase("%s changed the buffer of a %s before it had read the completion",
				  say_process(inquiry, model->process).text,
				  call_table[operation->origin.call].name);
	finding_add(finding, "%s", say_post(inquiry, operation).text);
	finding_add(finding,
		    "at %s the completion was read, and the buffer at 0x%" PRIx64
		    " held other bytes",
		    say_moment(model->now).text, operation->buf);
	finding->advice = phrase("Keep the buffer as it is until the completion, or use %s.",
				 wording_for(operation->endpoint)->inject);
}

const struct rule buffer_reuse_rule = {.on = {.completed = on_completed}};
