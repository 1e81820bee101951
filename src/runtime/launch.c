#include "runtime/launch.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/time.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void launch_set(enum option_id option, const char *value)
{
	if (*value)
		setenv(option_table[option].variable, value, true);
	else
		unsetenv(option_table[option].variable);
}

uint64_t launch_claim(void)
{
	uint64_t owner = hash_pair((uint64_t)getpid(), (uint64_t)time_on(CLOCK_REALTIME)) | 1;

	launch_set(OPTION_OWNER, phrase("%" PRIx64, owner).text);
	return owner;
}

/* At the end, because a sanitizer's runtime has to be loaded first. */
static void extend_list(const char *variable, const char *item, int length)
{
	const char *old = getenv(variable);
	char *list = format("%s%s%.*s", old ? old : "", old && *old ? ":" : "", length, item);

	setenv(variable, list, true);
	free(list);
}

void launch_preload(const char *shim)
{
	const char *name = strrchr(shim, '/') + 1;

	/* LD_PRELOAD splits on spaces; the search path does not. */
	if (strchr(shim, ' ')) {
		extend_list("LD_LIBRARY_PATH", shim, (int)(name - shim - 1));
		shim = name;
	}
	extend_list("LD_PRELOAD", shim, (int)strlen(shim));
}
