#include "interpose/ofi/version.h"

#include "base/memory.h"
#include "base/text.h"
#include "interpose/next.h"
#include "runtime/module.h"
#include "runtime/system.h"

#include <dlfcn.h>
#include <stdatomic.h>

enum { MAJORS = 2, MINORS = 32 };

bool version_is_supported(uint32_t version)
{
	static _Atomic bool seen_older;

	if (version < OLDEST_LIBFABRIC && !atomic_exchange(&seen_older, true))
		system_say(
			phrase("libfabric %u.%u is older than %u.%u, so its calls pass unrecorded",
			       FI_MAJOR(version), FI_MINOR(version), FI_MAJOR(OLDEST_LIBFABRIC),
			       FI_MINOR(OLDEST_LIBFABRIC))
				.text);
	/* Its providers may have been built against newer headers, and then claim their version. */
	return !seen_older;
}

/* A later preload without versions hides which one is the newest. */
static bool is_covered(void *library, const char *name)
{
	void *newest = dlsym(library, name);
	bool has_version = false;

	for (unsigned i = 0; newest && i < MAJORS * MINORS; i++) {
		struct phrase version = phrase("FABRIC_%u.%u", 1 + i / MINORS, i % MINORS);

		if (next_dlvsym()(library, name, version.text) != newest)
			continue;
		if (module_is_ours((uintptr_t)next_dlvsym()(RTLD_DEFAULT, name, version.text)))
			return true;
		has_version = true;
	}
	return !has_version;
}

void version_note_unknown(struct thread *thread, const void *in_library)
{
	static const char *const entries[] = {"fi_getinfo", "fi_fabric", "fi_fabric2"};
	static _Atomic bool noted;

	if (traced_libraries.embedded || atomic_exchange(&noted, true))
		return;

	PRESERVE_CALLER_STATE;
	Dl_info module;
	void *library = dladdr(in_library, &module)
				? dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
				: NULL;

	for (size_t i = 0; library && i < countof(entries); i++) {
		if (is_covered(library, entries[i]))
			continue;

		struct notice_record *record =
			thread_start_record(thread, CALL_UNKNOWN_VERSION, TEXT_MAX);

		record->text = record_attach_text(&record->head, entries[i]);
		thread_commit(thread, &record->head);
	}
	if (library)
		dlclose(library);
	dlerror();
}
