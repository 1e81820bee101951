#include "replay/planner.h"

#include "check/model/names.h"
#include "check/model/pairs.h"
#include "check/model/remote.h"
#include "check/model/written.h"
#include "format/ofi.h"
#include "format/pattern.h"
#include "replay/draft.h"

#include <sys/param.h>

/* A hang of hours is shown by this much waiting. */
#define LONGEST_FINAL_WAIT (3 * SECOND)
/* An audit comes this long before the write that replaces what it looks at. */
#define AUDIT_LEAD (3 * MICROSECOND)
/* The labels of writes are the planner's; a worker numbers its messages below them. */
#define FIRST_WRITE_NUMBER (UINT64_C(1) << 58)

struct planner {
	struct draft *drafts; /* and one more, which holds the totals */
	size_t count;
	struct bulk bulk;
	VECTOR(struct draft_note) fresh; /* of the traffic, until they join the bulk */
	uint64_t writes;
	int64_t last_progress;
	const char *scratch;
	const struct report *report;
	bool written;
};

static struct draft *draft_of(const struct planner *planner, const struct process *process)
{
	return &planner->drafts[process->index];
}

static struct draft_note *add_note(struct draft *draft, uint32_t thread, uint64_t position,
				   enum call call)
{
	vector_push(&draft->notes,
		    (struct draft_note){{.thread = thread, .position = position, .slot = NO_SLOT},
					.call = call});
	return &draft->notes.items[draft->notes.count - 1];
}

static struct draft_note *note_here(struct planner *planner, const struct model *model)
{
	return add_note(draft_of(planner, model->process), model->cursor->thread->id,
			model->cursor->position, model->cursor->record->call);
}

static struct draft_note *note_traffic(struct planner *planner, const struct origin *origin,
				       uint32_t thread, uint64_t position)
{
	vector_push(&planner->fresh,
		    (struct draft_note){{.thread = thread, .position = position, .slot = NO_SLOT},
					.call = origin->call,
					.process = (uint32_t)origin->process->index});
	return &planner->fresh.items[planner->fresh.count - 1];
}

static struct draft_note *note_operation(struct planner *planner, const struct operation *operation)
{
	return note_traffic(planner, &operation->origin, operation->thread, operation->position);
}

static void spool_fresh_notes(struct planner *planner)
{
	vector_each(item, &planner->fresh)
		spool_add(&planner->bulk.notes, item);
	planner->fresh.count = 0;
}

static void introduce(struct planner *planner, const struct process *first,
		      const struct process *second)
{
	if (first == second || map_get(&draft_of(planner, first)->partners, second->index))
		return;
	map_put(&draft_of(planner, first)->partners, second->index, planner);
	map_put(&draft_of(planner, second)->partners, first->index, planner);
}

static void note_effect(struct planner *planner, const struct object *endpoint, int64_t time)
{
	int64_t *last = map_obtain(&draft_of(planner, endpoint->opened.process)->last_effects,
				   endpoint->endpoint->root->id, sizeof(*last));

	*last = MAX(*last, time);
}

static uint64_t caps_needed_by(const struct operation *operation)
{
	if (operation->action == ACTION_ATOMIC)
		return OFI_ATOMIC;
	if (operation->action == ACTION_WRITE || operation->action == ACTION_READ)
		return OFI_RMA;
	return (operation->tagged ? OFI_TAGGED : OFI_MSG) |
	       (operation->multi ? OFI_MULTI_RECV : 0) |
	       (operation->action == ACTION_RECEIVE && operation->node ? OFI_DIRECTED_RECV : 0);
}

static uint64_t label_for(struct planner *planner, const struct operation *write)
{
	uint64_t number = planner->writes++;
	unsigned shade = number % PATTERN_SHADES;

	for (unsigned left = PATTERN_SHADES; left-- && write->shades_below >> (shade + 1) & 1;)
		shade = (shade + 1) % PATTERN_SHADES;
	return label_make(FIRST_WRITE_NUMBER + number, shade + 1);
}

static void aim(struct planner *planner, struct draft_note *item, const struct object *endpoint,
		struct target target)
{
	const struct object *named = region_by_key(endpoint, target.key);

	/* What ran past the end of its region is to do so again. */
	if (named && region_holds(named->region, target.addr, 0))
		target.len = MIN(target.len,
				 named->region->len - (target.addr - named->region->remote_start));
	item->object = remote_locate(endpoint, target, &item->note.offset);
	if (item->object)
		layout_touch(draft_of(planner, endpoint->opened.process), item->object,
			     (struct range){item->note.offset, item->note.offset + target.len});
}

static void plan_target(struct planner *planner, const struct operation *operation,
			struct target target, uint32_t index)
{
	struct draft_note *item = note_operation(planner, operation);

	item->note.index = index;
	item->note.value = operation->planned_label;
	aim(planner, item, operation->target, target);
}

static void plan_one_sided(struct planner *planner, struct operation *operation,
			   const struct post_record *record)
{
	struct bytes targets = record_bytes(record, record->targets);

	if (operation->action == ACTION_WRITE && operation->region && !operation->scattered &&
	    !operation->content.bytes)
		operation->planned_label = label_for(planner, operation);
	if (!targets.size)
		plan_target(planner, operation,
			    (struct target){record->addr, record->len, record->key}, 0);
	for (uint32_t i = 0; i < targets.size / sizeof(struct target); i++)
		plan_target(planner, operation, ((const struct target *)targets.data)[i], i);
}

static struct draft_note *note_last(struct planner *planner, const struct operation *operation,
				    enum note_flag flag)
{
	struct draft_note *item = note_operation(planner, operation);

	item->note.flags = flag;
	item->note.index = UINT32_MAX;
	return item;
}

static void plan_request(struct planner *planner, const struct operation *operation)
{
	const struct process *process = operation->origin.process;

	if (operation->node && !operation->endpoint->grant.connected) {
		note_last(planner, operation, NOTE_ADDRESSEE)->node = operation->node;
		map_put(&draft_of(planner, process)->addressees, (uintptr_t)operation->node,
			operation->node);
	}
	if (process->failed && process->whole_until == NEVER && !process->opaque &&
	    !remote_source_is_registered(operation))
		note_last(planner, operation, NOTE_UNREGISTERED);
}

static void note_use(struct draft *draft, enum call call, enum use use)
{
	enum use *most = &draft->uses[call_has(call, TRAIT_VERBS)];

	*most = MAX(*most, use);
}

static void on_posted(void *self, struct model *model, struct operation *operation)
{
	struct planner *planner = self;

	planner->last_progress = model->now;
	planner->drafts[planner->count].plan.needed_caps |= caps_needed_by(operation);
	planner->drafts[planner->count].plan.keeps_bytes |= operation->content.bytes != NULL;
	note_use(draft_of(planner, model->process), operation->origin.call,
		 operation->action == ACTION_RECEIVE ? USE_RECEIVES : USE_TRANSMITS);
	if (operation->endpoint->grant.device)
		plan_request(planner, operation);
	if (!operation->target)
		return;
	introduce(planner, model->process, operation->target->opened.process);
	if (operation->action != ACTION_SEND)
		plan_one_sided(planner, operation, as_post(model->cursor->record));
}

static void on_completed(void *self, struct model *model, struct operation *operation,
			 const struct completion_record *entry)
{
	struct planner *planner = self;

	planner->last_progress = model->now;
	draft_of(planner, model->process)->plan.error_completions +=
		entry->err &&
		!(call_has(entry->head.call, TRAIT_VERBS) && record_error(entry->err) == ECANCELED);
	if (!operation && !(entry->flags & OFI_REMOTE_WRITE))
		note_traffic(planner, &(struct origin){model->process, .call = entry->head.call},
			     model->cursor->thread->id, model->cursor->position)
			->note.flags = NOTE_STRAY;
	if (operation && operation->source_changed &&
	    report_names(planner->report, KIND(BUFFER_REUSE), subject_of_operation(operation))) {
		note_last(planner, operation, NOTE_REUSED);
		draft_of(planner, model->process)->plan.rechecks = true;
	}
	if (operation && operation->peeks && !entry->err)
		note_operation(planner, operation)->note.flags = NOTE_FOUND;
	if (operation && operation->target && !entry->err)
		note_effect(planner, operation->target, model->now);
}

/* A write that was posted before its target had a name has not been aimed. */
static void touch_written(struct planner *planner, const struct operation *write)
{
	layout_touch(draft_of(planner, write->region->opened.process), write->region,
		     (struct range){write->local, write->local + write->len});
}

static void expect(struct planner *planner, struct operation *write, bool audit,
		   struct expectation expectation)
{
	if (!write->planned_label || write->expected)
		return;
	write->expected = true;
	touch_written(planner, write);
	expectation.arena_offset = write->local;
	expectation.len = write->len;
	expectation.label = write->planned_label;
	spool_add(&planner->bulk.expectations,
		  &(struct draft_expectation){expectation, write->region,
					      (uint32_t)write->target->opened.process->index,
					      audit});
}

static void on_paired(void *self, struct model *model, const struct arrival *arrival)
{
	struct operation *send = arrival->send;

	(void)model;
	introduce(self, send->origin.process, arrival->origin.process);
	note_effect(self, send->endpoint, arrival->origin.time);
	if (send->action == ACTION_WRITE)
		expect(self, send, false,
		       (struct expectation){.time = arrival->origin.time,
					    .pointer_at = POSITION_NONE,
					    .data = arrival->data});
}

static void on_announced(void *self, struct model *model, const struct announcement *announcement)
{
	const struct arrival *arrival = announcement->arrival;
	struct operation *write = announcement->write;

	(void)model;
	if (arrival->send == write ||
	    announcement->position > arrival->send->content.len - sizeof(uint64_t) ||
	    arrival->send->content.len < sizeof(uint64_t))
		return;

	struct draft_note *item = note_operation(self, arrival->send);

	touch_written(self, write);
	item->object = write->region;
	item->note.flags = NOTE_POINTS;
	item->note.offset = write->local;
	item->note.index = (uint32_t)announcement->position;
	expect(self, write, false,
	       (struct expectation){.time = arrival->origin.time,
				    .pointer_at = announcement->position});
}

static void on_overwritten(void *self, struct model *model, struct operation *earlier,
			   struct operation *later)
{
	later->shades_below |= 1U << label_shade(earlier->planned_label);
	/* Across hosts, its announcement may still be waiting to be paired. */
	if (earlier->completed != NEVER && earlier->overwritten == NEVER &&
	    (!model->uncertainty || model->now - earlier->completed > 2 * model->uncertainty))
		expect(self, earlier, true,
		       (struct expectation){
			       .time = MAX(earlier->completed, model->now - AUDIT_LEAD)});
}

static void on_inserted(void *self, struct model *model, struct node *node)
{
	struct draft_note *item = note_here(self, model);

	item->node = node;
	item->object = node_owner(node, model->now);
	if (model->cursor->record->call != CALL_CONNECT)
		return;

	struct draft *draft = draft_of(self, model->process);
	const size_t *opening =
		map_get(&draft->opening_notes, as_address(model->cursor->record)->object);

	if (opening) {
		struct draft_note callee = {draft->notes.items[*opening].note, item->object, node,
					    .call = CALL_CONNECT};

		callee.note.flags = NOTE_ADDRESSEE;
		callee.note.index = UINT32_MAX;
		vector_push(&draft->notes, callee);
	}
}

/* A fabric is opened by name only; the first of its children says what is wanted of it. */
static void note_attributes(struct planner *planner, const struct model *model, uint64_t fabric)
{
	struct draft *draft = draft_of(planner, model->process);
	size_t *index = map_remove(&draft->fabric_notes, fabric);
	const struct record *info = &model->strand->details.info->head;

	if (!index)
		return;
	draft->notes.items[*index].note.offset = draft->bytes.count;
	draft->notes.items[*index].note.flags = NOTE_FOUND;
	vector_reserve(&draft->bytes, draft->bytes.count + info->size);
	memcpy(draft->bytes.items + draft->bytes.count, info, info->size);
	draft->bytes.count += info->size;
	free(index);
}

static void on_open(struct planner *planner, struct model *model, const struct open_record *record)
{
	struct draft *draft = draft_of(planner, model->process);
	const struct object *endpoint = object_find(model->process, record->object, KIND_ENDPOINT);

	if (record->head.call == CALL_FABRIC || record->head.call == CALL_FABRIC2) {
		*(size_t *)map_obtain(&draft->fabric_notes, record->object, sizeof(size_t)) =
			draft->notes.count;
		note_here(planner, model);
	} else if (model->strand->details.info) {
		note_attributes(planner, model, record->parent);
	}
	note_use(draft, record->head.call, endpoint ? USE_ENDPOINTS : USE_SOMETHING);
	if (endpoint) {
		*(size_t *)map_obtain(&draft->opening_notes, record->object, sizeof(size_t)) =
			draft->notes.count;
		note_here(planner, model)->object = endpoint;
	}
	draft->plan.needs_contexts |= record->head.call == CALL_SCALABLE_EP ||
				      record->head.call == CALL_STX_CONTEXT ||
				      record->head.call == CALL_SRX_CONTEXT;
}

static void on_record(void *self, struct model *model, const struct record *record)
{
	enum action action = call_table[record->call].action;

	spool_fresh_notes(self);
	if (action == ACTION_OPEN && !record->result)
		on_open(self, model, as_open(record));
	if (ends_an_endpoint(record->call)) {
		const struct object *endpoint =
			object_find(model->process, as_control(record)->object, KIND_ENDPOINT);

		if (endpoint)
			note_here(self, model)->object = endpoint;
	}
	if (action == ACTION_EVENT || (record->call == CALL_CNTR_WAIT && !record->result))
		((struct planner *)self)->last_progress = record->time + record->span;
	if (record->call == CALL_CNTR_READ)
		((struct planner *)self)->last_progress =
			MAX(((struct planner *)self)->last_progress, model->process->last_progress);
}

static uint32_t *name_slot(struct planner *planner, const struct object *endpoint)
{
	struct map *slots = &draft_of(planner, endpoint->opened.process)->name_slots;
	uint32_t *slot = map_get(slots, endpoint->id);

	if (!slot) {
		slot = map_obtain(slots, endpoint->id, sizeof(*slot));
		*slot = (uint32_t)slots->count - 1;
	}
	return slot;
}

static void find_owners(struct planner *planner, struct draft *draft, const struct process *process)
{
	map_each(slot, &draft->addressees)
		if (draft_owner(slot->value))
			name_slot(planner, draft_owner(slot->value));
	vector_each(item, &draft->notes) {
		const struct node *node = item->node;

		if (node && !item->object)
			item->object = draft_owner(node);
		if (node && item->object)
			name_slot(planner, item->object);
		if (item->object &&
		    (item->call == CALL_CONNECT || item->call == CALL_IBV_MODIFY_QP))
			introduce(planner, process, item->object->opened.process);
	}
}

static void note_refusal(struct planner *planner, const struct object *endpoint,
			 const struct refusal *refusal)
{
	struct draft_note *item = add_note(draft_of(planner, endpoint->opened.process),
					   refusal->thread, refusal->position, refusal->first.call);
	enum action action = call_table[refusal->first.call].action;
	const struct object *target = endpoint->endpoint->root->endpoint->peer;
	uint64_t lane;

	item->note.flags = NOTE_HOPELESS;
	if (!target)
		target = node_owner(names_lookup(endpoint, refusal->peer, &lane),
				    refusal->first.time);
	if (target && action != ACTION_SEND && action != ACTION_RECEIVE)
		aim(planner, item, target, refusal->target);
}

static void note_hopeless(struct planner *planner, const struct process *process)
{
	map_each(slot, &process->objects) {
		const struct object *object = slot->value;

		for (enum side side = SIDE_TRANSMIT;
		     object->kind == KIND_ENDPOINT && side <= SIDE_RECEIVE; side++)
			if (object->endpoint->refusal[side].count)
				note_refusal(planner, object, &object->endpoint->refusal[side]);
	}
}

static void note_fatal_call(struct planner *planner, const struct process *process,
			    const struct fatal_call *failure)
{
	struct draft *draft = draft_of(planner, process);
	struct note *note =
		&add_note(draft, failure->thread, failure->position, failure->call)->note;

	note->flags = NOTE_FATAL;
	note_use(draft, failure->call, USE_ENDPOINTS);
	/* A replay registers only what peers touch, so this call must ask for all the rest. */
	map_each(slot, &process->objects) {
		const struct object *object = slot->value;

		if (object->kind == KIND_REGION && object->region->len != UINT64_MAX &&
		    object_alive(object, failure->time))
			note->value += object->region->len;
	}
}

static void share_out(struct planner *planner, const struct model *model)
{
	struct share next = {0};

	for (size_t i = 0; i < planner->count; i++) {
		struct draft *draft = &planner->drafts[i];

		layout_finish(draft);
		draft->share = next;
		next.first_thread += (uint32_t)model->processes[i].tape->threads.count;
		next.first_name += (uint32_t)draft->name_slots.count;
		next.first_window += (uint32_t)draft->windows.count;
	}
	planner->drafts[planner->count].share = next;
	planner->drafts[planner->count].plan.board = (struct board_shape){
		(uint32_t)planner->count, next.first_thread, next.first_name, next.first_window};
}

static int64_t first_wait(const struct report *report)
{
	int64_t first = NEVER;

	vector_each(finding, &report->findings)
		if ((*finding)->waited)
			first = MIN(first, (*finding)->time);
	return first;
}

static void finish_plan(struct planner *planner, const struct model *model, size_t index)
{
	const struct plan *common = &planner->drafts[planner->count].plan;
	const struct process *process = &model->processes[index];
	struct plan *plan = &planner->drafts[index].plan;
	const enum use *uses = planner->drafts[index].uses;

	plan->process = (uint32_t)index;
	plan->board = common->board;
	plan->needed_caps = common->needed_caps;
	plan->keeps_bytes = common->keeps_bytes;
	plan->timebase = process->tape->timebase;
	plan->uncertainty = model->uncertainty;
	plan->start = common->start;
	plan->waits_matter_from = first_wait(planner->report);
	plan->cutoff = planner->last_progress + LONGEST_FINAL_WAIT;
	plan->end = MIN(process->end, plan->cutoff);
	plan->uses_verbs = uses[true] > uses[false];
	plan->uses_both = uses[true] == USE_TRANSMITS && uses[false] == USE_TRANSMITS;
	plan->failed = process->failed;
	plan->has_unknown_calls = process->tape->unknown_calls;
	plan->hung = process->killed && plan->waits_matter_from != NEVER;
}

/* After the rules' own ending, and while the model's objects are still there. */
static void on_finished(void *self, struct model *model)
{
	struct planner *planner = self;

	list_each(range, &model->written, struct written, link)
		if (range->write->overwritten == NEVER)
			expect(planner, range->write, true, (struct expectation){.time = NEVER});
	planner->drafts[planner->count].plan.start = NEVER;
	for (size_t i = 0; i < planner->count; i++) {
		const struct tape *tape = model->processes[i].tape;
		int64_t *start = &planner->drafts[planner->count].plan.start;

		*start = MIN(*start, tape_time(tape, tape->process->head.time));
		find_owners(planner, &planner->drafts[i], &model->processes[i]);
		note_hopeless(planner, &model->processes[i]);
	}
	vector_each(failure, &planner->report->fatal_calls)
		note_fatal_call(planner, &model->processes[failure->process], failure);
	share_out(planner, model);
	spool_fresh_notes(planner);
	for (size_t i = 0; i < planner->count; i++) {
		vector_each(item, &planner->drafts[i].notes) {
			item->process = (uint32_t)i;
			spool_add(&planner->bulk.notes, item);
		}
	}
	for (size_t i = 0; i < planner->count && planner->written; i++) {
		finish_plan(planner, model, i);
		planner->written = draft_write(planner->drafts, i, &planner->bulk,
					       model->processes[i].tape, planner->scratch);
	}
}

static void free_draft(struct draft *draft)
{
	vector_free(&draft->notes);
	vector_free(&draft->windows);
	map_free(&draft->addressees, NULL);
	vector_free(&draft->bytes);
	map_free(&draft->partners, NULL);
	map_free(&draft->name_slots, free);
	map_free(&draft->last_effects, free);
	map_free(&draft->fabric_notes, free);
	map_free(&draft->opening_notes, free);
}

bool planner_run(struct tapeset *set, const char *scratch, struct report *report,
		 struct board_shape *board)
{
	static const struct observer observer = {.record = on_record,
						 .posted = on_posted,
						 .completed = on_completed,
						 .paired = on_paired,
						 .announced = on_announced,
						 .overwritten = on_overwritten,
						 .inserted = on_inserted,
						 .finished = on_finished};
	struct planner planner = {.drafts = allocate(set->tapes.count + 1, sizeof(struct draft)),
				  .count = set->tapes.count,
				  .bulk = bulk_start(scratch),
				  .scratch = scratch,
				  .report = report,
				  .written = true};

	check_run(&(struct check_request){.set = set, .guest = {&observer, &planner}}, report);
	*board = planner.drafts[planner.count].plan.board;
	for (size_t i = 0; i < planner.count; i++)
		free_draft(&planner.drafts[i]);
	spool_free(&planner.bulk.notes);
	spool_free(&planner.bulk.expectations);
	vector_free(&planner.fresh);
	free(planner.drafts);
	return planner.written;
}
