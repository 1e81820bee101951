#include "replay/draft.h"
#include "replay/tuning.h"

#include <unistd.h>

struct plan_file {
	VECTOR(unsigned char) bytes;
};

static void append(struct plan_file *file, struct section *section, const void *item, size_t size)
{
	if (!section->count++)
		section->offset = file->bytes.count = record_padded(file->bytes.count);
	vector_reserve(&file->bytes, file->bytes.count + size + sizeof(uint64_t));
	memset(file->bytes.items + file->bytes.count + size, 0, sizeof(uint64_t));
	memcpy(file->bytes.items + file->bytes.count, item, size);
	file->bytes.count += size;
}

static int by_record(const void *a, const void *b)
{
	const struct note *first = a, *second = b;

	if (first->thread != second->thread)
		return ORDER(first->thread, second->thread);
	return first->position != second->position ? ORDER(first->position, second->position)
						   : ORDER(first->index, second->index);
}

static int by_time(const void *a, const void *b)
{
	return ORDER(((const struct expectation *)a)->time, ((const struct expectation *)b)->time);
}

static void sort(struct plan_file *file, struct section section, size_t size,
		 int (*compare)(const void *, const void *))
{
	qsort(file->bytes.items + section.offset, section.count, size, compare);
}

static void append_expectations(struct plan_file *file, struct section *section,
				const struct draft *draft, bool audits)
{
	vector_each(item, &draft->expectations) {
		struct expectation expectation = item->expectation;

		expectation.arena_offset =
			layout_arena_offset(draft, item->region, expectation.arena_offset);
		if (item->audit == audits)
			append(file, section, &expectation, sizeof(expectation));
	}
	sort(file, *section, sizeof(struct expectation), by_time);
}

static void append_memory(struct plan_file *file, struct plan *plan, const struct draft *draft)
{
	vector_each(item, &draft->windows) {
		struct window window = {
			item->region->id, item->arena_offset, item->range.end - item->range.start,
			draft->share.first_window + (uint32_t)(item - draft->windows.items)};

		append(file, &plan->windows, &window, sizeof(window));
	}
	append_expectations(file, &plan->announcements, draft, false);
	append_expectations(file, &plan->audits, draft, true);
}

static void append_settings(struct plan_file *file, struct plan *plan, const struct tape *tape)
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

bool draft_write(const struct draft *drafts, size_t index, const struct tape *tape,
		 const char *scratch)
{
	const struct draft *draft = &drafts[index];
	struct plan plan = draft->plan;
	struct plan_file file = {0};

	append(&file, &(struct section){0}, &plan, sizeof(plan));
	for (size_t i = 0; i <= plan.board.processes; i++)
		append(&file, &plan.shares, &drafts[i].share, sizeof(struct share));
	map_each(slot, &draft->partners)
		append(&file, &plan.partners, &slot->key, sizeof(slot->key));
	vector_each(item, &draft->notes)
		append(&file, &plan.notes, &item->note, sizeof(item->note));
	sort(&file, plan.notes, sizeof(struct note), by_record);
	append_memory(&file, &plan, draft);
	append_settings(&file, &plan, tape);
	if (draft->bytes.count)
		append(&file, &plan.bytes, draft->bytes.items, draft->bytes.count);
	memcpy(file.bytes.items, &plan, sizeof(plan));

	bool written =
		file_write(plan_path(scratch, index).text, file.bytes.items, file.bytes.count) &&
		write_script(tape, script_path(scratch, index).text);

	vector_free(&file.bytes);
	return written;
}
