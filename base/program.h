/* Programs, as a shell finds them. */
#pragma once

#include <stdbool.h>

bool program_is_runnable(const char *path);
/* The first of that name that is accepted, by PATH unless it has a slash. NULL, or the caller frees
 * it. */
char *program_find(const char *name, bool (*accept)(const char *path));
