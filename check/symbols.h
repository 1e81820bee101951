/*
 * Turns call sites into names, in the user's terms: a runtime's frames become the one function
 * through which the program entered it. A binary is used only if it is the recorded one.
 */
#pragma once

#include "format/runtimes.h"
#include "format/tape.h"

/* Why the user's frame has no line. Bundles keep these numbers. */
enum lack { LACKS_NOTHING, LACKS_LINES, LACKS_BINARY };

struct symbols {
	struct map binaries, places;
	struct map by_module, by_stack; /* the same, by the addresses of their records */
	enum lack lack;			/* the worst among the places that were asked for */
};

/* A text is empty where it is not known. */
struct user_place {
	const struct runtime *runtime; /* whose frames the call came through, or NULL */
	const char *entry;	       /* the outermost entry of a runtime: "MPI_Recv" */
	const char *caller; /* the user's frame: "halo.c:13", or "exchange" without lines */
	const char *text;   /* "MPI_Recv (halo.c:13)"; without a runtime "exchange (halo.c:13)" */
	const char *site;   /* "MPI_Recv (halo.c:13) < exchange < main (halo.c:70)" */
	uint64_t key;	    /* equal for calls from one line of the user's, in whichever process */
	enum lack lack;
	bool in_library; /* a runtime or another shared library made the call */
};

/* Never NULL, and it lasts as long as the symbols. It works on excerpts and bundles too. */
const struct user_place *symbols_place(struct symbols *symbols, const struct tape *tape,
				       uint64_t site);
/* The `site` of that place. */
const char *symbols_site(struct symbols *symbols, const struct tape *tape, uint64_t site);
/* A sentence on how to get the lines. */
const char *lack_advice(enum lack lack);
void symbols_free(struct symbols *symbols);
