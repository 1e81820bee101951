/*
 * Preloaded behind the recorder, it makes a provider keep its registrations as the verbs provider
 * does. A registration covers whole pages with all rights, a request within a live one gets the
 * same fid_mr, and the last fi_close ends it.
 */
#include "interpose/api/ofi/libfabric.h"

#include <dlfcn.h>
#include <pthread.h>

enum { PAGE = 4096, ENTRIES = 16 };

static struct entry {
	struct fid_mr *mr;
	uintptr_t start, end;
	unsigned users;
} entries[ENTRIES];

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct fi_ops_fabric own_fabric, caching_fabric;
static struct fi_ops_mr own_mr, caching_mr;
static struct fi_ops own_fid, caching_fid;

static int close_region(struct fid *fid)
{
	int result = -FI_EINVAL;

	pthread_mutex_lock(&mutex);
	for (struct entry *entry = entries; entry < entries + ENTRIES; entry++)
		if (entry->users && &entry->mr->fid == fid)
			result = --entry->users ? 0 : own_fid.close(fid);
	pthread_mutex_unlock(&mutex);
	return result;
}

static struct entry *obtain(struct fid *domain, uintptr_t start, uintptr_t end, uint64_t key)
{
	struct entry *vacant = NULL;

	for (struct entry *entry = entries; entry < entries + ENTRIES; entry++) {
		if (entry->users && entry->start <= start && end <= entry->end)
			return entry;
		vacant = entry->users ? vacant : entry;
	}
	start -= start % PAGE;
	end += -end % PAGE;
	if (!vacant || own_mr.reg(domain, (void *)start, end - start,
				  FI_REMOTE_READ | FI_REMOTE_WRITE, 0, key, 0, &vacant->mr, NULL))
		return NULL;
	vacant->start = start;
	vacant->end = end;
	if (!caching_fid.close) {
		caching_fid = own_fid = *vacant->mr->fid.ops;
		caching_fid.close = close_region;
	}
	vacant->mr->fid.ops = &caching_fid;
	return vacant;
}

static int open_region(struct fid *domain, const void *buffer, size_t size, uint64_t access,
		       uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **mr,
		       void *context)
{
	(void)access, (void)offset, (void)flags, (void)context;
	pthread_mutex_lock(&mutex);

	struct entry *entry = obtain(domain, (uintptr_t)buffer, (uintptr_t)buffer + size, key);

	if (entry) {
		entry->users++;
		*mr = entry->mr;
	}
	pthread_mutex_unlock(&mutex);
	return entry ? 0 : -FI_ENOMEM;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain,
		       void *context)
{
	int result = own_fabric.domain(fabric, info, domain, context);

	if (result)
		return result;
	caching_mr = own_mr = *(*domain)->mr;
	caching_mr.reg = open_region;
	(*domain)->mr = &caching_mr;
	return 0;
}

__attribute__((visibility("default"))) int fi_fabric(struct fi_fabric_attr *attr,
						     struct fid_fabric **fabric, void *context)
{
	__typeof__(fi_fabric) *next = dlvsym(RTLD_NEXT, "fi_fabric", "FABRIC_1.1");
	static unsigned depth;

	depth++;

	int result = next(attr, fabric, context);

	/* A utility provider opens a fabric of its own. */
	if (--depth || result)
		return result;
	caching_fabric = own_fabric = *(*fabric)->ops;
	caching_fabric.domain = open_domain;
	(*fabric)->ops = &caching_fabric;
	return 0;
}
