/* The runtime that this process has loaded. */
#pragma once

#include "format/runtimes.h"

/* The first of the table, or NULL. A launcher has only parts of one, and those do not count. */
const struct runtime *loaded_runtime(void);
