#include "interpose/verbs/spare_memory.h"

#include "base/list.h"
#include "interpose/verbs/setup.h"
#include "runtime/system.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

enum { SMALLEST_BUFFER = 4096, SHARE_OF_LIMIT = 8, MOST_BYTES = 256 * 1024 * 1024 };

struct kept {
	struct link link;
	struct ibv_mr *mr;
};

static struct list free_buffers;
static size_t buffer_bytes;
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

static bool keep(struct ibv_mr *mr)
{
	struct kept *kept = malloc(sizeof(*kept));

	if (kept) {
		*kept = (struct kept){.mr = mr};
		list_append(&free_buffers, &kept->link);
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
	if (!keep(buffer))
		destroy_buffer(buffer);
	lock_release(&lock);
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
	lock_release(&lock);
}
