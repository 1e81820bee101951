/* Gives names and extents their slots on the board, and writes the files. */
#include "base/interrupt.h"
#include "base/message.h"
#include "check/consequences.h"
#include "replay/script/builder.h"
#include "replay/script/write.h"
#include "replay/tuning.h"

#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

/* A hang of hours is shown by this much waiting. */
#define LONGEST_FINAL_WAIT (3 * SECOND)

static int by_place(const void *a, const void *b)
{
	const struct record_place *first = a, *second = b;

	if (first->process != second->process)
		return ORDER(first->process, second->process);
	return first->thread != second->thread ? ORDER(first->thread, second->thread)
					       : ORDER(first->position, second->position);
}

static int by_place_and_order(const void *a, const void *b)
{
	const struct note *first = a, *second = b;
	int order = by_place(a, b);

	return order ? order : ORDER(first->order, second->order);
}

/* Each kind of check has an array of its own. */
static size_t array_of(const struct pending_check *pending)
{
	enum trigger trigger = pending->check.trigger;

	return trigger == TRIGGER_TIME	 ? offsetof(struct script, timed_checks)
	       : trigger == TRIGGER_FLAG ? offsetof(struct script, flagged_checks)
					 : offsetof(struct script, announced_checks);
}

static int by_time(const void *a, const void *b)
{
	const struct pending_check *first = a, *second = b;

	if (first->region.process != second->region.process)
		return ORDER(first->region.process, second->region.process);
	return array_of(first) != array_of(second) ? ORDER(array_of(first), array_of(second))
						   : ORDER(first->check.time, second->check.time);
}

void scratch_make(char *path, size_t size)
{
	const char *parent = getenv("TMPDIR");

	snprintf(path, size, "%s/fabtape-XXXXXX", parent && *parent == '/' ? parent : "/tmp");
	if (!temporary_folder(path))
		die("cannot make %s: %s", path, strerror(errno));
}

void files_start(struct builder *builder)
{
	const char *folder = builder->folder;

	builder->blocks = (struct spool){folder, sizeof(struct mark_block), .compare = by_place};
	builder->notes =
		(struct spool){folder, sizeof(struct pending_note), .compare = by_place_and_order};
	builder->checks = (struct spool){folder, sizeof(struct pending_check), .compare = by_time};
}

/* Whoever had the name when it was used, or else whoever took it later. */
static struct object_id name_owner(struct object_id known, const struct fabric_address *address)
{
	if (known.id || !address)
		return known;
	return id_of(address->owner || !address->wildcard ? address->owner
							  : address->wildcard->owner);
}

static void give_name_slot(struct builder *builder, struct wanted_name name)
{
	struct object_id owner = name_owner(name.owner, name.address);
	struct map *slots = &builder->processes[owner.process].name_slots;
	uint32_t next = (uint32_t)slots->count;

	if (!owner.id)
		return;
	if (!map_get(slots, owner.id))
		*(uint32_t *)map_obtain(slots, owner.id, sizeof(uint32_t)) = next;
	if (name.connects_from != NO_SLOT)
		partners_add(builder, name.connects_from, owner.process);
}

static struct board_shape share_out(struct builder *builder)
{
	struct share next = {0};

	vector_each(name, &builder->names)
		give_name_slot(builder, *name);
	map_each(slot, &builder->addressees)
		give_name_slot(builder, (struct wanted_name){.address = slot->value,
							     .connects_from = NO_SLOT});
	for (size_t i = 0; i < builder->count; i++) {
		struct process_script *process = &builder->processes[i];

		process->head.arena_size = extents_lay_out(&process->extents);
		process->share = next;
		next.first_thread += (uint32_t)builder->model->processes[i].tape->threads.count;
		next.first_name += (uint32_t)process->name_slots.count;
		next.first_extent += (uint32_t)process->extents.ranges.count;
	}
	builder->processes[builder->count].share = next;
	return (struct board_shape){(uint32_t)builder->count, next.first_thread, next.first_name,
				    next.first_extent};
}

static uint32_t name_slot_of(const struct builder *builder, struct object_id endpoint)
{
	const struct process_script *owner = &builder->processes[endpoint.process];
	const uint32_t *slot = endpoint.id ? map_get(&owner->name_slots, endpoint.id) : NULL;

	return slot ? owner->share.first_name + *slot : NO_SLOT;
}

static const struct object *endpoint_of(const struct builder *builder, struct object_id endpoint)
{
	return object_find(&builder->model->processes[endpoint.process], endpoint.id,
			   KIND_ENDPOINT);
}

static uint64_t caller_of(const struct object *object)
{
	const struct endpoint *endpoint = object ? object->endpoint : NULL;
	struct object_id caller = {0};

	if (endpoint)
		caller = id_of(endpoint->peer || !endpoint->peer_address
				       ? endpoint->peer
				       : endpoint->peer_address->owner);
	return caller.id ? caller_id(caller.process, caller.id) : 0;
}

static struct peer peer_of(const struct builder *builder, struct object_id owner)
{
	const struct object *endpoint = endpoint_of(builder, owner);
	const struct replay_api *api =
		endpoint ? replay_apis[api_index_of(endpoint->opened.call)] : NULL;

	return (struct peer){name_slot_of(builder, owner),
			     api && api->mtu_of ? api->mtu_of(endpoint) : 0};
}

static struct remote_address locate(const struct builder *builder, struct object_id region,
				    uint64_t recorded)
{
	const struct process_script *owner = &builder->processes[region.process];
	struct remote_address address = {.extent = NO_SLOT};

	if (region.id) {
		address = extents_find(&owner->extents, region.id, recorded);
		address.extent += owner->share.first_extent;
	}
	return address;
}

static struct note resolve(const struct builder *builder, const struct pending_note *pending)
{
	struct object_id object = name_owner(pending->object, pending->address);
	struct note note = pending->note;

	if (note.kind == NOTE_TARGET || note.kind == NOTE_POINTER) {
		note.address = locate(builder, object, note.address.offset);
		note.address.base = pending->note.address.base;
		note.address.offset += pending->astray;
	} else if (note.kind == NOTE_PEER) {
		note.peer = peer_of(builder, object);
	} else if (note.kind == NOTE_OWN_NAME) {
		note.own_name = name_slot_of(builder, object);
		note.caller = caller_of(endpoint_of(builder, object));
	} else if (note.kind == NOTE_LAST_EFFECT) {
		const int64_t *last =
			map_get(&builder->processes[object.process].last_effects, object.id);

		note.last_effect = last ? *last : 0;
	}
	return note;
}

static void append(FILE *file, struct file_array *array, const void *item, size_t size)
{
	while (!array->count && ftello(file) % sizeof(uint64_t))
		fputc(0, file);
	if (!array->count++)
		array->offset = (uint64_t)ftello(file);
	fwrite(item, size, 1, file);
}

static void append_steps(struct builder *builder, FILE *file, struct script *head)
{
	for (const struct mark_block *block;
	     (block = spool_peek(&builder->blocks)) && block->first.process == head->process;
	     spool_pop(&builder->blocks))
		append(file, &head->mark_blocks, block, sizeof(*block));
	for (const struct pending_note *pending; (pending = spool_peek(&builder->notes)) &&
						 pending->note.place.process == head->process;
	     spool_pop(&builder->notes)) {
		struct note note = resolve(builder, pending);

		head->changes_buffers |= note.kind == NOTE_BUFFER_CHANGES;
		append(file, &head->notes, &note, sizeof(note));
	}
}

static void append_memory(struct builder *builder, FILE *file, struct script *head)
{
	const struct process_script *process = &builder->processes[head->process];
	bool names_hazards = builder->needs_guesses[builder->model->processes[head->process].run];

	vector_each(range, &process->extents.ranges) {
		const uint64_t *access = map_get(&process->extents.later_access, range->region);
		const uint64_t *endpoint = map_get(&process->extents.endpoints, range->region);
		struct extent extent = {range->region,
					range->arena_offset,
					range->end - range->start,
					endpoint ? *endpoint : 0,
					access ? *access : 0,
					process->share.first_extent +
						(uint32_t)head->extents.count};

		append(file, &head->extents, &extent, sizeof(extent));
	}
	for (const struct pending_check *pending;
	     (pending = spool_peek(&builder->checks)) && pending->region.process == head->process;
	     spool_pop(&builder->checks)) {
		struct write_check check = pending->check;

		check.address = locate(builder, pending->region, check.address.offset);
		if (check.trigger == TRIGGER_FLAG)
			check.flag.address =
				locate(builder, pending->flag_region, check.flag.address.offset);
		if (check.trigger != TRIGGER_FLAG || check.promised || names_hazards)
			append(file, (struct file_array *)((char *)head + array_of(pending)),
			       &check, sizeof(check));
	}
}

static void append_settings(FILE *file, struct script *head, const struct tape *tape)
{
	vector_each(setting, &tape->settings) {
		struct phrase text = phrase("%s=%s", setting->name, setting->value);

		if (is_safe_tuning(setting))
			append(file, &head->settings, text.text, strlen(text.text) + 1);
	}
}

static bool write_file(struct builder *builder, struct script head)
{
	const struct process_script *process = &builder->processes[head.process];
	FILE *file = fopen(script_path(builder->folder, head.process).text, "we");

	if (!file)
		return false;
	fwrite(&head, sizeof(head), 1, file);
	for (size_t i = 0; i <= builder->count; i++)
		append(file, &head.shares, &builder->processes[i].share, sizeof(struct share));
	map_each(slot, &process->partners)
		append(file, &head.partners, &slot->key, sizeof(slot->key));
	append_steps(builder, file, &head);
	append_memory(builder, file, &head);
	append_settings(file, &head, builder->model->processes[head.process].tape);
	if (process->attributes.count)
		append(file, &head.attributes, process->attributes.items,
		       process->attributes.count);
	head.size = (uint64_t)ftello(file);

	bool written = !fseeko(file, 0, SEEK_SET) && fwrite(&head, sizeof(head), 1, file) == 1 &&
		       !ferror(file);

	return !fclose(file) && written;
}

static void choose_api(struct script *head, const enum reach *reach)
{
	for (uint32_t api = 0; api < API_COUNT; api++) {
		if (reach[api] == REACH_TRANSMITS && head->reach == REACH_TRANSMITS)
			head->obstacle =
				phrase("it sends through both %s and %s, and a replay takes one",
				       replay_apis[head->api]->title, replay_apis[api]->title);
		if (reach[api] > head->reach) {
			head->api = api;
			head->reach = reach[api];
		}
	}
}

static bool misses_a_peer(const struct report *report)
{
	vector_each(finding, &report->findings)
		if ((*finding)->severity == SEVERITY_ERROR && (*finding)->cause == CAUSE_PEER_GONE)
			return true;
	return false;
}

static struct script head_of(const struct builder *builder, const struct script *common,
			     uint32_t index)
{
	const struct process *process = &builder->model->processes[index];
	const struct script *own = &builder->processes[index].head;
	struct script head = *common;

	head.process = index;
	head.timebase = process->tape->timebase;
	head.end = MIN(process->end, head.cutoff);
	head.arena_size = own->arena_size;
	head.error_completions = own->error_completions;
	head.shares_contexts = own->shares_contexts;
	head.names_senders = senders_are_named(builder, &builder->processes[index].senders);
	head.owed = own->owed;
	head.fatal_call = own->fatal_call;
	head.fatal_result = own->fatal_result;
	head.stuck = own->stuck;
	head.obstacle = own->obstacle;
	head.crashed = tape_crashed(process->tape);
	head.failed = process->failed;
	head.gave_up = process->failed && (process->last_error || head.waits_matter_from != NEVER);
	head.hung = process->killed && head.waits_matter_from != NEVER;
	head.leaves_early = !process->failed && !process->killed && misses_a_peer(builder->report);
	choose_api(&head, builder->processes[index].reach);
	if (process->tape->unknown_calls)
		head.obstacle =
			phrase("its tape holds calls that this version of fabtape does not know");
	return head;
}

bool files_write(struct builder *builder)
{
	struct script common = {.board = share_out(builder),
				.start = NEVER,
				.waits_matter_from = NEVER,
				.cutoff = builder->last_progress + LONGEST_FINAL_WAIT,
				.needs = builder->needs,
				.keeps_bytes = builder->keeps_bytes,
				.uses_manager = builder->uses_manager};

	vector_each(finding, &builder->report->findings)
		if ((*finding)->waited)
			common.waits_matter_from = MIN(common.waits_matter_from, (*finding)->time);
	for (size_t i = 0; i < builder->count; i++) {
		const struct tape *tape = builder->model->processes[i].tape;

		common.anybody_is_owed |= builder->processes[i].head.owed;
		common.start = MIN(common.start, tape_time(tape, tape->process->head.time));
		map_each(slot, &builder->processes[i].blocks)
			spool_add(&builder->blocks, slot->value);
	}

	bool written = true;

	builder->needs_guesses = runs_needing_guesses(builder->report, builder->model);
	for (uint32_t i = 0; written && i < builder->count; i++)
		written = write_file(builder, head_of(builder, &common, i));
	free(builder->needs_guesses);
	return written;
}

/* Rings can change under a worker, so a tape that has some is copied. */
bool script_add_tape(const struct tape *tape, const char *folder, size_t process)
{
	struct phrase path = script_tape_path(folder, process);

	if (tape->has_rings || tape->in_memory)
		return tape_save(tape, path.text);

	char *original = realpath(tape->path, NULL);
	bool linked = original && !symlink(original, path.text);

	free(original);
	return linked;
}
