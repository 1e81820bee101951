/* Follows the model, and gives each record its mark. */
#include "check/model/names.h"
#include "replay/script/builder.h"
#include "replay/script/write.h"

#include <sys/param.h>

struct record_place place_at_hand(const struct builder *builder)
{
	const struct model *model = builder->model;

	return (struct record_place){(uint32_t)model->process->index, model->cursor->thread->id,
				     model->cursor->position};
}

struct record_place place_of(const struct operation *operation)
{
	return (struct record_place){(uint32_t)operation->origin.process->index, operation->thread,
				     operation->position};
}

static struct mark *mark_at_hand(struct builder *builder)
{
	struct record_place place = place_at_hand(builder);
	struct mark_block *block =
		map_obtain(&builder->processes[place.process].blocks, place.thread, sizeof(*block));

	if (place.position - block->first.position >= MARKS_PER_BLOCK) {
		spool_add(&builder->blocks, block);
		*block = (struct mark_block){.first = place};
	}
	block->first.process = place.process;
	block->first.thread = place.thread;
	return &block->marks[place.position - block->first.position];
}

void note_add_about(struct builder *builder, struct note note, const struct object *object)
{
	spool_add(&builder->notes, &(struct pending_note){note, .object = id_of(object)});
}

void note_add(struct builder *builder, struct note note)
{
	note_add_about(builder, note, NULL);
}

void note_peer(struct builder *builder, struct record_place place,
	       const struct fabric_address *address, const struct object *owner)
{
	spool_add(&builder->notes, &(struct pending_note){{.place = place, .kind = NOTE_PEER},
							  id_of(owner),
							  .address = address});
}

void note_add_record(struct builder *builder, struct note note, const struct record *record)
{
	struct process_script *process = &builder->processes[note.place.process];

	note.attributes_offset = process->attributes.count;
	note_add(builder, note);
	process->attributes.count += record->size;
	vector_reserve(&process->attributes, process->attributes.count);
	memcpy(process->attributes.items + note.attributes_offset, record, record->size);
}

void partners_add(struct builder *builder, uint32_t first, uint32_t second)
{
	if (first == second || map_get(&builder->processes[first].partners, second))
		return;
	map_put(&builder->processes[first].partners, second, builder);
	map_put(&builder->processes[second].partners, first, builder);
}

void reach_extend(struct process_script *process, enum call call, enum reach reach)
{
	enum reach *furthest = &process->reach[api_index_of(call)];

	*furthest = MAX(*furthest, reach);
}

static void note_effect(struct builder *builder, const struct object *object, int64_t time)
{
	int64_t *last = map_obtain(&script_of(builder, object->opened.process)->last_effects,
				   object->id, sizeof(*last));

	*last = MAX(*last, time);
}

static void add_needs(struct needs *needs, const struct operation *operation)
{
	if (operation->action == ACTION_ATOMIC) {
		needs->atomics = true;
	} else if (operation->action == ACTION_WRITE || operation->action == ACTION_READ) {
		needs->remote_memory = true;
	} else {
		needs->tags |= operation->tagged;
		needs->messages |= !operation->tagged;
		needs->multi_receive |= operation->multi;
		needs->directed_receive |=
			operation->action == ACTION_RECEIVE && operation->address;
	}
}

static struct builder *builder_of(void *self, const struct model *model)
{
	struct builder *builder = self;

	builder->model = model;
	return builder;
}

static void on_posted(void *self, const struct model *model, const struct operation *operation)
{
	struct builder *builder = builder_of(self, model);
	struct mark *mark = mark_at_hand(builder);
	const struct replay_api *api = replay_apis[api_index_of(operation->origin.call)];

	mark->operation = operation->serial;
	mark->completes = operation->signalled;
	mark->may_be_lost =
		operation->action == ACTION_SEND && !operation->endpoint->grant.reliable;
	builder->last_progress = model->now;
	builder->keeps_bytes |= has_own_bytes(operation);
	add_needs(&builder->needs, operation);
	reach_extend(script_of(builder, model->process), operation->origin.call,
		     operation->action == ACTION_RECEIVE ? REACH_RECEIVES : REACH_TRANSMITS);
	if (api->follow_post)
		api->follow_post(builder, operation);
	if (operation->action == ACTION_RECEIVE)
		senders_follow_receive(builder, operation);
	if (!operation->target)
		return;
	partners_add(builder, (uint32_t)model->process->index, id_of(operation->target).process);
	if (operation->action != ACTION_SEND)
		writes_post(builder, operation);
	if (api->connects_on_demand)
		contacts_follow_transmit(builder, operation);
}

static enum awaited awaited_for(const struct operation *operation, const struct completion *entry)
{
	if (entry->only_releases)
		return AWAIT_RELEASE;
	if (entry->of_peers_write ||
	    (operation && operation->action == ACTION_RECEIVE && !operation->peeks))
		return AWAIT_MESSAGE;
	/* An entry that has lost its context would do so again. */
	return operation && operation->context == entry->context ? AWAIT_OPERATION : AWAIT_STRAY;
}

static void note_reuse(struct builder *builder, const struct operation *operation)
{
	if (report_names(builder->report, KIND(BUFFER_REUSE), subject_of_operation(operation)))
		note_add(builder, (struct note){place_of(operation), .kind = NOTE_BUFFER_CHANGES});
}

static void on_spoiled(void *self, const struct model *model, const struct mismatch *mismatch)
{
	if (!mismatch->operation->rechecked)
		note_reuse(builder_of(self, model), mismatch->operation);
}

static void follow_outcome(struct builder *builder, const struct operation *operation,
			   bool went_through)
{
	const struct replay_api *api = replay_apis[api_index_of(operation->origin.call)];

	if (api->follow_outcome)
		api->follow_outcome(builder, operation, went_through);
}

static void on_completed(void *self, const struct model *model, const struct operation *operation,
			 const struct completion *entry)
{
	struct builder *builder = builder_of(self, model);
	struct mark *mark = mark_at_hand(builder);
	bool names_endpoint = entry->endpoint || entry->endpoint_is_gone;
	const struct object *taker =
		names_endpoint ? object_find(model->process, entry->endpoint, KIND_ENDPOINT)
		: operation    ? operation->endpoint
			       : NULL;

	mark->awaited = awaited_for(operation, entry);
	mark->failed = entry->failure != FAILURE_NONE;
	mark->cancelled = entry->failure == FAILURE_CANCELLED;
	mark->may_be_lost = mark->awaited != AWAIT_MESSAGE ? mark->awaited != AWAIT_OPERATION
			    : taker			   ? !taker->grant.reliable
							   : names_endpoint;
	builder->last_progress = model->now;
	/* What a work queue flushes is the mere consequence of an error. */
	script_of(builder, model->process)->head.error_completions +=
		mark->failed && !(mark->cancelled && names_endpoint);
	if (!operation)
		return;
	mark->operation = operation->serial;
	follow_outcome(builder, operation, !mark->failed);
	if (mark->awaited == AWAIT_MESSAGE && !entry->of_peers_write && !mark->cancelled)
		senders_follow_message(builder);
	if (mark->failed)
		return;
	if (operation->source_changed && operation->rechecked)
		note_reuse(builder, operation);
	if (operation->peeks)
		note_add(builder, (struct note){place_of(operation), .kind = NOTE_FINDS_MESSAGE});
	if (operation->target)
		note_effect(builder, operation->target->endpoint->root, model->now);
	if (operation->region)
		note_effect(builder, operation->region, model->now);
}

static void on_paired(void *self, const struct model *model, const struct arrival *arrival)
{
	struct builder *builder = builder_of(self, model);

	partners_add(builder, (uint32_t)arrival->send->origin.process->index,
		     (uint32_t)arrival->origin.process->index);
	note_effect(builder, arrival->send->endpoint->endpoint->root, arrival->origin.time);
	writes_pair(builder, arrival);
	senders_follow_pair(builder, arrival);
}

static void on_misreported(void *self, const struct model *model, const struct arrival *arrival)
{
	const struct process *process = arrival->origin.process;
	const struct operation *send = arrival->send;
	struct record_place place = {
		(uint32_t)process->index,
		process->tape->threads.items[arrival->place.thread_index - process->first_thread]
			.id,
		arrival->place.position};

	if (send->has_data)
		note_add(builder_of(self, model),
			 (struct note){place, NOTE_DATA,
				       .data = send->data & send->endpoint->grant.data_mask});
}

static void on_announced(void *self, const struct model *model,
			 const struct announcement *announcement)
{
	writes_announce(builder_of(self, model), announcement);
}

static void on_flagged(void *self, const struct model *model, const struct operation *write,
		       const struct operation *flag)
{
	writes_flag(builder_of(self, model), write, flag);
}

static void on_overwritten(void *self, const struct model *model, const struct operation *earlier,
			   const struct operation *later)
{
	writes_replace(builder_of(self, model), earlier, later);
}

static void on_inserted(void *self, const struct model *model, const struct fabric_address *address)
{
	struct builder *builder = builder_of(self, model);
	const struct record *record = model->cursor->record;
	const struct replay_api *api = replay_apis[api_index_of(record->call)];
	const struct object *owner = address_owner(address, model->now);
	struct record_place place = place_at_hand(builder);

	note_peer(builder, place, address, owner);
	senders_follow_insertion(builder, owner);
	vector_push(
		&builder->names,
		(struct wanted_name){id_of(owner), address,
				     api->calls[record->call].connects ? place.process : NO_SLOT});
	if (api->follow_peer)
		api->follow_peer(builder, address, owner);
}

static void follow_open(struct builder *builder, const struct record *record)
{
	const struct process *process = builder->model->process;
	const struct object *endpoint =
		object_find(process, as_open(record)->object, KIND_ENDPOINT);

	reach_extend(script_of(builder, process), record->call,
		     endpoint ? REACH_ENDPOINTS : REACH_OBJECTS);
	if (endpoint)
		note_add_about(builder,
			       (struct note){place_at_hand(builder), .kind = NOTE_OWN_NAME},
			       endpoint);
}

/* A provider can answer a registration with a region that the program already has. */
static void follow_registration(struct builder *builder, const struct region_record *record)
{
	const struct process *process = builder->model->process;
	const struct object *region = object_find(process, record->object, KIND_REGION);

	if (region && region->opened.time != record->head.time)
		*(uint64_t *)map_obtain(&script_of(builder, process)->extents.later_access,
					record->object, sizeof(uint64_t)) |= record->access;
}

static void follow_close(struct builder *builder, const struct control_record *record)
{
	const struct object *endpoint =
		object_find(builder->model->process, record->object, KIND_ENDPOINT);
	const struct object *region =
		object_find(builder->model->process, record->object, KIND_REGION);

	if (endpoint &&
	    !replay_apis[api_index_of(endpoint->opened.call)]->calls[endpoint->opened.call].aliases)
		note_add_about(builder,
			       (struct note){place_at_hand(builder), .kind = NOTE_LAST_EFFECT},
			       endpoint->endpoint->root);
	/* The program may have seen the data in its memory, which a replay does not wait for. */
	if (region)
		note_add_about(builder,
			       (struct note){place_at_hand(builder), .kind = NOTE_LAST_EFFECT},
			       region);
}

static void mark_as(struct mark *mark, enum step_kind kind)
{
	mark->is_step = true;
	mark->kind = kind;
}

static void mark_poll(struct builder *builder, struct mark *mark, const struct record *record,
		      const struct call_meaning *meaning)
{
	mark_as(mark, STEP_POLL);
	mark->shows_count = meaning->shows_count || meaning->shows_errors;
	mark->failed = meaning->shows_errors;
	mark->awaits_count = meaning->awaits_count && !record->result;
	if (mark->awaits_count)
		builder->last_progress = record->time + record->span;
	if (meaning->shows_count)
		builder->last_progress =
			MAX(builder->last_progress, builder->model->process->last_progress);
}

/* Those behind it in a list are only cancelled. */
static void follow_failed_post(struct builder *builder, const struct record *record)
{
	struct process_script *process = script_of(builder, builder->model->process);

	if (record_refused(record) && call_table[record->call].action != ACTION_RECEIVE &&
	    replay_apis[api_index_of(record->call)]->connects_on_demand)
		contacts_follow_refusal(builder, as_post(record));
	if (record_refused(record) || record->result == -ECANCELED)
		return;
	process->invalid_post = place_at_hand(builder);
	process->invalid_post_time = record->time;
}

static void mark_record(struct builder *builder, struct mark *mark, const struct record *record)
{
	switch (call_table[record->call].action) {
	case ACTION_SEND:
	case ACTION_RECEIVE:
	case ACTION_WRITE:
	case ACTION_READ:
	case ACTION_ATOMIC:
		mark_as(mark, record->result && !record_unfinished(record) ? STEP_FAILED_POST
									   : STEP_POST);
		if (mark->kind == STEP_FAILED_POST)
			follow_failed_post(builder, record);
		break;
	case ACTION_POLL:
		mark_poll(builder, mark, record, &replay_apis[mark->api]->calls[record->call]);
		break;
	case ACTION_COMPLETION:
		mark_as(mark, STEP_WAIT);
		break;
	case ACTION_EVENT:
		mark_as(mark, STEP_WAIT);
		mark->awaited = AWAIT_EVENT;
		builder->last_progress = record->time + record->span;
		break;
	case ACTION_OPEN:
	case ACTION_REGISTER:
	case ACTION_BIND:
	case ACTION_CLOSE:
	case ACTION_CONTROL:
	case ACTION_MODIFY:
	case ACTION_INSERT:
	case ACTION_REMOVE:
	case ACTION_CONNECTION:
	case ACTION_CANCEL:
	case ACTION_ARM:
	case ACTION_COUNTER:
	case ACTION_COLLECTIVE:
	case ACTION_OTHER_WORK:
		mark_as(mark, call_has(record->call, TRAIT_UNREPLAYABLE) && record->result >= 0
				      ? STEP_UNREPLAYABLE
				      : STEP_CALL);

		break;
	case ACTION_GETINFO:
		/* Each step asks for the attributes that it needs, so only a failure matters. */
		if (record->result < 0)
			mark_as(mark, STEP_CALL);

		break;
	case ACTION_FACT:
	case ACTION_DETAIL:
	case ACTION_REMARK:
	case ACTION_PORT:
	case ACTION_BYPASS:
	case ACTION_KEY:
	case ACTION_OWN_NAME:
	case ACTION_PEER_NAME:
	case ACTION_LOOK:
	case ACTION_INSPECTION:
	case ACTION_QUERY:
		break;
	}
}

static bool is_wait_in_vain(const struct record *record)
{
	return call_table[record->call].action == ACTION_POLL && record->result < 0;
}

static void on_record(void *self, const struct model *model, const struct record *record)
{
	struct builder *builder = builder_of(self, model);
	struct mark *mark = mark_at_hand(builder);
	enum action action = call_table[record->call].action;

	mark->api = api_index_of(record->call);

	const struct replay_api *api = replay_apis[mark->api];

	if (call_has(record->call, TRAIT_CM)) {
		mark_as(mark, is_wait_in_vain(record) ? STEP_POLL : STEP_CALL);
		manager_follow(builder, as_cm(record));
		return;
	}
	mark_record(builder, mark, record);
	if (record->result < 0)
		ending_follow(builder, mark, record);
	if (action == ACTION_PORT && api->follow_port)
		api->follow_port(builder, as_port(record));
	if (!mark->is_step || mark->kind != STEP_CALL || record->result < 0)
		return;
	if (action == ACTION_OPEN)
		follow_open(builder, record);
	if (action == ACTION_OPEN && api->follow_open)
		api->follow_open(builder, as_open(record));
	if (action == ACTION_REGISTER)
		follow_registration(builder, as_region(record));
	if (action == ACTION_CLOSE || api->calls[record->call].disconnects)
		follow_close(builder, as_control(record));
}

/* After the rules' own ending, and while the model's objects are still there. */
static void on_finished(void *self, const struct model *model)
{
	struct builder *builder = builder_of(self, model);

	for (size_t i = 0; i < builder->count; i++)
		list_each(operation, &model->processes[i].open, struct operation, open)
			follow_outcome(builder, operation, false);
	writes_finish(builder);
	ending_add(builder);
	manager_finish(builder);
	builder->written = files_write(builder);
}

static void free_process(struct process_script *process)
{
	extents_free(&process->extents);
	senders_free(&process->senders);
	vector_free(&process->attributes);
	map_free(&process->blocks, free);
	map_free(&process->partners, NULL);
	map_free(&process->contacts, free);
	map_free(&process->name_slots, free);
	map_free(&process->last_effects, free);
	map_free(&process->places, free);
}

bool scripts_write(struct tapeset *set, const char *folder, struct report *report)
{
	static const struct observer observer = {.record = on_record,
						 .posted = on_posted,
						 .completed = on_completed,
						 .paired = on_paired,
						 .misreported = on_misreported,
						 .spoiled = on_spoiled,
						 .announced = on_announced,
						 .flagged = on_flagged,
						 .overwritten = on_overwritten,
						 .inserted = on_inserted,
						 .finished = on_finished,
						 .memo_size = sizeof(struct write)};
	struct builder builder = {
		.report = report,
		.folder = folder,
		.processes = allocate(set->tapes.count + 1, sizeof(struct process_script)),
		.count = set->tapes.count};

	files_start(&builder);
	check_run(&(struct check_request){.set = set, .guest = {&observer, &builder}}, report);
	for (size_t i = 0; i < builder.count; i++)
		free_process(&builder.processes[i]);
	spool_free(&builder.blocks);
	spool_free(&builder.notes);
	spool_free(&builder.checks);
	vector_free(&builder.names);
	map_free(&builder.addressees, NULL);
	free(builder.processes);
	return builder.written;
}
