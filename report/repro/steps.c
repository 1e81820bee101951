#include <sys/param.h>

#include "base/message.h"
#include "check/model/matching.h"
#include "check/model/names.h"
#include "check/model/remote.h"
#include "check/model/transfers.h"
#include "format/ofi.h"
#include "format/verbs.h"
#include "report/repro/program.h"

static struct step *add_step(struct program *program, enum step_kind kind,
			     const struct process *process, int64_t time)
{
	vector_push(&program->steps, (struct step){kind, ACT_TRAFFIC, time, time,
						   program->steps.count, .process = process});
	return &program->steps.items[program->steps.count - 1];
}

static struct step *add_call(struct program *program, const struct model *model, enum act act)
{
	const struct record *record = model->cursor->record;
	const struct info_record *info = model->strand->details.info,
				 *hints = program->ranks[model->process->index].hints;
	struct step *step = add_step(program, STEP_CALL, model->process, record->time);

	step->act = act;
	step->record = duplicate(record, record->size);
	step->info = info ? duplicate(info, info->head.size) : NULL;
	step->hints = info && hints ? duplicate(hints, hints->head.size) : NULL;
	/* Every call that gets here, but fi_getinfo, has its object first. */
	step->object = map_get(&model->process->objects, as_control(record)->object);
	return step;
}

static struct step *step_of(const struct program *program, const struct operation *operation)
{
	uintptr_t index = (uintptr_t)map_get(
		&program->posts, hash_pair(operation->origin.process->index, operation->serial));

	return index ? &program->steps.items[index - 1] : NULL;
}

static bool is_about(const struct program *program, enum finding_kind kind)
{
	return program->finding && program->finding->kind == kind;
}

static bool is_mentioned(const struct program *program, const struct operation *operation)
{
	return program_evidence(program, operation->origin.process, operation->origin.time);
}

static const struct object *any_region(const struct object *endpoint)
{
	map_each(slot, &endpoint->opened.process->objects) {
		const struct object *object = slot->value;

		if (object->kind == KIND_REGION && object->grant.domain == endpoint->grant.domain)
			return object;
	}
	return NULL;
}

/* What missed its region is to miss it again: by its key, or by running past the end. */
static void aim(struct program *program, struct step *step)
{
	const struct post_record *post = as_post(step->record);
	const struct object *named = region_by_key(step->peer, post->key);

	step->region = named ? named : any_region(step->peer);
	step->wrong_key = !named;
	if (!step->region)
		return;

	const struct region *region = step->region->region;
	struct extent *extent =
		map_obtain(&program->extents, (uintptr_t)step->region, sizeof(*extent));

	step->offset = named ? post->addr - region->remote_start : 0;

	uint64_t start = MIN(step->offset, region->len - !!region->len),
		 end = start + MIN(MAX(post->len, 1), region->len - start);

	*extent = (struct extent){extent->endpoint ? MIN(extent->start, start) : start,
				  MAX(extent->end, end), step->peer};
}

static void on_posted(void *self, struct model *model, struct operation *operation)
{
	struct program *program = self;
	struct step *step = add_call(program, model, ACT_TRAFFIC);

	map_put(&program->posts, hash_pair(model->process->index, operation->serial),
		(void *)program->steps.count);
	step->peer = operation->target;
	step->node = operation->node;
	step->wrong_lkey = operation->endpoint->grant.device && is_mentioned(program, operation) &&
			   !remote_source_is_registered(operation);
	program->has_tags |= operation->tagged;
	if (operation->action == ACTION_WRITE)
		step->value = program->writes++;
	/* The target must have looked at the write before this one. */
	step->after_barrier = operation->action == ACTION_WRITE && operation->earlier &&
			      operation->earlier->announced;
	if (step->peer && operation->action != ACTION_SEND)
		aim(program, step);
}

static void on_completed(void *self, struct model *model, struct operation *operation,
			 const struct completion_record *entry)
{
	struct program *program = self;
	struct step *post = operation ? step_of(program, operation) : NULL;

	if (post && entry->err)
		post->may_fail = !program->finding || !model->process->failed ||
				 program->finding->severity != SEVERITY_ERROR;
	if (record_error(entry->err) != ECANCELED && !entry_only_releases(entry) &&
	    (operation || entry->flags & OFI_REMOTE_WRITE))
		add_step(program, STEP_ENTRY, model->process, model->now)->object =
			map_get(&model->process->objects, entry->object);
}

static void on_judged(void *self, struct model *model, const struct arrival *arrival)
{
	struct step *send = step_of(self, arrival->send);

	(void)model;
	/* A datagram that finds no receive is lost. */
	if (send && !arrival->send->endpoint->grant.reliable)
		send->after_barrier = true;
}

static void on_misreported(void *self, struct model *model, const struct arrival *arrival)
{
	(void)model;
	if (arrival->send->has_data)
		add_step(self, STEP_DATA, arrival->origin.process, arrival->origin.time)->value =
			arrival->send->data & arrival->send->endpoint->grant.data_mask;
}

static void expect_written(struct program *program, const struct operation *write, int64_t time)
{
	const struct step *found = step_of(program, write);

	if (!found || !found->region)
		return;

	struct step post = *found,
		    *step = add_step(program, STEP_WRITTEN, write->target->opened.process, time);

	step->region = post.region;
	step->offset = post.offset;
	step->value = post.value;
	step->len = write->len;
}

static void on_announced(void *self, struct model *model, const struct announcement *announcement)
{
	(void)model;
	if (announcement->promise != PROMISE_NONE || is_about(self, FINDING_DATA_MISMATCH) ||
	    is_about(self, FINDING_ORDERING_HAZARD))
		expect_written(self, announcement->write, announcement->arrival->origin.time);
}

static void on_mismatched(void *self, struct model *model, const struct mismatch *mismatch)
{
	(void)model;
	if (mismatch->operation->action == ACTION_READ && is_mentioned(self, mismatch->operation))
		die("a C file cannot check what a read brings; send a bundle");
	if (mismatch->operation->action == ACTION_WRITE && !mismatch->arrival)
		expect_written(self, mismatch->operation, mismatch->seen.time);
}

static void on_inserted(void *self, struct model *model, struct node *node)
{
	enum action action = call_table[model->cursor->record->call].action;

	if (action == ACTION_INSERT || action == ACTION_MODIFY)
		add_call(self, model, ACT_CONNECTING)->node = node;
}

static void add_poll(struct program *program, const struct model *model,
		     const struct poll_record *poll)
{
	const struct record *record = &poll->head;
	const struct object *queue = map_get(&model->process->objects, poll->object);
	bool counts = record->call == CALL_CNTR_READ ||
		      (record->call == CALL_CNTR_WAIT && !record->result);
	uint64_t *seen = queue ? map_obtain(&program->ranks[model->process->index].awaited,
					    queue->id, sizeof(*seen))
			       : NULL;

	if (!queue || (queue->kind != KIND_COMPLETIONS && queue->kind != KIND_COUNTER))
		return;

	struct step *step = add_step(program, STEP_POLL, model->process, record->time);

	step->object = queue;
	step->until = record_unfinished(record) ? NEVER : record->time + record->span;
	if (counts && poll->value > *seen) {
		step = add_step(program, STEP_ENTRY, model->process,
				record->call == CALL_CNTR_WAIT ? step->until : record->time);
		step->object = queue;
		step->value = *seen = poll->value;
	}
}

static void add_refused(struct program *program, const struct model *model,
			const struct post_record *post)
{
	const struct object *endpoint = object_find(model->process, post->object, KIND_ENDPOINT);
	enum action action = call_table[post->head.call].action;
	uint64_t lane;

	if (!endpoint ||
	    endpoint->endpoint->refusal[action == ACTION_RECEIVE].first.time != post->head.time)
		return;

	struct step *step = add_call(program, model, ACT_TRAFFIC);

	step->node = names_lookup(endpoint, post->peer, &lane);
	step->peer = node_owner(step->node, model->now);
	if (step->peer && action != ACTION_SEND && action != ACTION_RECEIVE)
		aim(program, step);
}

/* The provider gave an object that the program already had. */
static bool opens_again(const struct model *model, const struct record *record)
{
	const struct object *object = map_get(&model->process->objects, as_open(record)->object);

	return object && object->opened.time != record->time;
}

static void add_setup(struct program *program, const struct model *model,
		      const struct record *record)
{
	enum action action = call_table[record->call].action;
	const struct path_record *path = as_path(record);

	if (action == ACTION_CONNECTION || record->call == CALL_SCALABLE_EP ||
	    record->call == CALL_STX_CONTEXT || record->call == CALL_SRX_CONTEXT ||
	    record->call == CALL_ALIAS)
		die("a C file cannot have %s: connections, aliases and scalable or shared contexts "
		    "need a bundle",
		    call_table[record->call].name);
	if ((action == ACTION_OPEN || action == ACTION_REGISTER) && opens_again(model, record))
		return;
	if (action == ACTION_OPEN || action == ACTION_BIND || action == ACTION_CONTROL ||
	    action == ACTION_REGISTER)
		add_call(program, model, ACT_OPENING);
	else if (action == ACTION_MODIFY && !(path->mask & VERBS_QP_AV))
		add_call(program, model,
			 path->state == VERBS_QPS_INIT ? ACT_OPENING
			 : path->state == VERBS_QPS_RTR || path->state == VERBS_QPS_RTS
				 ? ACT_CONNECTING
				 : ACT_TRAFFIC);
	else if (action == ACTION_CLOSE && program_evidence(program, model->process, record->time))
		add_call(program, model, ACT_TRAFFIC);
}

static void on_record(void *self, struct model *model, const struct record *record)
{
	struct program *program = self;
	struct rank *rank = &program->ranks[model->process->index];

	if (record->call == CALL_HINTS) {
		free(rank->hints);
		rank->hints = duplicate(record, record->size);
	} else if (call_table[record->call].action == ACTION_POLL) {
		add_poll(program, model, as_poll(record));
	} else if (record_refused(record)) {
		add_refused(program, model, as_post(record));
	} else if (record->result >= 0) {
		add_setup(program, model, record);
	} else if (is_about(program, FINDING_SETUP_FAILURE) &&
		   program_evidence(program, model->process, record->time)) {
		add_call(program, model, ACT_OPENING);
	}
}

static void owe(struct program *program, const struct object *queue, uint64_t count)
{
	if (queue && count)
		*(uint64_t *)map_obtain(&program->ranks[queue->opened.process->index].owed,
					queue->id, sizeof(uint64_t)) += count;
}

static void owe_messages(struct program *program, const struct object *endpoint)
{
	const struct mailbox *mailbox = mailbox_of(endpoint);
	uint64_t sends = 0, receives = 0;

	list_each(send, &mailbox->sends, struct operation, waiting)
		sends += send->target == endpoint && !send->failed &&
			 (is_mentioned(program, send) || (is_about(program, FINDING_LOST_MESSAGE) &&
							  send->endpoint->grant.reliable));
	list_each(receive, &mailbox->receives, struct operation, waiting)
		receives += receive->endpoint == endpoint && is_mentioned(program, receive);
	owe(program, endpoint->endpoint->completions[SIDE_RECEIVE],
	    MAX(MIN(sends, mailbox->receives.count), MIN(receives, 1)));
}

/* What the recording never got, the program waits for at its end. */
static void owe_what_never_came(struct program *program, const struct process *process)
{
	const struct operation *last = process->last_transmit;

	list_each(operation, &process->open, struct operation, open)
		if (operation->action != ACTION_RECEIVE &&
		    (program->finding->waited || is_mentioned(program, operation)))
			owe(program,
			    operation->signalled ? operation->completions : operation->counter, 1);
	if (is_about(program, FINDING_STALL) && last && !last->signalled && !last->counter &&
	    is_mentioned(program, last) && last->completions &&
	    program_evidence(program, process, MAX(last->origin.time, process->last_progress)) &&
	    process->failed && (last->action != ACTION_SEND || last->arrived != NEVER))
		owe(program, last->completions, 1);
	map_each(slot, &process->objects)
		if (((const struct object *)slot->value)->kind == KIND_ENDPOINT)
			owe_messages(program, slot->value);
}

/* Of the refusals, only those that nothing followed are posts of their own. */
static bool was_passing_refusal(const struct step *step)
{
	if (!step->record || !record_refused(step->record))
		return false;

	const struct refusal *refusal =
		&step->object->endpoint
			 ->refusal[call_table[step->record->call].action == ACTION_RECEIVE];

	return !refusal->count || refusal->first.time != step->time;
}

static void on_finished(void *self, struct model *model)
{
	struct program *program = self;

	program->model = model;
	for (size_t i = 0; i < model_size(model); i++) {
		map_free(&program->ranks[i].awaited, free);
		if (program->finding)
			owe_what_never_came(program, &model->processes[i]);
	}
	vector_each(step, &program->steps) {
		if (!step->peer && step->node)
			step->peer = step->node->owner || !step->node->wildcard
					     ? step->node->owner
					     : step->node->wildcard->owner;
		if (was_passing_refusal(step))
			*step = (struct step){STEP_POLL, ACT_TRAFFIC, step->time,
					      .process = step->process, .record = step->record};
	}
	schedule(program);
}

const struct observer steps_observer = {.record = on_record,
					.posted = on_posted,
					.completed = on_completed,
					.judged = on_judged,
					.misreported = on_misreported,
					.announced = on_announced,
					.mismatched = on_mismatched,
					.inserted = on_inserted,
					.finished = on_finished};
