#include "interpose/verbs/spare_memory.h"

#include "base/list.h"
#include "interpose/verbs/setup.h"
#include "runtime/system.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

enum { SMALLEST_BUFFER = 4096, SHARE_OF_LIMIT = 8, MOST_BYTES = 256 * 1024 * 1024 };

#define GRACE (100 * MILLISECOND)

struct kept {
	struct link link;
	struct ibv_mr *mr;
	int64_t until; /* of a retired region */
};

static struct list free_buffers, retired;
static size_t buffer_bytes, retired_bytes;
static struct lock lock;

static void *real_function(struct import *import, const char *name)
{
	return import_resolve(import, CALLER, "libibverbs.so.1", name, "IBVERBS_1.1");
}

static int deregister(struct ibv_mr *mr)
{
	static struct import import;

	return ((int (*)(struct ibv_mr *))real_function(&import, "ibv_dereg_mr"))(mr);
}

/* Root has no limit. */
static size_t most_bytes(void)
{
	struct rlimit limit;

	return geteuid() && !getrlimit(RLIMIT_MEMLOCK, &limit)
		       ? MIN(limit.rlim_cur / SHARE_OF_LIMIT, MOST_BYTES)
		       : MOST_BYTES;
}

static struct ibv_mr *take_out(struct kept *kept)
{
	struct ibv_mr *mr = kept->mr;

	list_unlink(&kept->link);
	free(kept);
	return mr;
}

static bool keep(struct list *list, struct ibv_mr *mr, int64_t until)
{
	struct kept *kept = malloc(sizeof(*kept));

	if (kept) {
		*kept = (struct kept){.mr = mr, .until = until};
		list_append(list, &kept->link);
	}
	return kept;
}

static void destroy_buffer(struct ibv_mr *buffer)
{
	struct iovec memory = {buffer->addr, buffer->length};

	buffer_bytes -= memory.iov_len;
	deregister(buffer);
	system_free(memory.iov_base, memory.iov_len);
}

static struct ibv_mr *create_buffer(struct ibv_pd *pd, size_t size)
{
	static struct import import;
	struct ibv_mr *(*register_memory)(struct ibv_pd *, void *, size_t, int) =
		real_function(&import, "ibv_reg_mr");

	while (buffer_bytes + size > most_bytes() && free_buffers.count)
		destroy_buffer(take_out(list_first(&free_buffers, struct kept, link)));

	void *memory = buffer_bytes + size <= most_bytes() ? system_allocate(size) : NULL;
	struct ibv_mr *buffer =
		memory ? register_memory(pd, memory, size, IBV_ACCESS_LOCAL_WRITE) : NULL;

	if (buffer)
		buffer_bytes += size;
	else
		system_free(memory, size);
	return buffer;
}

struct ibv_mr *spare_buffer_take(struct ibv_pd *pd, size_t len)
{
	PRESERVE_CALLER_STATE;
	size_t size = SMALLEST_BUFFER;
	struct ibv_mr *buffer = NULL;

	while (size < len)
		size *= 2;
	lock_take(&lock);
	list_each_reverse(kept, &free_buffers, struct kept, link) {
		if (kept->mr->pd == pd && kept->mr->length == size) {
			buffer = take_out(kept);
			break;
		}
	}
	buffer = buffer ? buffer : create_buffer(pd, size);
	lock_release(&lock);
	return buffer;
}

void spare_buffer_give_back(struct ibv_mr *buffer)
{
	PRESERVE_CALLER_STATE;

	lock_take(&lock);
	if (!keep(&free_buffers, buffer, 0))
		destroy_buffer(buffer);
	lock_release(&lock);
}

static void let_go(struct kept *region)
{
	int64_t left = region->until - time_now();

	if (left > 0)
		time_sleep(left);
	retired_bytes -= MIN(region->mr->length, MOST_BYTES + 1);
	deregister(take_out(region));
}

int spare_region_retire(struct ibv_mr *mr)
{
	lock_take(&lock);

	int64_t now = time_now();
	bool kept = keep(&retired, mr, now + GRACE);

	retired_bytes += kept ? MIN(mr->length, MOST_BYTES + 1) : 0;
	list_each_safe(region, &retired, struct kept, link) {
		if (region->until > now && retired_bytes <= most_bytes())
			break;
		let_go(region);
	}
	lock_release(&lock);
	return kept ? 0 : deregister(mr);
}

void spare_memory_release(const struct ibv_context *context, const struct ibv_pd *pd)
{
	if (!recorder.options.readback)
		return;

	PRESERVE_CALLER_STATE;

	lock_take(&lock);
	list_each_safe(kept, &free_buffers, struct kept, link)
		if (pd ? kept->mr->pd == pd : kept->mr->context == context)
			destroy_buffer(take_out(kept));
	list_each_safe(region, &retired, struct kept, link)
		if (pd ? region->mr->pd == pd : region->mr->context == context)
			let_go(region);
	lock_release(&lock);
}
