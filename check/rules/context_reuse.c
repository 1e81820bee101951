/* Under FI_CONTEXT a context is the provider's memory until its operation ends, and one was live
 * twice. */
#include "check/model/transfers.h"
#include "check/rules/rules.h"

#include <inttypes.h>

static void on_posted(void *self, struct model *model, struct operation *operation)
{
	struct inquiry *inquiry = self;

	/* A claim continues its peek in the same context. */
	if (!operation->endpoint->grant.owns_contexts || !operation->signalled ||
	    !operation->context || operation->claims || operation->uncertain ||
	    model->now >= model->process->whole_until || model->process->opaque)
		return;

	const struct operation *earlier = transfers_sharer(operation);

	if (!earlier)
		return;

	struct finding *finding = report_add(inquiry->report, FINDING_CONTEXT_REUSE,
					     key_of_origin(inquiry, &operation->origin),
					     SEVERITY_ERROR, BLAME_APPLICATION, model->now);

	operation->accused = true;
	if (!finding)
		return;
	finding->summary =
		phrase("%s posted with context 0x%" PRIx64 " while another operation still had it",
		       say_process(inquiry, model->process).text, operation->context);
	finding_add(finding, "%s; its completion had not been read",
		    say_post(inquiry, earlier).text);
	finding_add(finding, "%s", say_post(inquiry, operation).text);
	finding_add(finding, "the endpoint was opened with the mode FI_CONTEXT or FI_CONTEXT2, so "
			     "the provider keeps its own state there");
	finding->advice = phrase("Give each operation in flight a context of its own.");
}

const struct observer context_reuse_rule = {.posted = on_posted};
