/* Registers the extents of a region, and tells the peers their keys. */
#include "replay/ofi/backend.h"

#include <sys/param.h>

#define ACCESS_FLAGS (FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)

uint64_t regions_fresh_key(void)
{
	static uint64_t last;

	return ++last;
}

void regions_publish(const struct object *region)
{
	bool by_pointer = ofi_virtual_addresses((uint64_t)region->info->domain_attr->mr_mode);

	for (size_t i = 0; i < region->parts.count; i++) {
		uint64_t key = fi_mr_key(region->parts.items[i]);

		/* Some regions get their key only when they are enabled. */
		if (key != FI_KEY_NOTAVAIL)
			peers_publish_extent(&region->extents[i], key, by_pointer);
	}
}

void regions_register(struct worker_thread *thread, const struct region_record *record)
{
	struct object *domain = object_find(thread, record->parent);

	if (domain->kind != OBJECT_DOMAIN || map_get(&worker.objects, record->object))
		return;

	struct object *region = object_add(record->object, OBJECT_REGION, NULL, domain);

	size_t count;

	region->extents = script_extents_of(worker.script, record->object, &count);
	for (const struct extent *extent = region->extents; extent < region->extents + count;
	     extent++) {
		struct fid_mr *part = NULL;

		worker_require(&record->head,
			       fi_mr_reg((struct fid_domain *)domain->fid,
					 worker.arena + extent->arena_offset, MAX(extent->len, 1),
					 (record->access | extent->later_access) & ACCESS_FLAGS, 0,
					 regions_fresh_key(), record->flags & FI_RMA_EVENT, &part,
					 NULL));
		vector_push(&region->parts, part);
	}
	regions_publish(region);
}
