#include "fuzz.h"

#include <sanitizer/lsan_interface.h>

jmp_buf refusal;

static char folder[PATH_MAX];

static void remove_scratch(void)
{
	folder_remove(folder);
}

const char *scratch_folder(void)
{
	const char *parent = getenv("TMPDIR");

	if (!*folder) {
		snprintf(folder, sizeof(folder), "%s/fuzz-XXXXXX", parent ? parent : "/tmp");
		if (!mkdtemp(folder))
			abort();
		atexit(remove_scratch);
	}
	return folder;
}

FILE *nowhere(void)
{
	static FILE *file;

	return file = file ? file : fopen("/dev/null", "w");
}

static bool has_refused;

/* NOLINTBEGIN(bugprone-reserved-identifier) */
_Noreturn void __wrap_die(const char *pattern, ...);

void __wrap_die(const char *pattern, ...)
{
	/* That is no refusal: nothing of an input's size needs all memory. */
	if (!strncmp(pattern, "out of memory", strlen("out of memory")))
		abort();
	has_refused = true;
	longjmp(refusal, 1);
}

/* A refusal ends the real program, and frees nothing. */
__attribute__((visibility("default"))) int __lsan_is_turned_off(void)
{
	return has_refused;
}
/* NOLINTEND(bugprone-reserved-identifier) */
