/* A program or a library, as a file on this machine. Addresses are those of the file. */
#pragma once

#include "format/runtimes.h"
#include "format/tape.h"

#include <elfutils/libdwfl.h>

struct function {
	uint64_t start, size;
	const char *symbol;
	unsigned rank; /* among the names of one address; the highest is shown */
};

struct binary {
	char *path;
	const struct runtime *runtime; /* if all of it is a runtime's */
	Dwfl *session;
	Dwfl_Module *module; /* NULL if the file is gone or has changed */
	VECTOR(struct function) functions;

	/* What the other files of this folder have learnt of it. */
	struct map imports, spots;
	struct source *source;
};

/* Each is opened once, whichever process had it. */
struct binary *binary_for(struct map *binaries, const struct tape *tape,
			  const struct module_record *record);
void binary_close(struct binary *binary);
bool binary_is_library(const struct binary *binary);

/* These give NULL where it has none. */
const struct function *binary_function_at(const struct binary *binary, uint64_t address);
const struct function *binary_function_named(const struct binary *binary, const char *symbol);
const unsigned char *binary_code(const struct binary *binary, uint64_t address, size_t size);
/* The function whose address the loader writes to that place. */
const char *binary_import_at(struct binary *binary, uint64_t slot);
