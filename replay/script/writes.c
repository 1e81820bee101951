/* Which bytes a write gets, and when its target looks at them. */
#include "check/model/written.h"
#include "format/pattern.h"
#include "replay/script/builder.h"

#include <sys/param.h>

/* A check comes this long before the write that replaces what it looks at. */
#define CHECK_LEAD (3 * MICROSECOND)
#define LONGEST_LEAD (100 * MICROSECOND)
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

static void note_way_in(struct builder *builder, const struct operation *operation)
{
	uint64_t id = operation->target->endpoint->root->id;
	uint64_t *known = map_obtain(
		&script_of(builder, operation->target->opened.process)->extents.endpoints,
		operation->region->id, sizeof(*known));

	*known = *known && *known != id ? SEVERAL_OBJECTS : id;
}

void writes_post(struct builder *builder, const struct operation *operation)
{
	const struct post_record *record = as_post(builder->model->cursor->record);
	struct bytes targets = record_bytes(record, record->targets);
	struct note note = {place_of(operation), .kind = NOTE_TARGET};
	struct write *write = write_of(builder, operation);

	if (operation->region)
		note_way_in(builder, operation);
	if (operation->action != ACTION_READ && operation->region && !operation->scattered)
		note.label = give_label(builder, operation);
	write->value = write->old_value;
	write->lacks_value |= operation->action != ACTION_ATOMIC ||
			      !atomic_apply(operation->atomic, note.label, &write->value);
	if (!targets.size)
		target_add(builder, note, operation->target,
			   (struct target){record->addr, record->len, record->key});
	for (; note.order < targets.size / sizeof(struct target); note.order++)
		target_add(builder, note, operation->target,
			   ((const struct target *)targets.data)[note.order]);
}

static void spool_check(struct builder *builder, const struct operation *operation,
			struct pending_check pending)
{
	struct write_check *check = &pending.check;

	region_touch(builder, operation->region, operation->local, operation->len);
	pending.region = id_of(operation->region);
	check->address.offset = operation->local;
	check->of_atomic = operation->action == ACTION_ATOMIC;
	check->len =
		check->of_atomic ? MIN(operation->atomic.size, operation->len) : operation->len;
	check->label = write_of(builder, operation)->label;
	check->writer = (uint32_t)operation->origin.process->index;
	check->posted = operation->origin.time;
	check->has_own_bytes = has_own_bytes(operation);
	spool_add(&builder->checks, &pending);
}

/* Only the first occasion counts. */
static void add_check(struct builder *builder, const struct operation *operation,
		      struct write_check check)
{
	struct write *write = write_of(builder, operation);

	if (!write->label || write->checked || !operation->len)
		return;
	write->checked = true;
	spool_check(builder, operation, (struct pending_check){.check = check});
}

void writes_pair(struct builder *builder, const struct arrival *arrival)
{
	if (arrival->send->action == ACTION_WRITE)
		add_check(builder, arrival->send,
			  (struct write_check){arrival->origin.time, .trigger = TRIGGER_DATA,
					       .data = arrival->data, .promised = true});
}

/* False if the flag's place may hold that value without it. */
static bool find_value(const struct builder *builder, const struct operation *operation,
		       struct flag *flag)
{
	const struct write *write = write_of(builder, operation);

	*flag = (struct flag){.address.offset = operation->local,
			      operation->len,
			      write->value,
			      write->label,
			      operation->action == ACTION_ATOMIC};
	if (!write->label || (operation->len < sizeof(uint32_t) && operation->earlier))
		return false;
	if (operation->action == ACTION_ATOMIC)
		return !write->lacks_value && write->value != write->old_value &&
		       operation->len == operation->atomic.size;
	pattern_fill(&flag->value, operation->len, write->label, 0);
	return !has_own_bytes(operation);
}

/* The target may miss a flag, so the write keeps its other occasions. */
void writes_flag(struct builder *builder, const struct operation *write,
		 const struct operation *flag)
{
	struct pending_check pending = {
		{flag->origin.time, .trigger = TRIGGER_FLAG, .promised = write->flag_promise},
		.flag_region = id_of(flag->region)};

	if (write_of(builder, write)->label && !has_own_bytes(write) &&
	    (write->flag_promise || builder->model->has_failure) &&
	    find_value(builder, flag, &pending.check.flag))
		spool_check(builder, write, pending);
}

void writes_announce(struct builder *builder, const struct announcement *announcement)
{
	const struct operation *write = announcement->write, *message = announcement->arrival->send;

	if (message != write && message->action == ACTION_WRITE)
		add_check(builder, write,
			  (struct write_check){announcement->arrival->origin.time,
					       .trigger = TRIGGER_DATA,
					       .data = announcement->arrival->data,
					       .promised = announcement->promise != PROMISE_NONE});
	if (message->action != ACTION_SEND || message->content.len < sizeof(uint64_t) ||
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
		  (struct write_check){announcement->arrival->origin.time,
				       .trigger = TRIGGER_POINTER,
				       .pointer_at = announcement->position,
				       .promised = announcement->promise != PROMISE_NONE});
}

static void pass_value_on(const struct builder *builder, const struct operation *earlier,
			  const struct operation *atomic)
{
	const struct write *before = write_of(builder, earlier);
	struct write *after = write_of(builder, atomic);

	after->old_value = before->value;
	if (earlier->action == ACTION_ATOMIC)
		after->lacks_value |= before->lacks_value || earlier->local != atomic->local ||
				      earlier->atomic.size != atomic->atomic.size;
	else
		after->lacks_value |=
			earlier->local > atomic->local ||
			earlier->local + earlier->len < atomic->local + atomic->atomic.size ||
			!atomic_value_of_write(atomic->atomic, before->label,
					       atomic->local - earlier->local, &after->old_value);
}

void writes_replace(struct builder *builder, const struct operation *earlier,
		    const struct operation *later)
{
	const struct model *model = builder->model;

	write_of(builder, later)->shades_replaced |=
		1U << label_shade(write_of(builder, earlier)->label);
	if (later->action == ACTION_ATOMIC)
		pass_value_on(builder, earlier, later);
	/* Across hosts, its announcement may still be waiting to be paired. */
	if (earlier->action == ACTION_WRITE && earlier->completed != NEVER &&
	    earlier->overwritten == later->origin.time &&
	    (!model->uncertainty || model->now - earlier->completed > 2 * model->uncertainty)) {
		int64_t time = MAX(earlier->completed, model->now - CHECK_LEAD);

		add_check(builder, earlier,
			  (struct write_check){
				  time, (int32_t)MIN(time - earlier->completed, LONGEST_LEAD),
				  .trigger = TRIGGER_TIME});
	}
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
