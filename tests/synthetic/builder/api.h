/* How each API puts on tape what both can do. */
#pragma once

#include "run.h"

struct api {
	enum call poll, close_region;
	struct region_record *(*add_region)(struct endpoint *endpoint, const struct region *region,
					    bool read_only);
	struct post_record *(*add_post)(const struct post *post);
	/* Of the post itself; or of what `cause` brought to the endpoint, with or without a post.
	 */
	struct completion_record *(*add_completion)(struct endpoint *endpoint,
						    const struct post *post,
						    const struct post *cause, uint64_t error);
};

/* Local buffers start here. */
#define HEAP_START UINT64_C(0x10000000)
