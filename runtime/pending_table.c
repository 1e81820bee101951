#include "runtime/pending_table.h"

#include "base/speed.h"
#include "format/sums.h"
#include "runtime/recorder.h"
#include "runtime/system.h"

enum { FIRST_CAPACITY = 32 };

static size_t home_of(const struct pending_table *table, uint64_t context, unsigned side)
{
	return (context + side) * 0x9e3779b97f4a7c15 >> 32 & (table->capacity - 1);
}

static struct pending *slot_for(const struct pending_table *table, uint64_t context, unsigned side)
{
	for (size_t at = home_of(table, context, side);; at = (at + 1) & (table->capacity - 1)) {
		struct pending *slot = &table->slots[at];

		if (!slot->count || (slot->context == context && slot->side == side))
			return slot;
	}
}

static SIDE_PATH bool grow(struct pending_table *table)
{
	struct pending *old = table->slots;
	size_t old_capacity = table->capacity;
	size_t capacity = old ? old_capacity * 2 : FIRST_CAPACITY;
	struct pending *slots = system_allocate(capacity * sizeof(*slots));

	if (!slots)
		return false;
	table->slots = slots;
	table->capacity = capacity;
	for (size_t i = 0; old && i < old_capacity; i++)
		if (old[i].count)
			*slot_for(table, old[i].context, old[i].side) = old[i];
	system_free(old, old_capacity * sizeof(*old));
	return true;
}

/* Member by member: a wide load of what was just stored in pieces would stall. */
static void copy(struct pending *to, const struct pending *from)
{
	to->context = from->context;
	to->owner = from->owner;
	to->side = from->side;
	to->kind = from->kind;
	to->segment_count = from->segment_count;
	to->skip = from->skip;
	to->sum = from->sum;
	to->head_sum = from->head_sum;
	to->len = from->len;
	to->addr = from->addr;
	to->counter = from->counter;
	to->moves = from->moves;
	to->segments[0] = from->segments[0];
	if (from->segment_count > 1)
		memcpy(to->segments, from->segments, sizeof(to->segments));
}

static bool alike(const struct pending *first, const struct pending *second)
{
	return first->kind == second->kind && first->segment_count == second->segment_count &&
	       first->counter == second->counter && first->addr == second->addr &&
	       first->skip == second->skip &&
	       (first->kind == PENDING_NOTHING || first->owner == second->owner) &&
	       !memcmp(first->segments, second->segments,
		       first->segment_count * sizeof(*first->segments));
}

SIDE_PATH HOT_PATH void pending_table_add(struct pending_table *table,
					  const struct pending *operation)
{
	struct lock *held = biased_lock_take(&table->lock);

	if (!held)
		return;

	bool has_room = table->count * 2 < table->capacity || grow(table);
	struct pending *slot =
		has_room ? slot_for(table, operation->context, operation->side) : NULL;

	if (slot && !slot->count) {
		copy(slot, operation);
		slot->count = 1;
		table->count++;
	} else if (slot) {
		slot->kind = alike(slot, operation) ? slot->kind : PENDING_AMBIGUOUS;
		slot->sum = slot->sum == operation->sum ? slot->sum : SUM_AMBIGUOUS;
		slot->count++;
	}
	lock_release(held);
	if (!slot)
		recorder_give_up("no memory for the operations in flight");
}

static SIDE_PATH void add_plain_slowly(struct pending_table *table, uint64_t context,
				       uint32_t owner, enum pending_kind kind, struct iovec buffer)
{
	struct pending operation = {0};

	pending_set_plain(&operation, context, owner, kind, buffer);
	pending_table_add(table, &operation);
}

void pending_table_add_plain(struct pending_table *table, uint64_t context, uint32_t owner,
			     enum pending_kind kind, struct iovec buffer)
{
	struct lock *held = biased_lock_take(&table->lock);

	if (!held)
		return;

	struct pending *slot =
		table->count * 2 < table->capacity ? slot_for(table, context, 0) : NULL;
	bool is_free = slot && !slot->count;

	if (is_free) {
		pending_set_plain(slot, context, owner, kind, buffer);
		table->count++;
	}
	lock_release(held);
	if (!is_free)
		add_plain_slowly(table, context, owner, kind, buffer);
}

SIDE_PATH void pending_table_retract(struct pending_table *table, uint64_t context, unsigned side)
{
	struct pending ignored;

	pending_table_take(table, context, side, true, &ignored);
}

void pending_table_note_sums(struct pending_table *table, uint64_t context, unsigned side,
			     const void *buffer, uint32_t sum, uint32_t head_sum)
{
	struct lock *held = biased_lock_take(&table->lock);

	if (!held)
		return;

	struct pending *slot = table->count ? slot_for(table, context, side) : NULL;

	if (slot && slot->count == 1 && slot->segments->iov_base == buffer) {
		slot->sum = sum;
		slot->head_sum = head_sum;
	}
	lock_release(held);
}

static void remove_slot(struct pending_table *table, struct pending *slot)
{
	size_t mask = table->capacity - 1, hole = (size_t)(slot - table->slots);

	for (size_t at = (hole + 1) & mask; table->slots[at].count; at = (at + 1) & mask) {
		size_t home = home_of(table, table->slots[at].context, table->slots[at].side);

		if (((at - home) & mask) >= ((at - hole) & mask)) {
			table->slots[hole] = table->slots[at];
			hole = at;
		}
	}
	table->slots[hole].count = 0;
	table->count--;
}

struct pending *pending_table_find(const struct pending_table *table, uint64_t context,
				   unsigned side)
{
	struct pending *slot = table->count ? slot_for(table, context, side) : NULL;

	return slot && slot->count ? slot : NULL;
}

void pending_table_end(struct pending_table *table, struct pending *entry)
{
	if (!--entry->count)
		remove_slot(table, entry);
}

bool pending_table_take(struct pending_table *table, uint64_t context, unsigned side, bool released,
			struct pending *operation)
{
	struct lock *held = biased_lock_take(&table->lock);

	if (!held)
		return false;

	struct pending *slot = pending_table_find(table, context, side);

	if (slot) {
		copy(operation, slot);
		if (released || slot->kind != PENDING_MULTI_RECEIVE)
			pending_table_end(table, slot);
	}
	lock_release(held);
	return slot;
}

bool pending_table_next_source(struct pending_table *table, size_t *position,
			       struct pending *operation)
{
	bool found = false;
	struct lock *held = biased_lock_take(&table->lock);

	if (!held)
		return false;
	while (!found && table->count && *position < table->capacity) {
		const struct pending *slot = &table->slots[(*position)++];

		found = slot->count && (slot->kind == PENDING_SEND || slot->kind == PENDING_WRITE);
		if (found)
			copy(operation, slot);
	}
	lock_release(held);
	return found;
}

void pending_table_drop_owner(struct pending_table *table, uint32_t owner)
{
	struct lock *held = biased_lock_take(&table->lock);

	if (!held)
		return;
	for (size_t at = 0; table->count && at < table->capacity;) {
		struct pending *slot = &table->slots[at];

		/* An ambiguous entry may stand for other owners too, and is harmless. */
		if (slot->count && slot->owner == owner && slot->kind != PENDING_AMBIGUOUS)
			remove_slot(table, slot);
		else
			at++;
	}
	lock_release(held);
}

void pending_table_free(struct pending_table *table)
{
	system_free(table->slots, table->capacity * sizeof(*table->slots));
	*table = (struct pending_table){.slots = NULL};
}
