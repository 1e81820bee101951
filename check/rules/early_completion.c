/*
 * A delivery-complete operation completed while its target was in no call, on a provider that moves
 * data only inside calls. A poll is stamped when it returns, so only the target's next record can
 * show that it was not inside one.
 */
#include "check/rules/rules.h"

#include <inttypes.h>

struct suspicion {
	struct operation first; /* a copy, as of its completion */
	uint64_t count;
	bool may_have_helpers, surely_outside;
};

static struct suspicion *suspicion_at(struct inquiry *inquiry, const struct process *target)
{
	return (struct suspicion *)inquiry->processes + target->index;
}

static void on_completed(void *self, const struct model *model, const struct operation *operation,
			 const struct completion_record *entry)
{
	if (!operation || !operation->delivery_complete || !operation->target ||
	    !operation->target->grant.needs_polling || completion_failure(entry) ||
	    operation->guessed || operation->action == ACTION_READ)
		return;

	const struct process *target = operation->target->opened.process;
	struct suspicion *suspicion = suspicion_at(self, target);

	/* One thread of a tape stands for the records that belong to none. */
	if (suspicion->may_have_helpers || target->tape->threads.count > 2 || !is_whole(target) ||
	    !suspicion->surely_outside ||
	    !model_surely_before(model, target, target->busy_until, model->process,
				 operation->origin.time))
		return;
	if (!suspicion->count++) {
		suspicion->first = *operation;
		suspicion->first.completed = model->now;
	}
}

static struct finding *add(struct inquiry *inquiry, const struct operation *operation,
			   enum severity severity)
{
	struct finding *finding = report_add(
		inquiry->report,
		&(struct claim){CAUSE_TARGET_MADE_NO_CALL, severity, BLAME_PROVIDER,
				operation->origin.time, key_of_origin(inquiry, &operation->origin),
				.calls = {&operation->origin},
				.subjects = {subject_of_operation(operation)}});

	if (!finding)
		return NULL;
	finding->summary =
		phrase("%s reported a %s as delivered before %s can have had the data",
		       operation->endpoint->grant.provider, action_name(operation->action),
		       say_process(inquiry, operation->target->opened.process).text);
	finding_add(finding, "%s", say_post(inquiry, operation).text);
	finding_add(finding, "its completion was read at %s",
		    say_moment(operation->completed).text);
	finding->advice = phrase("%s", wording_for(operation->endpoint)->early_advice);
	finding->imitation = phrase("weak-completion");
	return finding;
}

static void settle(struct inquiry *inquiry, const struct model *model, const struct process *target,
		   bool proven)
{
	struct suspicion *suspicion = suspicion_at(inquiry, target);
	const struct operation *first = &suspicion->first;

	if (proven && model_surely_before(model, first->origin.process, first->completed, target,
					  model->now)) {
		struct finding *finding = add(inquiry, first, SEVERITY_WARNING);

		if (finding)
			finding_add(finding,
				    "%s made no call from before the post until %s, and this "
				    "provider moves data only inside calls",
				    say_process(inquiry, target).text, say_moment(model->now).text);
		for (uint64_t i = 1; i < suspicion->count && !model->uncertainty; i++)
			add(inquiry, first, SEVERITY_WARNING);
	}
	suspicion->count = 0;
}

static void on_record(void *self, const struct model *model, const struct record *record)
{
	struct suspicion *suspicion = suspicion_at(self, model->process);
	enum action action = call_table[record->call].action;
	bool stamped_on_return = (action == ACTION_POLL && !call_has(record->call, TRAIT_BLOCKS)) ||
				 action == ACTION_COMPLETION || action == ACTION_EVENT;

	if (action == ACTION_OPEN && call_table[record->call].shape == SHAPE_open)
		suspicion->may_have_helpers |=
			as_open(record)->wait && record->call != CALL_EQ_OPEN;
	if ((action == ACTION_FACT || action == ACTION_REMARK || action == ACTION_DETAIL ||
	     action == ACTION_LOOK) &&
	    record->call != CALL_ABSENCE)
		return;
	if (suspicion->count)
		settle(self, model, model->process, !stamped_on_return);
	/* A transmit is stamped when it begins, and fast polls only now and then. */
	suspicion->surely_outside =
		record->call != CALL_ABSENCE && !record_unfinished(record) &&
		(!call_posts(record->call) || action == ACTION_RECEIVE) &&
		(!record->repeats ||
		 record->span / (int64_t)(record->repeats % INT32_MAX + 1) > 10 * MICROSECOND);
}

static void on_mismatched(void *self, const struct model *model, const struct mismatch *mismatch)
{
	struct inquiry *inquiry = self;
	struct finding *finding = report_names(inquiry->report, KIND(EARLY_COMPLETION),
					       subject_of_operation(mismatch->operation))
					  ? add(self, mismatch->operation, SEVERITY_ERROR)
					  : NULL;

	(void)model;
	if (finding)
		finding_add(
			finding,
			"the target had made no call by then, and at %s it found the data missing",
			say_moment(mismatch->seen.time).text);
}

static void on_finished(void *self, const struct model *model)
{
	for (size_t i = 0; i < model_size(model); i++)
		if (suspicion_at(self, &model->processes[i])->count)
			settle(self, model, &model->processes[i], false);
}

const struct rule early_completion_rule = {.per_process = sizeof(struct suspicion),
					   .record = on_record,
					   .completed = on_completed,
					   .mismatched = on_mismatched,
					   .finished = on_finished};
