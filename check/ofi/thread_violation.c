/* The recorder saw two threads in calls at once where the granted threading forbids that. */
#include "check/rules/rules.h"
#include "format/names.h"
#include "format/ofi.h"

#include <inttypes.h>

static void tell_other_thread(struct inquiry *inquiry, const struct model *model,
			      struct finding *finding, uint64_t id)
{
	const struct process *process = model->process;

	for (size_t i = 0; i < process->tape->threads.count; i++) {
		const struct origin *call = &model->threads[process->first_thread + i].last_call;

		if (process->tape->threads.items[i].id == id && call->process)
			finding_add(finding, "%s",
				    say_event(inquiry, call,
					      phrase("thread %" PRIu64 " was last seen in %s", id,
						     call_table[call->call].name)
						      .text)
					    .text);
	}
}

static const char *say_scope(uint64_t threading)
{
	if (threading == OFI_THREAD_DOMAIN)
		return "the objects of that domain";
	return threading == OFI_THREAD_COMPLETION ? "that CQ and its endpoints" : "that object";
}

static void on_record(void *self, const struct model *model, const struct record *record)
{
	struct inquiry *inquiry = self;

	if (record->call != CALL_OVERLAP)
		return;

	const struct overlap_record *overlap = as_overlap(record);
	const struct object *object = map_get(&model->process->objects, overlap->object);
	struct origin origin = model_origin(model, record);
	struct finding *finding = report_add(
		inquiry->report, &(struct claim){CAUSE_CONCURRENT_CALLS, .blame = BLAME_APPLICATION,
						 .time = model->now, .key = overlap->threading,
						 .subjects = {subject_of_process(model->process)}});

	if (!finding)
		return;
	finding->summary =
		phrase("two threads of %s were in libfabric at once, where %s forbids it",
		       say_process(inquiry, model->process).text,
		       name_value(ROLE_THREADING, overlap->threading).text);
	finding_add(
		finding, "%s",
		say_event(inquiry, &origin,
			  phrase("thread %u began a call on %s while thread %" PRIu64 " was in one",
				 model->cursor->thread->id,
				 object && object->kind == KIND_ENDPOINT ? "an endpoint" : "a CQ",
				 overlap->other_thread)
				  .text)
			.text);
	tell_other_thread(inquiry, model, finding, overlap->other_thread);
	finding->advice = phrase("Ask for FI_THREAD_SAFE in domain_attr->threading, in place of "
				 "%s, or hold one lock around all calls on %s.",
				 name_value(ROLE_THREADING, overlap->threading).text,
				 say_scope(overlap->threading));
}

const struct rule thread_violation_rule = {.on = {.rare_record = on_record}};
