#include "check/model/pairs.h"
#include "replay/draft.h"
#include "replay/tuning.h"

#include <stdio.h>
#include <unistd.h>

static void append(FILE *file, struct section *section, const void *item, size_t size)
{
	while (!section->count && ftello(file) % sizeof(uint64_t))
		fputc(0, file);
	if (!section->count++)
		section->offset = (uint64_t)ftello(file);
	fwrite(item, size, 1, file);
}

static int by_record(const void *a, const void *b)
{
	const struct draft_note *first = a, *second = b;

	if (first->process != second->process)
		return ORDER(first->process, second->process);
	if (first->note.thread != second->note.thread)
		return ORDER(first->note.thread, second->note.thread);
	return first->note.position != second->note.position
		       ? ORDER(first->note.position, second->note.position)
		       : ORDER(first->note.index, second->note.index);
}

static int by_time(const void *a, const void *b)
{
	const struct draft_expectation *first = a, *second = b;

	if (first->process != second->process)
		return ORDER(first->process, second->process);
	return first->audit != second->audit
		       ? ORDER(first->audit, second->audit)
		       : ORDER(first->expectation.time, second->expectation.time);
}

struct bulk bulk_start(const char *scratch)
{
	return (struct bulk){{scratch, sizeof(struct draft_note), .compare = by_record},
			     {scratch, sizeof(struct draft_expectation), .compare = by_time}};
}

const struct object *draft_owner(const struct node *node)
{
	return node->owner || !node->wildcard ? node->owner : node->wildcard->owner;
}

static void resolve_endpoint(const struct draft *drafts, struct draft_note *item)
{
	const struct object *object = item->object;
	const struct draft *owner = &drafts[object->opened.process->index];
	const struct endpoint *endpoint = object->endpoint;
	const uint32_t *slot = map_get(&owner->name_slots, object->id);
	const int64_t *last_effect = map_get(&owner->last_effects, endpoint->root->id);
	const struct object *caller = endpoint->peer || !endpoint->peer_node
					      ? endpoint->peer
					      : endpoint->peer_node->owner;

	if (slot)
		item->note.slot = owner->share.first_name + *slot;
	if (ends_an_endpoint(item->call))
		item->note.value = last_effect && object->opened.call != CALL_ALIAS
					   ? (uint64_t)*last_effect
					   : 0;
	else if (item->call == CALL_IBV_MODIFY_QP && pair_of(object))
		item->note.value = pair_of(object)->settings.path_mtu;
	else if (caller && !pair_of(object))
		item->note.value = caller_id(caller->opened.process->index, caller->id);
}

static void resolve_region(const struct draft *drafts, struct draft_note *item)
{
	const struct draft *owner = &drafts[item->object->opened.process->index];
	uint32_t window = layout_window(owner, item->object, item->note.offset);

	item->note.slot = owner->share.first_window + window;
	item->note.offset -= owner->windows.items[window].range.start;
}

static void append_notes(FILE *file, struct plan *plan, const struct draft *drafts,
			 struct spool *notes)
{
	for (const struct draft_note *next;
	     (next = spool_peek(notes)) && next->process == plan->process; spool_pop(notes)) {
		struct draft_note item = *next;

		if (item.node && !item.object)
			item.object = draft_owner(item.node);
		if (item.object && item.object->kind == KIND_REGION)
			resolve_region(drafts, &item);
		else if (item.object)
			resolve_endpoint(drafts, &item);
		append(file, &plan->notes, &item.note, sizeof(item.note));
	}
}

static void append_memory(FILE *file, struct plan *plan, const struct draft *draft,
			  struct spool *expectations)
{
	vector_each(item, &draft->windows) {
		struct window window = {item->region->id, item->region->region->access,
					item->arena_offset, item->range.end - item->range.start,
					draft->share.first_window +
						(uint32_t)(item - draft->windows.items)};

		append(file, &plan->windows, &window, sizeof(window));
	}
	for (const struct draft_expectation *item;
	     (item = spool_peek(expectations)) && item->process == plan->process;
	     spool_pop(expectations)) {
		struct expectation expectation = item->expectation;

		expectation.arena_offset =
			layout_arena_offset(draft, item->region, expectation.arena_offset);
		append(file, item->audit ? &plan->audits : &plan->announcements, &expectation,
		       sizeof(expectation));
	}
}

static void append_settings(FILE *file, struct plan *plan, const struct tape *tape)
{
	vector_each(setting, &tape->settings) {
		struct phrase text = phrase("%s=%s", setting->name, setting->value);

		if (is_safe_tuning(setting))
			append(file, &plan->settings, text.text, strlen(text.text) + 1);
	}
}

/* Rings can change under a worker, so a tape that has some is copied. */
static bool write_script(const struct tape *tape, const char *path)
{
	if (tape->has_rings || tape->in_memory)
		return tape_save(tape, path);

	char *original = realpath(tape->path, NULL);
	bool linked = original && !symlink(original, path);

	free(original);
	return linked;
}

bool draft_write(const struct draft *drafts, size_t index, struct bulk *bulk,
		 const struct tape *tape, const char *scratch)
{
	const struct draft *draft = &drafts[index];
	struct plan plan = draft->plan;
	FILE *file = fopen(plan_path(scratch, index).text, "we");

	if (!file)
		return false;
	fwrite(&plan, sizeof(plan), 1, file);
	for (size_t i = 0; i <= plan.board.processes; i++)
		append(file, &plan.shares, &drafts[i].share, sizeof(struct share));
	map_each(slot, &draft->partners)
		append(file, &plan.partners, &slot->key, sizeof(slot->key));
	append_notes(file, &plan, drafts, &bulk->notes);
	append_memory(file, &plan, draft, &bulk->expectations);
	append_settings(file, &plan, tape);
	if (draft->bytes.count)
		append(file, &plan.bytes, draft->bytes.items, draft->bytes.count);
	plan.size = (uint64_t)ftello(file);

	bool written = !fseeko(file, 0, SEEK_SET) && fwrite(&plan, sizeof(plan), 1, file) == 1 &&
		       !ferror(file);

	return !fclose(file) && written && write_script(tape, script_path(scratch, index).text);
}
