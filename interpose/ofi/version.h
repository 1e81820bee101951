#pragma once

#include "runtime/thread.h"

#include "interpose/api/ofi/libfabric.h"

#include <stdbool.h>

#define OLDEST_LIBFABRIC FI_VERSION(1, 17)
/* Providers that libfabric loads as libraries have this at the end of their names. */
#define PLUGIN_SUFFIX "-fi.so"
#define LIBRARY_NAME "/libfabric.so"

/* The objects of an older library have other tables. The user is told once. */
bool version_is_supported(uint32_t version);
/* Once, for each entry of the library at that address whose newest version we do not stand in for.
 */
void version_note_unknown(struct thread *thread, const void *in_library);
