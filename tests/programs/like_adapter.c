/*
 * A preload under the recorder that makes a software provider behave as a hardware provider's
 * source says, by the word in LIKE:
 *
 *   cxi     needs FI_MR_ENDPOINT and FI_MR_LOCAL, gives a key only to a region that is bound and
 *           enabled, and takes settings of its own and a traffic class
 *   psm3    has that name, and takes FI_ADDR_STR as pointers to strings
 *   broken  flips a bit in every tagged message of 64 KiB
 */
#include "interpose/api/ofi/libfabric.h"

#include <dlfcn.h>
#include <stdlib.h>

enum { MAX_REGIONS = 256, DAMAGED_SIZE = 64 * 1024 };

static struct fi_ops_fabric fabric_ops, real_fabric;
static struct fi_ops_domain domain_ops, real_domain;
static struct fi_ops_mr mr_ops, real_mr;
static struct fi_ops region_ops, endpoint_ops, real_endpoint;
static struct fi_ops_av av_ops, real_av;
static struct fi_ops_tagged tagged_ops, real_tagged;
static struct region {
	struct fid_mr *mr;
	uint64_t key;
	bool is_bound;
} regions[MAX_REGIONS];
static unsigned region_count;
static _Thread_local bool inside;

static bool like(const char *name)
{
	const char *chosen = getenv("LIKE");

	return chosen && !strcmp(chosen, name);
}

static struct region *region_of(const struct fid *fid)
{
	struct region *region = regions + region_count;

	while (--region > regions && &region->mr->fid != fid)
		;
	return region;
}

static int bind_region(struct fid *fid, struct fid *other, uint64_t flags)
{
	region_of(fid)->is_bound = other->fclass == FI_CLASS_EP && !flags;
	return region_of(fid)->is_bound ? 0 : -FI_EINVAL;
}

static int enable_region(struct fid *fid, int command, void *argument)
{
	struct region *region = region_of(fid);

	(void)argument;
	if (command != FI_ENABLE || !region->is_bound)
		return -FI_EINVAL;
	region->mr->key = region->key;
	return 0;
}

static int register_memory(struct fid *fid, const void *buf, size_t len, uint64_t access,
			   uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **mr,
			   void *context)
{
	int result = region_count < MAX_REGIONS
			     ? real_mr.reg(fid, buf, len, access, offset, key, flags, mr, context)
			     : -FI_ENOMEM;

	if (result)
		return result;
	regions[region_count++] = (struct region){*mr, (*mr)->key, false};
	region_ops = *(*mr)->fid.ops;
	region_ops.bind = bind_region;
	region_ops.control = enable_region;
	(*mr)->fid.ops = &region_ops;
	(*mr)->key = FI_KEY_NOTAVAIL;
	return 0;
}

static int insert(struct fid_av *av, const void *names, size_t count, fi_addr_t *peers,
		  uint64_t flags, void *context)
{
	return count == 1
		       ? real_av.insert(av, *(const char *const *)names, 1, peers, flags, context)
		       : -FI_EINVAL;
}

static int open_av(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **av,
		   void *context)
{
	int result = real_domain.av_open(domain, attr, av, context);

	if (!result && like("psm3")) {
		av_ops = real_av = *(*av)->ops;
		av_ops.insert = insert;
		(*av)->ops = &av_ops;
	}
	return result;
}

static ssize_t send_damaged(struct fid_ep *ep, const void *buf, size_t len, void *desc,
			    fi_addr_t peer, uint64_t tag, void *context)
{
	static char copy[DAMAGED_SIZE];

	if (len == sizeof(copy)) {
		buf = memcpy(copy, buf, len);
		copy[len / 2] ^= 1;
	}
	return real_tagged.send(ep, buf, len, desc, peer, tag, context);
}

static int control_endpoint(struct fid *fid, int command, void *argument)
{
	return command == FI_SET_VAL && like("cxi") ? 0
						    : real_endpoint.control(fid, command, argument);
}

static void strip(struct fi_info *info)
{
	if (like("cxi"))
		info->domain_attr->mr_mode &= ~(FI_MR_ENDPOINT | FI_MR_LOCAL);
	if (like("psm3"))
		memcpy(info->fabric_attr->prov_name, "shm", sizeof("shm"));
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep,
			 void *context)
{
	struct fi_info *plain = fi_dupinfo(info);

	strip(plain);

	int result = real_domain.endpoint(domain, plain, ep, context);

	fi_freeinfo(plain);
	if (result)
		return result;
	endpoint_ops = real_endpoint = *(*ep)->fid.ops;
	endpoint_ops.control = control_endpoint;
	(*ep)->fid.ops = &endpoint_ops;
	tagged_ops = real_tagged = *(*ep)->tagged;
	tagged_ops.send = like("broken") ? send_damaged : real_tagged.send;
	(*ep)->tagged = &tagged_ops;
	return 0;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain,
		       void *context)
{
	struct fi_info *plain = fi_dupinfo(info);

	strip(plain);
	inside = true;

	int result = real_fabric.domain(fabric, plain, domain, context);

	inside = false;
	fi_freeinfo(plain);
	if (result)
		return result;
	domain_ops = real_domain = *(*domain)->ops;
	domain_ops.av_open = open_av;
	domain_ops.endpoint = open_endpoint;
	(*domain)->ops = &domain_ops;
	mr_ops = real_mr = *(*domain)->mr;
	mr_ops.reg = like("cxi") ? register_memory : real_mr.reg;
	(*domain)->mr = &mr_ops;
	return 0;
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
	__typeof__(fi_fabric) *real = dlvsym(RTLD_NEXT, "fi_fabric", "FABRIC_1.1");
	struct fi_fabric_attr plain = *attr;

	plain.prov_name = like("psm3") ? "shm" : attr->prov_name;

	int result = real(&plain, fabric, context);

	if (!result) {
		fabric_ops = real_fabric = *(*fabric)->ops;
		fabric_ops.domain = open_domain;
		(*fabric)->ops = &fabric_ops;
	}
	return result;
}

static void dress(struct fi_info *offer, const struct fi_info *hints)
{
	if (like("cxi")) {
		offer->domain_attr->mr_mode |= FI_MR_ENDPOINT | FI_MR_LOCAL;
		offer->tx_attr->tclass = hints->tx_attr->tclass;
	}
	if (like("psm3")) {
		free(offer->fabric_attr->prov_name);
		offer->fabric_attr->prov_name = strdup("psm3");
	}
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
	       const struct fi_info *hints, struct fi_info **info)
{
	__typeof__(fi_getinfo) *real = dlvsym(RTLD_NEXT, "fi_getinfo", "FABRIC_1.3");
	const int needed = FI_MR_ENDPOINT | FI_MR_LOCAL;

	if (inside || !hints || !hints->fabric_attr->prov_name)
		return real(version, node, service, flags, hints, info);
	if (like("cxi") && (hints->domain_attr->mr_mode & needed) != needed)
		return -FI_ENODATA;

	struct fi_info *plain = fi_dupinfo(hints);

	strip(plain);
	inside = true;

	int result = real(version, node, service, flags, plain, info);

	inside = false;
	fi_freeinfo(plain);
	for (struct fi_info *offer = result ? NULL : *info; offer; offer = offer->next)
		dress(offer, hints);
	return result;
}
