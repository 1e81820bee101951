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
	char job[JOB_NAME_SIZE];

	options_default_folder(job, sizeof(job));
	launch_set(OPTION_JOB_NAME, job);
	launch_set(OPTION_OWNER, phrase("%" PRIx64, owner).text);
	return owner;
}

static void insert_into_list(const char *variable, size_t at, const char *item, int length)
{
	const char *set = getenv(variable), *old = set ? set : "";
	char *list =
		format("%.*s%s%.*s%s%s", (int)at, old, at && !strchr(": ", old[at - 1]) ? ":" : "",
		       length, item, old[at] ? ":" : "", old + at);

	setenv(variable, list, true);
	free(list);
}

/*
 * A sanitizer's runtime that is preloaded stays first. Any other preload comes after ours, because
 * its dlsym would not see our versioned symbols, and the calls that it wraps would pass us by.
 */
static size_t after_sanitizers(const char *preloads)
{
	size_t at = 0;

	while (preloads && preloads[at]) {
		size_t length = strcspn(preloads + at, ": ");

		if (!memmem(preloads + at, length, "san.so", strlen("san.so")) &&
		    !memmem(preloads + at, length, "libclang_rt.", strlen("libclang_rt.")))
			break;
		at += length + strspn(preloads + at + length, ": ");
	}
	return at;
}

void launch_preload(const char *shim)
{
	const char *name = strrchr(shim, '/') + 1;

	/* LD_PRELOAD splits on spaces; the search path does not. */
	if (strchr(shim, ' ')) {
		insert_into_list("LD_LIBRARY_PATH", 0, shim, (int)(name - shim - 1));
		shim = name;
	}
	insert_into_list("LD_PRELOAD", after_sanitizers(getenv("LD_PRELOAD")), shim,
			 (int)strlen(shim));

	const char *asan = getenv("ASAN_OPTIONS");

	/* The shim's own default would lose against one that the program has built in. */
	if (!asan || !strstr(asan, ASAN_MAY_COME_SECOND))
		insert_into_list("ASAN_OPTIONS", 0, ASAN_MAY_COME_SECOND,
				 (int)strlen(ASAN_MAY_COME_SECOND));
}

static void append_to_list(const char *variable, const char *separator, const char *item)
{
	const char *old = getenv(variable);
	char *list = format("%s%s%s", old ? old : "", old && *old ? separator : "", item);

	if (!old || !strstr(old, item))
		setenv(variable, list, true);
	free(list);
}

/* Whether it has only single libraries, as "+PATH", which leave the default folder in the search.
 */
static bool names_no_folder(const char *path)
{
	while (*path == '+')
		path += strcspn(path, ":") + (strchr(path, ':') != NULL);
	return !*path;
}

/* Without a search path, libfabric finds the shim by its soname. */
void launch_hook(const char *shim)
{
	const char *path = getenv("FI_PROVIDER_PATH");

	append_to_list("FI_HOOK", ";", HOOK_NAME);
	if (!path || !*path || !strcmp(path, "@"))
		return;

	char *item = names_no_folder(path + (*path == '@'))
			     ? format("+%s", shim)
			     : format("%.*s", (int)(strrchr(shim, '/') - shim), shim);

	append_to_list("FI_PROVIDER_PATH", ":", item);
	free(item);
}
