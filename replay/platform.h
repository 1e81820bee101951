/* What a set of tapes ran on. */
#pragma once

#include "format/tapeset.h"
#include "replay/api.h"

enum { PLATFORM_FIELDS = 3, PLATFORM_LIMITS = 4 };

struct platform {
	const struct replay_api *api;
	struct phrase provider; /* or the device; empty if none was opened */
	struct phrase name;	/* for people */
	/* For JSON. Those that are unused have no key. */
	struct platform_field {
		const char *key;
		struct phrase value;
	} fields[PLATFORM_FIELDS];

	/* What a replay may have to adapt, as the first process with an endpoint had it. */
	struct phrase addressing; /* empty if it reached nobody */
	struct platform_limit {
		const char *name;
		uint64_t most;
	} limits[PLATFORM_LIMITS];
};

struct platform platform_of(const struct tapeset *set);
struct phrase platform_name(const struct platform *platform);
/* What a replay had to change, or nothing. */
struct phrase platform_adaptations(const struct platform *recorded,
				   const struct platform *replayed);
