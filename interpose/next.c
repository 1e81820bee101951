#include "interpose/next.h"

#include "runtime/module.h"
#include "runtime/system.h"

#include <dlfcn.h>

__attribute__((no_sanitize("address", "undefined"))) dlvsym_function *next_dlvsym(void)
{
	static dlvsym_function *_Atomic real;

	if (!real)
		real = (dlvsym_function *)dlsym(RTLD_NEXT, "dlvsym");
	return real;
}

static void *symbol_from(const char *library, const char *name, const char *version)
{
	void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
	void *symbol = handle ? next_dlvsym()(handle, name, version) : NULL;

	if (handle)
		dlclose(handle);
	return module_is_ours((uintptr_t)symbol) ? NULL : symbol;
}

void *next_symbol(struct caller caller, const char *library, const char *name, const char *version)
{
	PRESERVE_CALLER_STATE;
	void *symbol = next_dlvsym()(RTLD_NEXT, name, version), *plain = dlsym(RTLD_NEXT, name);
	Dl_info module, other;

	/* dlvsym skips a later preload that has no versions, which the program would have reached.
	 */
	if (symbol && plain && dladdr(symbol, &module) && dladdr(plain, &other) &&
	    module.dli_fbase != other.dli_fbase)
		return plain;
	/* RTLD_NEXT does not see a library that came in under RTLD_LOCAL. */
	if (!symbol && dladdr((void *)caller.address, &module))
		symbol = symbol_from(module.dli_fname, name, version);
	if (!symbol)
		symbol = symbol_from(library, name, version);
	return symbol;
}
