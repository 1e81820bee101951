/* Each operation in flight has a buffer of its own. Registered ones are cut from slabs. */
#include "format/names.h"
#include "replay/ofi/backend.h"

#include <sys/param.h>

#define MAX_SPARE (UINT64_C(256) << 20)

enum { SLAB_SIZE = 256 * 1024 };

struct piece {
	unsigned char *bytes;
	void *desc;
	size_t dirty; /* so much is cleared when it is taken, which is often in a wait */
};

struct pool {
	VECTOR(struct piece) spare[2][64]; /* by whether they are zeroed, and by class */
	VECTOR(struct slab {
		unsigned char *bytes;
		struct fid_mr *mr;
	})
	slabs;
	struct piece rest; /* of the newest slab */
	size_t rest_size;
};

static struct pool unregistered;
static uint64_t in_flight, spare_size;

static bool binds_regions(const struct object *endpoint)
{
	return endpoint->info->domain_attr->mr_mode & FI_MR_ENDPOINT;
}

static struct pool *pool_of(struct object *endpoint)
{
	struct object *owner = binds_regions(endpoint) ? endpoint : endpoint->domain;

	if (!(endpoint->info->domain_attr->mr_mode & FI_MR_LOCAL) &&
	    !(endpoint->info->mode & OFI_LOCAL_MR))
		return &unregistered;
	if (!owner->pool)
		owner->pool = NEW(struct pool);
	return owner->pool;
}

static struct piece add_slab(struct pool *pool, const struct object *endpoint, size_t size)
{
	struct slab slab = {allocate(size, 1), NULL};
	int result =
		regions_register_own(endpoint->domain, (struct iovec){slab.bytes, size}, &slab.mr);

	if (!result && binds_regions(endpoint))
		result = fi_mr_bind(slab.mr, endpoint->fid, 0) ? -FI_EINVAL : fi_mr_enable(slab.mr);
	if (result)
		worker_diverge("cannot register %s of buffers: %s", phrase_size(size).text,
			       name_error(result).text);
	vector_push(&pool->slabs, slab);
	return (struct piece){slab.bytes, fi_mr_desc(slab.mr), 0};
}

static struct piece fresh_piece(struct pool *pool, const struct object *endpoint, size_t size)
{
	if (pool == &unregistered)
		return (struct piece){allocate(size, 1), NULL, 0};
	if (size > SLAB_SIZE / 4)
		return add_slab(pool, endpoint, size);
	if (size > pool->rest_size) {
		pool->rest = add_slab(pool, endpoint, SLAB_SIZE);
		pool->rest_size = SLAB_SIZE;
	}
	pool->rest_size -= size;
	return (struct piece){pool->rest.bytes + pool->rest_size, pool->rest.desc, 0};
}

struct buffer buffer_take(struct object *endpoint, size_t len, bool zeroed)
{
	if (len > MAX_MEMORY - in_flight)
		worker_diverge("more than %s of buffers would be in flight",
			       phrase_size(MAX_MEMORY).text);

	unsigned class = buffer_class(len);
	struct pool *pool = pool_of(endpoint);
	__typeof__(&pool->spare[0][0]) spare = &pool->spare[zeroed][class];

	in_flight += len;
	if (spare->count && pool == &unregistered)
		spare_size -= UINT64_C(1) << class;

	struct piece piece = spare->count ? spare->items[--spare->count]
					  : fresh_piece(pool, endpoint, UINT64_C(1) << class);

	memset(piece.bytes, 0, piece.dirty);
	return (struct buffer){piece.bytes, len, pool, piece.desc, zeroed};
}

void buffer_give_back(struct buffer *buffer, size_t dirty)
{
	unsigned class = buffer_class(buffer->len);
	uint64_t size = buffer->pool == &unregistered ? UINT64_C(1) << class : 0;

	if (!buffer->bytes)
		return;
	in_flight -= buffer->len;
	if (size && spare_size + size > MAX_SPARE) {
		free(buffer->bytes);
	} else {
		vector_push(&buffer->pool->spare[buffer->zeroed][class],
			    (struct piece){buffer->bytes, buffer->desc,
					   buffer->zeroed ? MIN(dirty, buffer->len) : 0});
		spare_size += size;
	}
	*buffer = (struct buffer){0};
}

/* The memory stays, since operations may still hold pieces of it. */
void buffers_withdraw(struct object *owner)
{
	for (size_t i = 0; owner->pool && i < owner->pool->slabs.count; i++) {
		struct slab *slab = &owner->pool->slabs.items[i];

		if (slab->mr)
			fi_close(&slab->mr->fid);
		slab->mr = NULL;
	}
}
