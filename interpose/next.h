#pragma once

#include "runtime/thread.h"

/* What the caller would have reached without us, or NULL. The library is given by its soname. */
void *next_symbol(struct caller caller, const char *library, const char *name, const char *version);

typedef void *dlvsym_function(void *handle, const char *name, const char *version);

/* The one that ours stands in for. */
dlvsym_function *next_dlvsym(void);
