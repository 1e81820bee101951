/* Which bytes a write gets, and when its target looks at them. */
#include "check/model/written.h"
#include "format/pattern.h"
#include "replay/script/builder.h"

#include <sys/param.h>

/* A check comes this long before the write that replaces what it looks at. */
#define CHECK_LEAD (3 * MICROSECOND)
/* A worker numbers its messages below the writes. */
#define FIRST_WRITE_NUMBER (UINT64_C(1) << 58)

static struct write *write_of(const struct builder *builder, const struct operation *operation)
{
	return operation_memo(builder->model, operation, builder);
}

/* Each of its bytes is to differ from the one that it replaces. */
static uint64_t give_label(struct builder *builder, const struct operation *operation)
{
	struct write *write = write_of(builder, operation);
	uint64_t number = builder->write_count++;
	unsigned shade = number % PATTERN_SHADES;

	for (unsigned left = PATTERN_SHADES; left-- && write->shades_replaced >> (shade + 1) & 1;)
		shade = (shade + 1) % PATTERN_SHADES;
	return write->label = label_make(FIRST_WRITE_NUMBER + number, shade + 1);
}

void writes_post(struct builder *builder, const struct operation *operation)
{
	const struct post_record *record = as_post(builder->model->cursor->record);
	struct bytes targets = record_bytes(record, record->targets);
	struct note note = {place_of(operation), .kind = NOTE_TARGET};

	if (operation->action == ACTION_WRITE && operation->region && !operation->scattered)
		note.label = give_label(builder, operation);
	if (!targets.size)
		target_add(builder, note, operation->target,
			   (struct target){record->addr, record->len, record->key});
	for (; note.order < targets.size / sizeof(struct target); note.order++)
		target_add(builder, note, operation->target,
			   ((const struct target *)targets.data)[note.order]);
}

/* Only the first occasion counts. */
static void add_check(struct builder *builder, const struct operation *operation,
		      struct write_check check)
{
	struct write *write = write_of(builder, operation);

	if (!write->label || write->checked)
		return;
	write->checked = true;
	region_touch(builder, operation->region, operation->local, operation->len);
	check.address.offset = operation->local;
	check.len = operation->len;
	check.label = write->label;
	check.writer = (uint32_t)operation->origin.process->index;
	check.posted = operation->origin.time;
	check.has_own_bytes = operation->content.bytes;
	spool_add(&builder->checks, &(struct pending_check){check, id_of(operation->region)});
}

void writes_pair(struct builder *builder, const struct arrival *arrival)
{
	add_check(builder, arrival->send,
		  (struct write_check){arrival->origin.time, TRIGGER_DATA, .data = arrival->data,
				       .promised = true});
}

void writes_announce(struct builder *builder, const struct announcement *announcement)
{
	const struct operation *write = announcement->write, *message = announcement->arrival->send;

	if (message == write || message->content.len < sizeof(uint64_t) ||
	    announcement->position > message->content.len - sizeof(uint64_t))
		return;
	/* A write that was posted before its target had a name has not been aimed. */
	region_touch(builder, write->region, write->local, write->len);
	note_add_about(
		builder,
		(struct note){place_of(message), NOTE_POINTER, (uint32_t)announcement->position,
			      .address.offset = write->local, .pointer_at = announcement->position},
		write->region);
	add_check(builder, write,
		  (struct write_check){announcement->arrival->origin.time, TRIGGER_POINTER,
				       .pointer_at = announcement->position,
				       .promised = announcement->promise != PROMISE_NONE});
}

void writes_replace(struct builder *builder, const struct operation *earlier,
		    const struct operation *later)
{
	const struct model *model = builder->model;

	write_of(builder, later)->shades_replaced |=
		1U << label_shade(write_of(builder, earlier)->label);
	/* Across hosts, its announcement may still be waiting to be paired. */
	if (earlier->completed != NEVER && earlier->overwritten == later->origin.time &&
	    (!model->uncertainty || model->now - earlier->completed > 2 * model->uncertainty))
		add_check(builder, earlier,
			  (struct write_check){MAX(earlier->completed, model->now - CHECK_LEAD),
					       .trigger = TRIGGER_TIME});
}

void writes_finish(struct builder *builder)
{
	for (size_t i = 0; i < builder->count; i++) {
		list_each(range, written_by_age(&builder->model->processes[i]), struct written,
			  link)
			if (range->write->overwritten == NEVER)
				add_check(
					builder, range->write,
					(struct write_check){END_OF_RUN, .trigger = TRIGGER_TIME});
	}
}
