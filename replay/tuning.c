#include "replay/tuning.h"

#include "format/runtimes.h"
#include "format/settings.h"
#include "replay/api.h"

#include <string.h>

/* A replay chooses its provider itself, and these only make a provider talk. */
static const char irrelevant[] = "FI_PROVIDER FI_HOOK FI_HOOK_* FI_PERF_CNTR *_LOG *_LOG_* "
				 "*_DUMP *_DUMP_* *_DEBUG *_DEBUG_* *_TRACE* *_STATS *_STATS_* "
				 "*_STATSMASK *_IDENTIFY *_VERBOSE_ENV";

/* A tape must not make a replay load a library, write a file or contact an address. */
static const char places[] =
	"*PATH *_PATH_* *_FILE *_FILE_* *FILENAME *_DIR *_DIR_* *_NAME *_LIB *_LIB_* "
	"*_LIBRARY *_PROVIDER FI_HMEM *_IFACE *_IFACE_* *_DEVICE FI_*_DEVICES *_NIC "
	"*_ADDR *_ADDRESS *_ADDR_STRC *_PORT *_PORT_* *_HOST *_HOSTNAME";

/* These paths go through the fabric. */
static const char routes[] = "PSM?_PATH_SELECTION PSM?_PATH_REC";

bool is_tuning(const struct setting *setting)
{
	for (unsigned api = 0; api < API_COUNT; api++)
		if (replay_apis[api]->tuning &&
		    patterns_fit(replay_apis[api]->tuning, setting->name))
			return !patterns_fit(irrelevant, setting->name);
	return false;
}

bool is_safe_tuning(const struct setting *setting)
{
	return is_tuning(setting) &&
	       (!patterns_fit(places, setting->name) || patterns_fit(routes, setting->name)) &&
	       setting_keeping(setting->name, strlen(setting->name), setting->value,
			       strlen(setting->value)) == KEEP_VALUE &&
	       !setting->value[strspn(setting->value,
				      "abcdefghijklmnopqrstuvwxyz"
				      "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+,:;.|^")];
}
