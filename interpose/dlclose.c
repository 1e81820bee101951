/* The stacks that the recorder knows must not outlive the code that they lead through. */
#include "runtime/site.h"

#include <dlfcn.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int dlclose(void *handle)
{
	static __typeof__(dlclose) *_Atomic next;

	if (!next)
		next = (__typeof__(dlclose) *)dlsym(RTLD_NEXT, "dlclose");

	int result = next(handle);

	sites_note_unloading();
	return result;
}
