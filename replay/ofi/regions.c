/* Registers the extents of a region, and tells the peers their keys. */
#include "format/names.h"
#include "replay/ofi/backend.h"

#include <sys/param.h>

#define ACCESS_FLAGS (FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)

/* Programs count their keys from zero, or take addresses. */
enum { FIRST_FRESH_KEY = 0x5a000, FIRST_SHORT_KEY = 0x5a00, KEY_TRIES = 64 };

static struct list unbound; /* regions whose endpoint is not enabled yet */

static int register_by(enum call call, const struct object *domain, const struct fi_mr_attr *attr,
		       uint64_t flags, struct fid_mr **mr)
{
	struct fid_domain *fid = (struct fid_domain *)domain->fid;

	if (call == CALL_MR_REGATTR)
		return fi_mr_regattr(fid, &(ROOMY(struct fi_mr_attr)){.value = *attr}.value, flags,
				     mr);
	if (call == CALL_MR_REGV)
		return fi_mr_regv(fid, attr->mr_iov, 1, attr->access, 0, attr->requested_key, flags,
				  mr, NULL);
	return fi_mr_reg(fid, attr->mr_iov->iov_base, attr->mr_iov->iov_len, attr->access, 0,
			 attr->requested_key, flags, mr, NULL);
}

static int register_with_fresh_key(enum call call, const struct object *domain,
				   struct fi_mr_attr attr, uint64_t flags, struct fid_mr **mr)
{
	static uint64_t count;
	size_t size = domain->info->domain_attr->mr_key_size;
	int result = -FI_ENOKEY;

	for (int left = KEY_TRIES; left-- && result == -FI_ENOKEY;) {
		attr.requested_key = size && size < sizeof(uint32_t)
					     ? (FIRST_SHORT_KEY + count++) % (1U << 8 * size)
					     : FIRST_FRESH_KEY + count++;
		result = register_by(call, domain, &attr, flags, mr);
	}
	return result;
}

int regions_register_own(const struct object *domain, struct iovec memory, struct fid_mr **mr)
{
	struct fi_mr_attr attr = {.mr_iov = &memory,
				  .iov_count = 1,
				  .access = FI_SEND | FI_RECV | FI_READ | FI_WRITE};

	return register_with_fresh_key(CALL_MR_REG, domain, attr, 0, mr);
}

/* A key names one registration, so only the first extent of a region can have the recorded one. */
static struct fid_mr *register_extent(const struct object *region,
				      const struct region_record *record,
				      const struct extent *extent)
{
	struct fi_mr_attr attr = {
		.mr_iov = &(struct iovec){worker.arena + extent->arena_offset, MAX(extent->len, 1)},
		.iov_count = 1,
		.access = (record->access | extent->later_access) & ACCESS_FLAGS,
		.requested_key = record->requested_key};
	uint64_t flags = record->flags & FI_RMA_EVENT;
	bool first = extent == region->extents;
	struct fid_mr *part = NULL;
	int result =
		first ? register_by(record->head.call, region->domain, &attr, flags, &part) : 0;
	bool refused = result == -FI_ENOKEY || result == -FI_EKEYREJECTED;

	if (record->key == record->requested_key &&
	    (refused || (record->key && region->info->domain_attr->mr_mode & FI_MR_PROV_KEY)))
		worker_adapt("requested keys to those that this provider allows");
	if (refused || !first)
		result = register_with_fresh_key(record->head.call, region->domain, attr, flags,
						 &part);
	worker_require(&record->head, result);
	return part;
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

static void bind_to(struct object *region, const struct object *endpoint)
{
	vector_each(part, &region->parts) {
		int result = fi_mr_bind(*part, endpoint->fid, 0);

		if (result || (result = fi_mr_enable(*part)))
			worker_diverge("cannot bind a region to its endpoint: %s",
				       name_error(result).text);
	}
	list_unlink(&region->link);
	regions_publish(region);
}

void regions_bind_waiting(struct object *endpoint)
{
	endpoint->is_enabled = true;
	list_each_safe(region, &unbound, struct object, link)
		if (region->extents->endpoint == endpoint->id)
			bind_to(region, endpoint);
}

/* The program's provider did not ask for that, so it is not on the tape. */
static void bind_for_program(struct object *region)
{
	const struct object *endpoint = map_get(&worker.objects, region->extents->endpoint);

	if (region->extents->endpoint == SEVERAL_OBJECTS)
		worker_diverge("this provider binds a region to one endpoint, and peers reach one "
			       "through several");
	worker_adapt("regions to be bound to their endpoints");
	region->is_bound_by_us = true;
	list_append(&unbound, &region->link);
	if (endpoint && endpoint->is_enabled && endpoint->fid)
		bind_to(region, endpoint);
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
	     extent++)
		vector_push(&region->parts, register_extent(region, record, extent));
	if (count && region->extents->endpoint &&
	    domain->info->domain_attr->mr_mode & FI_MR_ENDPOINT && !domain->binds_regions)
		bind_for_program(region);
	else
		regions_publish(region);
}

void regions_register_fatal(struct worker_thread *thread, const struct region_record *record)
{
	static char byte;
	const struct object *domain = object_find(thread, record->parent);
	/* A refused key is no matter of size, and a size could bring another failure. */
	struct iovec memory =
		record->head.result == -FI_ENOKEY || record->head.result == -FI_EKEYREJECTED
			? (struct iovec){&byte, 1}
			: buffer_for_fatal_call(thread->step);
	struct fi_mr_attr attr = {.mr_iov = &memory,
				  .iov_count = 1,
				  .access = record->access,
				  .requested_key = record->requested_key};
	struct fid_mr *mr;

	if (domain->kind == OBJECT_DOMAIN)
		worker_require(&record->head, register_by(record->head.call, domain, &attr,
							  record->flags & FI_RMA_EVENT, &mr));
}
