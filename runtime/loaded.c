#include "runtime/loaded.h"

#include "runtime/system.h"
#include "runtime/thread.h"

#include <link.h>
#include <stdlib.h>

static int fits_name(struct dl_phdr_info *info, size_t size, void *patterns)
{
	(void)size;
	return patterns_fit(patterns, basename(info->dlpi_name));
}

static bool is_loaded(const char *patterns)
{
	return dl_iterate_phdr(fits_name, (void *)patterns);
}

const struct runtime *loaded_runtime(void)
{
	for (const struct runtime *runtime = runtimes; runtime->name; runtime++)
		if (is_loaded(runtime->libraries))
			return runtime;
	return NULL;
}

/* Only here does it show that a runtime was built without what --all-traffic asks of it. */
static void withdraw_steerings(void)
{
	const char *steered = option_value(OPTION_STEERED);

	for (const struct runtime *runtime = runtimes; *steered && runtime->name; runtime++)
		for (const struct steering *one = runtime->steerings; one && one->name; one++)
			if (one->library && patterns_fit(steered, one->name) &&
			    is_loaded(runtime->libraries) && !is_loaded(one->library))
				unsetenv(one->name);
}

/* A rank gets a tape even if it never calls the fabric, so that a check can say so. */
static void __attribute__((constructor)) meet_runtime(void)
{
	PRESERVE_CALLER_STATE;

	withdraw_steerings();
	if (launcher_rank() == RANK_UNKNOWN || !loaded_runtime())
		return;

	struct thread *thread = thread_enter(CALLER);

	if (thread)
		thread_leave(thread);
}
