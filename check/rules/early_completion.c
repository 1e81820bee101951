/*
 * A delivery-complete operation completed while its target was in no call, on a provider that moves
 * data only inside calls. A poll is stamped when it returns, so only the target's next record can
 * show that it was not inside one.
 */
#include "check/rules/rules.h"

#include <inttypes.h>

struct suspicion {
	struct operation *first;
	uint64_t count;
	int64_t completed;
};

static struct suspicion *suspicion_at(struct inquiry *inquiry, const struct process *target)
{
	return map_obtain(&inquiry->memory, hash_pair(FINDING_EARLY_COMPLETION, target->index),
			  sizeof(struct suspicion));
}

static void on_completed(void *self, struct model *model, struct operation *operation,
			 const struct completion_record *entry)
{
	if (!operation || !operation->delivery_complete || !operation->target ||
	    !operation->target->grant.needs_polling || entry->err || operation->guessed ||
	    operation->action == ACTION_READ)
		return;

	struct process *target = operation->target->opened.process;

	/* One thread of a tape stands for the records that belong to none. */
	if (target->may_have_helpers || target->tape->threads.count > 2 || !is_whole(target) ||
	    !target->surely_outside ||
	    !model_surely_before(model, target, target->busy_until, model->process,
				 operation->origin.time))
		return;

	struct suspicion *suspicion = suspicion_at(self, target);

	if (!suspicion->count++) {
		suspicion->first = operation_hold(operation);
		suspicion->completed = model->now;
	}
	target->suspected = true;
}

static struct finding *add(struct inquiry *inquiry, const struct operation *operation,
			   enum severity severity)
{
	struct finding *finding = report_add(inquiry->report, FINDING_EARLY_COMPLETION,
					     key_of_origin(inquiry, &operation->origin), severity,
					     BLAME_PROVIDER, operation->origin.time);

	if (!finding)
		return NULL;
	finding->summary =
		phrase("%s reported a %s as delivered before %s can have had the data",
		       operation->endpoint->grant.provider, action_name(operation->action),
		       say_process(inquiry, operation->target->opened.process).text);
	finding_add(finding, "%s", say_post(inquiry, operation).text);
	finding_add(finding, "its completion was read at %s",
		    say_moment(operation->completed).text);
	finding->advice = phrase("FI_DELIVERY_COMPLETE promises that the target has processed the "
				 "operation. Do not rely on it with this provider.");
	finding->imitation = phrase("weak-completion");
	return finding;
}

static void settle(struct inquiry *inquiry, struct model *model, struct process *target,
		   bool proven)
{
	struct suspicion *suspicion = suspicion_at(inquiry, target);
	struct operation *first = suspicion->first;

	if (proven && model_surely_before(model, first->origin.process, suspicion->completed,
					  target, model->now)) {
		struct finding *finding = add(inquiry, first, SEVERITY_WARNING);

		first->completed_early = true;
		if (finding)
			finding_add(finding,
				    "%s made no call from before the post until %s, and this "
				    "provider moves data only inside calls",
				    say_process(inquiry, target).text, say_moment(model->now).text);
		for (uint64_t i = 1; i < suspicion->count && !model->uncertainty; i++)
			add(inquiry, first, SEVERITY_WARNING);
	}
	operation_release(model, first);
	*suspicion = (struct suspicion){0};
	target->suspected = false;
}

static void on_record(void *self, struct model *model, const struct record *record)
{
	struct process *process = model->process;
	enum action action = call_table[record->call].action;
	bool stamped_on_return = (action == ACTION_POLL && !call_has(record->call, TRAIT_BLOCKS)) ||
				 action == ACTION_COMPLETION || action == ACTION_EVENT;

	if (action == ACTION_OPEN && call_table[record->call].shape == SHAPE_open)
		process->may_have_helpers |= as_open(record)->wait && record->call != CALL_EQ_OPEN;
	if ((action == ACTION_FACT || action == ACTION_REMARK || action == ACTION_DETAIL ||
	     action == ACTION_LOOK) &&
	    record->call != CALL_ABSENCE)
		return;
	if (process->suspected)
		settle(self, model, process, !stamped_on_return);
	/* A transmit is stamped when it begins, and fast polls only now and then. */
	process->surely_outside =
		record->call != CALL_ABSENCE && !record_unfinished(record) &&
		(!call_posts(record->call) || action == ACTION_RECEIVE) &&
		(!record->repeats ||
		 record->span / (int64_t)(record->repeats % INT32_MAX + 1) > 10 * MICROSECOND);
}

static void on_mismatched(void *self, struct model *model, const struct mismatch *mismatch)
{
	struct finding *finding = mismatch->operation->completed_early
					  ? add(self, mismatch->operation, SEVERITY_ERROR)
					  : NULL;

	(void)model;
	if (finding)
		finding_add(
			finding,
			"the target had made no call by then, and at %s it found the data missing",
			say_moment(mismatch->seen.time).text);
}

static void on_finished(void *self, struct model *model)
{
	for (size_t i = 0; i < model_size(model); i++)
		if (model->processes[i].suspected)
			settle(self, model, &model->processes[i], false);
}

const struct observer early_completion_rule = {.record = on_record,
					       .completed = on_completed,
					       .mismatched = on_mismatched,
					       .finished = on_finished};
