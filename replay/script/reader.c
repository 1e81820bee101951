#include "replay/script/storage.h"

#include <sys/mman.h>
#include <sys/param.h>

enum { ITEMS_PER_RELEASE = 1 << 16 };

const struct script *script_open(const char *folder, size_t process)
{
	struct mapping file;

	if (!file_map(script_path(folder, process).text, &file))
		return NULL;
	if (file.size >= sizeof(struct script) &&
	    ((const struct script *)file.data)->size == file.size)
		return (const struct script *)file.data;
	file_unmap(&file);
	return NULL;
}

void script_close(const struct script *script)
{
	file_unmap(&(struct mapping){(void *)script, script->size});
}

/* For each item that is read, by its number: what lies behind need not stay in memory. */
static void release(const struct script *script, uint64_t item)
{
	if (item % ITEMS_PER_RELEASE == ITEMS_PER_RELEASE - 1)
		madvise((void *)script, script->size, MADV_DONTNEED);
}

/* The first item of a sorted array whose key is not below this one. */
#define first_from(script, array, type, key, wanted) \
	({ \
		const type *low_ = script_array(script, array, type); \
		for (const type *high_ = low_ + (script)->array.count; low_ < high_;) { \
			const type *middle_ = low_ + (high_ - low_) / 2; \
			if (middle_->key < (wanted)) \
				low_ = middle_ + 1; \
			else \
				high_ = middle_; \
		} \
		low_; \
	})

const struct extent *script_extents_of(const struct script *script, uint64_t region, size_t *count)
{
	const struct extent *first = first_from(script, extents, struct extent, region, region),
			    *end = first_from(script, extents, struct extent, region, region + 1);

	*count = region == UINT64_MAX ? 0 : (size_t)(end - first);
	return first;
}

const struct extent *script_own_extent(const struct script *script, uint32_t slot)
{
	return script_array(script, extents, struct extent) +
	       (slot - script_array(script, shares, struct share)[script->process].first_extent);
}

size_t script_timed_steps(const struct script *script)
{
	return (size_t)(first_from(script, timed_checks, struct write_check, time, END_OF_RUN) -
			script_array(script, timed_checks, struct write_check));
}

static bool has_checks(const struct tape *tape, const struct tape_thread *thread)
{
	vector_each(other, &tape->threads)
		if (other->id != THREAD_NONE)
			return other == thread;
	return false;
}

void step_reader_start(struct step_reader *reader, const struct script *script, struct tape *tape,
		       const struct tape_thread *thread)
{
	const struct write_check *checks = script_array(script, timed_checks, struct write_check);
	uint64_t id = thread->id;

	*reader = (struct step_reader){
		.script = script,
		.block = first_from(script, mark_blocks, struct mark_block, first.thread, id),
		.blocks_end =
			first_from(script, mark_blocks, struct mark_block, first.thread, id + 1),
		.note = first_from(script, notes, struct note, place.thread, id),
		.notes_end = first_from(script, notes, struct note, place.thread, id + 1),
		.check = checks,
		.checks_end = checks + (has_checks(tape, thread) ? script_timed_steps(script) : 0)};
	tape->timebase = script->timebase;
	cursor_start(&reader->cursor, tape, thread);
}

void step_reader_free(struct step_reader *reader)
{
	cursor_free(&reader->cursor);
	details_free(&reader->details);
}

/* A tape that still grows has records that the script does not know. */
static struct mark current_mark(struct step_reader *reader)
{
	uint64_t position = reader->cursor.position;

	while (reader->block < reader->blocks_end &&
	       reader->block->first.position + MARKS_PER_BLOCK <= position)
		reader->block++;
	if (reader->block == reader->blocks_end || reader->block->first.position > position)
		return (struct mark){0};
	return reader->block->marks[position - reader->block->first.position];
}

static void add_target(struct post_step *post, const struct note *note)
{
	if (post->target_count < MAX_TARGETS)
		post->targets[post->target_count] = note->address;
	post->target_count++;
	post->label = note->label;
}

/* Only the first counts. */
static void add_pointer(struct post_step *post, const struct note *note)
{
	if (post->has_pointer)
		return;
	post->has_pointer = true;
	post->pointer = note->address;
	post->pointer_at = note->pointer_at;
}

static void apply_note(const struct script *script, const struct note *note, struct step *step)
{
	struct post_step *post = &step->post;

	switch (note->kind) {
	case NOTE_TARGET:
		add_target(post, note);
		break;
	case NOTE_POINTER:
		add_pointer(post, note);
		break;
	case NOTE_PEER:
		step->peer = note->peer;
		break;
	case NOTE_FINDS_MESSAGE:
		post->finds_message = true;
		break;
	case NOTE_BUFFER_CHANGES:
		post->buffer_changes = true;
		break;
	case NOTE_WRONG_LOCAL_KEY:
		post->has_wrong_local_key = true;
		break;
	case NOTE_NEVER_ACCEPTED:
		post->never_accepted = true;
		break;
	case NOTE_ACCEPTED_LATER:
		post->accepted_later = true;
		post->operation = note->later.operation;
		break;
	case NOTE_MISSING:
		post->missing_from = note->missing_from;
		break;
	case NOTE_OWED:
		post->is_owed = true;
		break;
	case NOTE_UNDELIVERED:
		post->undelivered = note->undelivered;
		break;
	case NOTE_DATA:
		step->wait.checks_data = true;
		step->wait.data = note->data;
		break;
	case NOTE_OWN_NAME:
		step->call.own_name = note->own_name;
		step->call.caller = note->caller;
		break;
	case NOTE_LAST_EFFECT:
		step->call.last_effect = note->last_effect;
		break;
	case NOTE_ATTRIBUTES:
		step->call.attributes = (const void *)(script_array(script, attributes, char) +
						       note->attributes_offset);
		break;
	case NOTE_PORT:
		step->call.port = (const void *)(script_array(script, attributes, char) +
						 note->attributes_offset);
		break;
	case NOTE_SHARED_QUEUE:
		step->call.shared_queue =
			step->call.shared_queue ? SEVERAL_OBJECTS : note->shared_queue;
		break;
	case NOTE_UNRESOLVED:
		step->call.unresolved = true;
		break;
	case NOTE_FATAL:
		step->kind = STEP_FATAL_CALL;
		step->call.registered_before = note->registered_before;
		break;
	}
}

/* A post that is accepted later has the targets and the pointer that it has there. */
static void apply_later_notes(const struct step_reader *reader, uint64_t position,
			      struct step *step)
{
	for (const struct note *note = reader->note;
	     note < reader->notes_end && note->place.position <= position; note++)
		if (note->place.position == position)
			apply_note(reader->script, note, step);
}

static void apply_notes(struct step_reader *reader, struct step *step)
{
	uint64_t position = reader->cursor.position;

	for (; reader->note < reader->notes_end && reader->note->place.position <= position;
	     reader->note++) {
		if (reader->note->place.position != position)
			continue;
		apply_note(reader->script, reader->note, step);
		if (reader->note->kind == NOTE_ACCEPTED_LATER)
			apply_later_notes(reader, reader->note->later.position, step);
	}
}

static void set_duration(const struct script *script, struct step *step)
{
	const struct record *record = step->record;
	int64_t span =
		record_unfinished(record) ? MAX(script->end - record->time, 0) : record->span;

	step->until = record->time + span;
	step->interval = call_has(record->call, TRAIT_BLOCKS)
				 ? 0
				 : span / (int64_t)(record->repeats % INT32_MAX + 1);
}

static void start_step(const struct step_reader *reader, struct step *step, struct mark mark)
{
	const struct record *record = reader->cursor.record;

	step->kind = (enum step_kind)mark.kind;
	step->time = step->until = record->time;
	step->interval = 0;
	step->queue = 0;
	step->record = record;
	step->details = &reader->details;
	step->peer = (struct peer){.name = NO_SLOT};
	switch (step->kind) {
	case STEP_CALL:
	case STEP_FATAL_CALL:
	case STEP_UNREPLAYABLE:
		step->call = (struct call_step){.own_name = NO_SLOT};
		break;
	case STEP_FAILED_POST:
		set_duration(reader->script, step);
		step->post = (struct post_step){0};
		break;
	case STEP_POST:
		step->post = (struct post_step){.operation = mark.operation,
						.completes = mark.completes,
						.may_be_lost = mark.may_be_lost};
		break;
	case STEP_POLL:
		set_duration(reader->script, step);
		step->queue = as_poll(record)->object;
		break;
	case STEP_WAIT:
		/* Entries and events have their queue where a poll has it. */
		step->queue = as_poll(record)->object;
		step->wait = (struct wait_step){.what = (enum awaited)mark.awaited,
						.operation = mark.operation,
						.required = !mark.failed && !mark.may_be_lost,
						.failed = mark.failed,
						.cancelled = mark.cancelled};
		break;
	case STEP_CHECK: /* these come from no record */
		break;
	}
}

/* A poll of a counter is two steps: the wait for what it gave, and the polling before or after. */
static void add_wait_for_count(struct step_reader *reader, struct mark mark)
{
	struct step *wait = &reader->steps[mark.awaits_count];

	reader->steps[1] = reader->steps[0];
	reader->step_count = 2;
	wait->kind = STEP_WAIT;
	wait->time = mark.awaits_count ? wait->until : wait->time;
	wait->wait = (struct wait_step){.what = AWAIT_COUNT,
					.count = as_poll(wait->record)->value,
					.required = !mark.failed,
					.failed = mark.failed};
}

static void make_steps(struct step_reader *reader)
{
	const struct record *record = reader->cursor.record;
	struct mark mark = current_mark(reader);
	struct step *step = reader->steps;
	bool of_manager = call_has(record->call, TRAIT_CM);

	if (of_manager && !reader->script->uses_manager)
		return;
	if (of_manager)
		reader->in_manager = record_continues(record);
	step->is_nested = reader->in_manager && !of_manager;
	/* The rest of a long hang would show nothing new. */
	if (!mark.is_step || mark.api != reader->script->api ||
	    (record->time > reader->script->cutoff && record_in_vain(record)))
		return;
	start_step(reader, step, mark);
	apply_notes(reader, step);
	/* A call that failed left nothing behind that later calls could need. */
	reader->step_count = of_manager || step->kind != STEP_CALL || record->result >= 0;
	if (mark.shows_count || mark.awaits_count)
		add_wait_for_count(reader, mark);
}

static const struct step *peek(struct step_reader *reader)
{
	while (reader->next_step == reader->step_count) {
		if (reader->cursor.record)
			details_follow(&reader->details, reader->cursor.record);
		if (!cursor_next(&reader->cursor))
			return NULL;
		release(reader->script, reader->cursor.position);
		reader->next_step = reader->step_count = 0;
		make_steps(reader);
	}
	return &reader->steps[reader->next_step];
}

const struct step *step_next(struct step_reader *reader)
{
	const struct step *step = peek(reader);

	/* A process's memory goes on being written after its last call. */
	if (reader->check < reader->checks_end && (!step || reader->check->time <= step->time)) {
		release(reader->script, (uint64_t)(reader->checks_end - reader->check));
		reader->check_step.kind = STEP_CHECK;
		reader->check_step.time = reader->check->time;
		reader->check_step.queue = step ? step->queue : 0;
		reader->check_step.check = reader->check++;
		return &reader->check_step;
	}
	reader->next_step += step != NULL;
	return step;
}
