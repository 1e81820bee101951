/* With --recheck: the source of a transmit changed before its completion. */
#include "check/model/races.h"
#include "check/rules/rules.h"

static void on_completed(void *self, struct model *model, struct operation *operation,
			 const struct completion_record *entry)
{
	struct inquiry *inquiry = self;

	/* Benchmarks receive into the buffer that they send from, and do not mind. */
	if (!operation || !operation->source_changed || entry->err ||
	    races_overwritten(model->process, operation->lowest, operation->highest,
			      (struct spell){operation->origin.time, NEVER}, NULL) ||
	    races_written_by_peer(model->process, operation->lowest, operation->highest))
		return;
	operation->accused = true;

	struct finding *finding = report_add(
		inquiry->report, FINDING_BUFFER_REUSE, key_of_origin(inquiry, &operation->origin),
		SEVERITY_ERROR, BLAME_APPLICATION, operation->origin.time);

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
	finding->advice =
		phrase("Keep the buffer as it is until the completion, or use %s.",
		       operation->endpoint->grant.device ? "IBV_SEND_INLINE" : "FI_INJECT");
}

const struct observer buffer_reuse_rule = {.completed = on_completed};
