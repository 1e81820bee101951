#include "interpose/ofi/hook.h"

#include "interpose/faults.h"
#include "interpose/ofi/call.h"
#include "interpose/ofi/version.h"
#include "runtime/module.h"
#include "runtime/system.h"

#include <rdma/providers/fi_prov.h>
#include <stdio.h>
#include <stdlib.h>

#define UTILITY_PREFIX "ofi_"
#define OFFLOAD_PREFIX "off_"

struct hooked {
	uint32_t library;
	const void *in_library;
	char provider[64];
};

static void note_library(struct caller caller)
{
	struct module module;
	bool stands_alone = module_containing(caller.address, &module) &&
			    !strncmp(basename(module.name), "libfabric", strlen("libfabric"));

	modules_note_library(stands_alone ? caller.address : 0, LIBRARY_NAME, PLUGIN_SUFFIX);
	traced_libraries.embedded |= !stands_alone;
}

static int take_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
	PRESERVE_CALLER_STATE;
	static _Thread_local const char *core = "";
	const struct fi_provider *provider = context;
	bool is_utility = !strncmp(provider->name, UTILITY_PREFIX, strlen(UTILITY_PREFIX));

	*fabric = attr->fabric;
	if ((this_thread && this_thread->inside) || recorder.stopped ||
	    !version_is_supported(provider->fi_version))
		return 0;
	note_library(CALLER);
	faults_prepare();

	struct hooked *about = malloc(sizeof(*about));
	struct shadow *shadow = about ? shadow_create(*fabric, OBJECT_FABRIC, NULL) : NULL;

	if (!shadow) {
		free(about);
		return 0;
	}
	/* A utility provider has just opened the one that it stands on, and perhaps its helpers. */
	snprintf(about->provider, sizeof(about->provider), "%s%s%s", is_utility ? core : "",
		 is_utility && *core ? ";" : "", provider->name);
	about->library = provider->fi_version;
	about->in_library = (const void *)CALLER.address;
	if (strncmp(provider->name, OFFLOAD_PREFIX, strlen(OFFLOAD_PREFIX)) != 0)
		core = is_utility ? "" : provider->name;
	shadow->hooked = about;
	return 0;
}

void hook_announce(struct caller caller, struct shadow *fabric)
{
	const struct hooked *about = fabric->hooked;
	struct call_in_progress call;

	if (!hook_holds_back(fabric))
		return;

	struct open_record *record = call_begin(&call, caller, CALL_FABRIC, NULL);

	if (call.thread && !atomic_exchange(&fabric->announced, true)) {
		record->object = fabric->id;
		record->provider = record_attach_text(&record->head, about->provider);
		record->library = about->library;
		record->version = ((struct fid_fabric *)fabric->fid)->api_version;
		call_publish(&call);
		call_returned(&call, 0);
		version_note_unknown(call.thread, about->in_library);
	}
	call_leave(&call);
}

__attribute__((visibility("default"))) struct fi_provider *fi_prov_ini(void);

struct fi_provider *fi_prov_ini(void)
{
	static struct fi_provider hook = {.version = FI_VERSION(1, 0),
					  .fi_version = OLDEST_LIBFABRIC,
					  .name = "ofi_hook_" HOOK_NAME,
					  .fabric = take_fabric};
	const char *wanted = getenv("FI_HOOK");

	return wanted && strstr(wanted, HOOK_NAME) ? &hook : NULL;
}
