/* How the user's code entered a runtime. Tail calls may have removed frames on both sides. */
#pragma once

#include "check/symbols/frames.h"

struct entry {
	const struct runtime *runtime;
	struct phrase name;    /* empty unless it is certain */
	struct frames skipped; /* of the user's, inside `user`; the caller frees the list */
};

/* `outermost` is the runtime's last frame before the user's, and `user` may be NULL. */
struct entry entry_between(const struct frame *first, const struct frame *outermost,
			   const struct frame *user);
