/* Sets up the environment of a program that is to be recorded. */
#pragma once

#include "runtime/options.h"

/* gcc's AddressSanitizer refuses to start behind any preload, unless it has this option. */
#define ASAN_MAY_COME_SECOND "verify_asan_link_order=0"

void launch_set(enum option_id option, const char *value);
/* Marks the tapes of the programs started from now on as the caller's, and returns the mark. */
uint64_t launch_claim(void);
void launch_preload(const char *shim);
/* Has libfabric load the shim too; see interpose/ofi/hook.h. */
void launch_hook(const char *shim);
