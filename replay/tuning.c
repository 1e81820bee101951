#include "replay/tuning.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "format/settings.h"
#include "replay/api.h"

/* A tape must not make a replay load a library, write a file or contact an address. */
static const char *const unsafe_words[] = {"PATH",   "HOOK", "PROVIDER", "IFACE", "ADDR",  "PORT",
					   "LOG",    "FILE", "DIR",	 "NAME",  "LIB",   "HOST",
					   "DEVICE", "HMEM", "DUMP",	 "DEBUG", "TRACE", "STATS"};

bool is_tuning(const struct setting *setting)
{
	for (unsigned api = 0; api < API_COUNT; api++) {
		const char *prefix = replay_apis[api]->tuning_prefix;

		if (prefix && !strncmp(setting->name, prefix, strlen(prefix)))
			return true;
	}
	return false;
}

bool is_safe_tuning(const struct setting *setting)
{
	if (!is_tuning(setting) ||
	    setting_keeping(setting->name, strlen(setting->name), setting->value,
			    strlen(setting->value)) != KEEP_VALUE)
		return false;
	for (size_t i = 0; i < countof(unsafe_words); i++)
		if (strcasestr(setting->name, unsafe_words[i]))
			return false;
	for (const char *at = setting->value; *at; at++)
		if (!isalnum((unsigned char)*at) && !strchr("_-", *at))
			return false;
	return true;
}
