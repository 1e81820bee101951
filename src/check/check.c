#include "check/check.h"

#include "check/model/clocks.h"
#include "check/rules/rules.h"

#include <sys/param.h>

static const struct observer *const rules[] = {
	&rma_range_rule,
	&qp_mismatch_rule,
	&receiver_not_ready_rule,
	&buffer_reuse_rule,
	&data_mismatch_rule,
	&completion_mismatch_rule,
	&duplicate_completion_rule,
	&error_completion_rule,
	&lost_message_rule,
	&stall_rule,
	&ordering_hazard_rule,
	&incomplete_tape_rule,
};

static void note_post(void *self, struct model *model, struct operation *operation)
{
	struct spell *traffic = self;

	traffic->end = model->now;
	if (operation->action != ACTION_RECEIVE)
		traffic->start = MIN(traffic->start, model->now);
}

static void note_completion(void *self, struct model *model, struct operation *operation,
			    const struct completion_record *entry)
{
	(void)operation, (void)entry;
	((struct spell *)self)->end = model->now;
}

void check_run(const struct check_request *request, struct report *report)
{
	static const struct observer timer = {.posted = note_post, .completed = note_completion};
	struct inquiry inquiry = {.report = report, .recording = request->recording};
	int64_t uncertainty = clocks_align(request->set);
	struct spell traffic = {NEVER, 0};
	struct model model;

	*report = (struct report){.processes = request->set->tapes.count};
	model_start(&model, request->set);
	model.uncertainty = uncertainty;

	inquiry.set = request->set;
	for (size_t i = 0; i < countof(rules); i++)
		model_subscribe(&model, rules[i], &inquiry);
	model_subscribe(&model, &timer, &traffic);
	if (request->guest.observer)
		model_subscribe(&model, request->guest.observer, request->guest.self);
	model_run(&model);
	report->tally = model.tally;
	report->duration = traffic.start < traffic.end ? traffic.end - traffic.start : 0;
	report_sort(report);
	model_free(&model);
	symbols_free(&inquiry.symbols);
	map_free(&inquiry.memory, NULL);
}
