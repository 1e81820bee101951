/* What a replay's worker may put on its own tape. It gets these from fi_open_ops on a fabric. */
#pragma once

#include "format/record.h"

#define HOOKS_NAME "fabtape"

struct hooks {
	/* Until further notice, this thread's calls have this site and its payloads this label. */
	void (*label)(uint64_t site, uint64_t label);
	void (*inspection)(const struct inspection_record *inspection);
};
