/* The records that sum remote memory: snapshots, and what follows an operation up. */
#include "check/model/local/local.h"

/* Of so many operations in a row, the first is no longer followed up. */
enum { MAX_FOLLOWED = 32768 };

void range_expect(const struct reading *reading, struct operation *operation, uint64_t key)
{
	struct local *local = reading->process->local;

	if (local->followed_keys.count < MAX_FOLLOWED)
		vector_push(&local->followed_keys, 0);

	uint64_t *slot = &local->followed_keys.items[local->followed_count++ % MAX_FOLLOWED];

	operation_release(reading->worker, map_remove(&local->followed, *slot));
	operation_release(reading->worker, map_remove(&local->followed, key));
	map_put(&local->followed, *slot = key, operation_hold(operation));
}

struct later_sum *later_sum_of(const struct operation *operation, const struct record *record,
			       uint64_t len, uint64_t sum, uint64_t blocks)
{
	struct later_sum *later = NEW(struct later_sum);

	later->content = (struct content){.addr = operation->content.addr, .len = len};
	later->time = record->time + record->span;
	content_set(&later->content, sum, record_bytes(record, blocks));
	return later;
}

static void follow_up(const struct reading *reading, const struct range_record *record)
{
	struct map *followed = &reading->process->local->followed;
	struct operation *operation = map_get(followed, record->ticket);
	bool is_readback = record->head.call == CALL_READBACK;

	if (!operation || operation->action == ACTION_ATOMIC ||
	    (is_readback ? operation->read_back != NULL
			 : operation->brought || operation->action != ACTION_READ))
		return;

	struct later_sum *later =
		later_sum_of(operation, &record->head, operation->len, record->sum, record->blocks);

	later->unsure = record->unsure;
	*(is_readback ? &operation->read_back : &operation->brought) = later;
	reading_log(reading, (struct line){.kind = is_readback ? LINE_READ_BACK : LINE_BROUGHT,
					   .operation = operation_hold(operation)});
	if ((operation->read_back || !reading->process->reads_back) &&
	    (operation->brought || operation->signalled || operation->action != ACTION_READ))
		operation_release(reading->worker, map_remove(followed, record->ticket));
}

static void follow_snapshot(const struct reading *reading, const struct range_record *record)
{
	struct snapshot **open = &reading->thread->snapshot;
	struct object *region = object_find(reading->process, record->object, KIND_REGION);

	if (*open && !record->occasion && (*open)->region == region) {
		(*open)->during.end = record->head.time;
		reading_log(reading, (struct line){.kind = LINE_SNAPSHOT, .snapshot = *open});
	} else {
		snapshot_free(*open);
	}
	*open = NULL;
	if (region && record->occasion && record->occasion <= OCCASION_ENDING)
		*(*open = NEW(struct snapshot)) =
			(struct snapshot){object_hold(region), (enum occasion)record->occasion,
					  .during.start = record->head.time};
}

void range_follow(const struct reading *reading, const struct range_record *record)
{
	if (record->head.call == CALL_SNAPSHOT)
		follow_snapshot(reading, record);
	else if (record->head.call != CALL_PART)
		follow_up(reading, record);
	else if (reading->thread->snapshot)
		snapshot_add(reading->thread->snapshot, record);
}

void range_follow_fetch(const struct reading *reading, const struct inspection_record *record)
{
	struct operation *atomic = map_remove(&reading->process->local->followed, record->label);

	if (!atomic)
		return;
	atomic->fetched = record->found;
	reading_log(reading, (struct line){.kind = LINE_FETCHED, .operation = atomic});
}

void ranges_release(struct worker *worker, struct process *process)
{
	map_each(slot, &process->local->followed)
		operation_release(worker, slot->value);
	map_free(&process->local->followed, NULL);
	vector_free(&process->local->followed_keys);
}
