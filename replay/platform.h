/* What a set of tapes ran on. */
#pragma once

#include "format/tapeset.h"
#include "replay/api.h"

enum { PLATFORM_FIELDS = 3 };

struct platform {
	const struct replay_api *api;
	struct phrase provider; /* or the device; empty if none was opened */
	struct phrase name;	/* for people */
	/* For JSON. Those that are unused have no key. */
	struct platform_field {
		const char *key;
		struct phrase value;
	} fields[PLATFORM_FIELDS];
};

struct platform platform_of(const struct tapeset *set);
struct phrase platform_name(const struct platform *platform);
