/*
 * A way in for programs that a preload cannot reach: those that load libfabric with RTLD_DEEPBIND,
 * take its symbols from a handle, or have it linked in. libfabric itself loads us as a hook
 * provider, and shows us each new fabric. Its providers open fabrics too, so one goes on the tape
 * only when the program first uses it.
 */
#pragma once

#include "interpose/ofi/shadow.h"
#include "runtime/thread.h"

/* Records the opening of a fabric that came through the hook, unless the caller is a provider. */
void hook_announce(struct caller caller, struct shadow *fabric);

static inline bool hook_holds_back(const struct shadow *object)
{
	return object->hooked && !object->announced;
}
