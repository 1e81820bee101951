/* What a set of tapes ran on. */
#pragma once

#include "format/tapeset.h"

struct platform {
	struct phrase provider; /* or the device; empty if none was opened */
	uint64_t library;
	bool is_verbs;
	/* Of the first process that has a QP: the most that any of its QPs was given. */
	uint64_t link_layer, path_mtu, read_depth, send_depth, inline_size, gid_index;
	bool has_route, global;
};

struct platform platform_of(const struct tapeset *set);
struct phrase platform_name(const struct platform *platform);
const char *platform_link(const struct platform *platform);
/* What a replay on verbs had to change, or nothing. */
struct phrase platform_adaptations(const struct platform *recorded,
				   const struct platform *replayed);
