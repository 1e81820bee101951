/* NCCL and others take each function from the library's handle, which passes by any preload. */
#include "base/speed.h"
#include "interpose/next.h"
#include "runtime/module.h"

#include <dlfcn.h>
#include <string.h>

static SIDE_PATH void *from_handle(struct caller caller, const char *library, void *handle,
				   const char *name, const char *version)
{
	void *ours = next_dlvsym()(RTLD_DEFAULT, name, version);
	void *reached = module_is_ours((uintptr_t)ours)
				? next_symbol(caller, library, name, version)
				: NULL;
	/* Last, so that dlerror tells of this one. */
	void *theirs = next_dlvsym()(handle, name, version);

	return theirs && theirs == reached ? ours : theirs;
}

static const char *library_with(const char *version)
{
	static const struct {
		const char *prefix, *library;
	} libraries[] = {{"IBVERBS_", "libibverbs.so.1"},
			 {"RDMACM_", "librdmacm.so.1"},
			 {"MLX5_", "libmlx5.so.1"},
			 {"EFA_", "libefa.so.1"},
			 {"FABRIC_", "libfabric.so.1"}};

	for (size_t i = 0; i < sizeof(libraries) / sizeof(*libraries); i++)
		if (!strncmp(version, libraries[i].prefix, strlen(libraries[i].prefix)))
			return libraries[i].library;
	return NULL;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) void *dlvsym(void *handle, const char *name,
						    const char *version)
{
	const char *library =
		handle != RTLD_NEXT && handle != RTLD_DEFAULT ? library_with(version) : NULL;

	if (library)
		return from_handle(CALLER, library, handle, name, version);
	/* This must be a jump, because the search starts from whoever called. The build sees to it.
	 */
	return next_dlvsym()(handle, name, version);
}
