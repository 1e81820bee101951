/* fi_getinfo under a later symbol version than the installed libfabric has. */
#include <dlfcn.h>
#include <rdma/fabric.h>

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
	       const struct fi_info *hints, struct fi_info **info)
{
	__typeof__(fi_getinfo) *real =
		dlvsym(dlopen("libfabric.so.1", RTLD_LAZY), "fi_getinfo", "FABRIC_1.3");

	return real(version, node, service, flags, hints, info);
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
	__typeof__(fi_fabric) *real =
		dlvsym(dlopen("libfabric.so.1", RTLD_LAZY), "fi_fabric", "FABRIC_1.1");

	return real(attr, fabric, context);
}
