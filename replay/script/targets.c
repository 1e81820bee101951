/* Where one-sided operations go. One that missed its region is to miss it in the same way. */
#include "replay/script/builder.h"

#include <sys/param.h>

void region_touch(struct builder *builder, const struct object *region, uint64_t start,
		  uint64_t len)
{
	extents_touch(&script_of(builder, region->opened.process)->extents, region->id, start, len);
}

void region_keep(struct builder *builder, const struct object *region)
{
	if (region)
		region_touch(builder, region, region->region->start, MIN(region->region->len, 1));
}

const struct object *region_with_key(const struct process *process, uint64_t key, int64_t time)
{
	map_each(slot, &process->objects) {
		const struct object *object = slot->value;

		if (object->kind == KIND_REGION && object->region->key == key &&
		    object_alive(object, time))
			return object;
	}
	return NULL;
}

/* The offset in the region that the program meant, or else that of its nearer end. */
static uint64_t offset_meant(const struct region *region, uint64_t addr, struct pending_note *aim)
{
	uint64_t offset = addr - region->remote_start;

	if (offset <= region->len)
		return offset;
	if (addr - region->start <= region->len) {
		aim->note.address.base = BASE_POINTER;
		return addr - region->start;
	}
	if (addr <= region->len) {
		aim->note.address.base = BASE_ZERO;
		return addr;
	}

	uint64_t end = addr < region->remote_start ? 0 : region->len;

	aim->astray = offset - end;
	return end;
}

void target_add(struct builder *builder, struct note note, const struct object *endpoint,
		struct target target)
{
	const struct object *named = region_by_key(endpoint, target.key);

	if (!named && target.len)
		named = region_with_key(endpoint->opened.process, target.key, builder->model->now);

	struct pending_note aim = {note, .object = id_of(named)};

	if (named) {
		const struct region *region = named->region;
		uint64_t offset = offset_meant(region, target.addr, &aim);

		aim.note.address.offset = region->start + offset;
		region_touch(builder, named, region->start + offset,
			     MIN(target.len, region->len - offset));
		/* An empty extent would be registered with a byte that the region lacked. */
		if (offset && offset == region->len)
			region_touch(builder, named, region->start + offset - 1, 1);
	}
	spool_add(&builder->notes, &aim);
}
