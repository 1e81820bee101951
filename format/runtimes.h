/*
 * The runtimes that stand between a program and the fabric, with a row for each in runtimes.c.
 *
 * Patterns are those of fnmatch, with FNM_EXTMATCH, and have spaces between them.
 */
#pragma once

#include "base/text.h"

#include <stdbool.h>

/* Functions through which a program calls a runtime. */
struct entry_points {
	const char *pattern;
	const char *name; /* what the user wrote, or NULL if that follows from the symbol */
};

struct runtime {
	const char *name;
	const char *libraries; /* by the names of their files */
	const char
		*functions; /* that are its own in any binary, since it may be linked statically */
	const struct entry_points *entries;
};

/* NULL if it belongs to none. The name may have a folder. */
const struct runtime *runtime_of_library(const char *file_name);
/*
 * For a frame of any binary; the symbol and the library's runtime may be NULL. `entry` becomes
 * "MPI_Recv" for PMPI_Recv, mpi_recv_ and the like, and empty for an inner function.
 */
const struct runtime *runtime_of_function(const char *symbol, const struct runtime *of_its_library,
					  struct phrase *entry);
