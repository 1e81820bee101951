/* The frames of a stack, inlined ones too, and whose code each is. */
#pragma once

#include "check/symbols/binary.h"

enum owner {
	OWNER_USER,
	OWNER_RUNTIME,
	OWNER_FABRIC, /* the traced library, or a provider */
	OWNER_SYSTEM, /* libc and the like, or a library that works for one of the two above */
	OWNER_HEADER, /* an inline function of the fabric or of C++, which is never shown */
};

struct frame {
	struct binary *binary;
	uint64_t offset;	       /* of its return address, or zero if that is not known */
	const char *symbol, *file;     /* either may be NULL */
	char *function, *entry;	       /* as they are shown; either may be NULL */
	const struct runtime *runtime; /* if that owns it */
	enum owner owner;
	int line;
	bool is_inlined, is_main;
};

/* From the innermost outwards. Their texts last as long as their binaries. */
struct frames {
	VECTOR(struct frame) list;
};

/* Those at a return address. They belong to the binary. */
const struct frames *frames_at(struct binary *binary, uint64_t offset);
/* The same for a function that is known to have been called, but not where in it the thread is. */
const struct frames *frames_of_function(struct binary *binary, const char *symbol);
/* What the frames of a whole stack tell of each other's owners. */
void frames_settle_owners(struct frames *frames);
/* Closes a binary, as a value of a map. */
void frames_forget(void *value);
