/* Counts what the program's own code allocates. The linker sends its calls here. */
#pragma once

#include <stddef.h>

void heap_watch(void);
/* The most that it has grown since then. */
size_t heap_peak(void);
