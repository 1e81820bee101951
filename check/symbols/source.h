/* What a binary's debug information says. Its texts last as long as the binary. */
#pragma once

#include "check/symbols/binary.h"

/* A function, and where in it an address lies. */
struct scope {
	const char *name, *symbol; /* either may be NULL */
	const char *file;
	int line;
	bool is_main;
};

struct scopes {
	VECTOR(struct scope) list; /* from the innermost to the one that all are inlined into */
};

struct tail_call {
	const char *callee; /* NULL if it goes through a pointer */
	uint64_t address;   /* within its instruction */
};

struct tail_calls {
	VECTOR(struct tail_call) list;
};

/* Empty without debug information. The caller frees the list. */
struct scopes source_scopes(struct binary *binary, uint64_t address);
/* All those of the function at that address; empty unless the compiler vouches for that. */
struct tail_calls source_tail_calls(struct binary *binary, uint64_t address);
void source_free(struct source *source);
