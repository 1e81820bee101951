/* Registers the windows of a region, and tells the peers their keys. */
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
		const struct window *window = &region->windows[i];
		struct window_cell *cell = &worker.board.windows[window->slot];

		/* Some regions get their key only when they are enabled. */
		if (cell->ready || fi_mr_key(region->parts.items[i]) == FI_KEY_NOTAVAIL)
			continue;
		cell->key = fi_mr_key(region->parts.items[i]);
		cell->pointer = (uintptr_t)worker.arena + window->arena_offset;
		cell->remote = by_pointer ? cell->pointer : 0;
		cell->ready = true;
	}
	worker_published();
}

void regions_register(struct player *player, const struct region_record *record)
{
	struct object *domain = object_find(player, record->parent);

	if (domain->kind != OBJECT_DOMAIN || map_get(&worker.objects, record->object))
		return;

	struct object *region = object_add(record->object, OBJECT_REGION, NULL, domain);

	size_t count;

	region->windows = windows_of(record->object, &count);
	for (const struct window *window = region->windows; window < region->windows + count;
	     window++) {
		struct fid_mr *part = NULL;

		worker_require(&record->head,
			       fi_mr_reg((struct fid_domain *)domain->fid,
					 worker.arena + window->arena_offset, MAX(window->len, 1),
					 window->access & ACCESS_FLAGS, 0, regions_fresh_key(),
					 record->flags & FI_RMA_EVENT, &part, NULL));
		vector_push(&region->parts, part);
	}
	regions_publish(region);
}
