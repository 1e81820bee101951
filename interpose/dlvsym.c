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

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) void *dlvsym(void *handle, const char *name,
						    const char *version)
{
	const char *library = NULL;

	if (handle != RTLD_NEXT && handle != RTLD_DEFAULT &&
	    !strncmp(version, "IBVERBS_", strlen("IBVERBS_")))
		library = "libibverbs.so.1";
	else if (handle != RTLD_NEXT && handle != RTLD_DEFAULT &&
		 !strncmp(version, "FABRIC_", strlen("FABRIC_")))
		library = "libfabric.so.1";
	if (library)
		return from_handle(CALLER, library, handle, name, version);
	/* This must be a jump, because the search starts from whoever called. The build sees to it.
	 */
	return next_dlvsym()(handle, name, version);
}
