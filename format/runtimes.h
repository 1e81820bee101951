/*
 * The runtimes that stand between a program and the fabric, with a row for each in runtimes.c.
 *
 * Patterns are those of fnmatch, with FNM_EXTMATCH, and have spaces between them.
 */
#pragma once

#include "base/text.h"

#include <stdbool.h>
#include <stdint.h>

/* Functions through which a program calls a runtime. */
struct entry_points {
	const char *pattern;
	const char *name; /* what the user wrote, or NULL if that follows from the symbol */
};

/* A variable, with the value that keeps a runtime's traffic where it is recorded. */
struct steering {
	const char *name, *value;
	const char *rivals;  /* other variables by which a user makes the same choice, or NULL */
	const char *library; /* without which the runtime would refuse it, or NULL */
	/* It may hold only where such a verbs device has an active port, or where there is none at
	 * all. Of several rows of one name, the first that holds is taken. */
	const char *device;
	bool without_devices;
};

/* Masks of the bits of a tag. Any other bit marks a message of the runtime's own protocol. */
struct tag_layout {
	uint64_t tag, communicator;
	uint64_t source;     /* zero if that is in the completion data */
	uint64_t passengers; /* they tell how a message is sent, and every receive ignores them */
	uint64_t collective, acknowledgement;
	/* How to know that it is in use: by the hints, and by a value of `tag_mode`. */
	bool hints_give_format;
	const char *modes;
};

struct collective_tag {
	int tag;
	const char *name;
};

/* Each list ends with zeros, and all but the entries may be NULL. */
struct runtime {
	const char *name;
	/* By the names of their files: what a program links, and what comes with that. */
	const char *libraries, *parts;
	const char *functions; /* its own in any binary, since it may be linked statically */
	const struct entry_points *entries;

	const struct tag_layout *layouts; /* only where its tags hold what the user gave */
	const char *tag_mode;		  /* the variable that chooses among them */
	const struct collective_tag *collectives;

	const struct steering *steerings;
	const char *no_shared_memory; /* settings, as NAME=VALUE, under which it uses none */
	bool tags_carry_all;   /* if it posts one tagged message, no message goes elsewhere */
	bool greets_on_fabric; /* even a peer that it then reaches through shared memory */
	/* For people: where else its traffic can go, the shortest settings against that, and what
	 * to do if no setting helps. */
	const char *other_ways, *by_hand, *remedy;
};

/* It ends with a row without a name. A runtime that may lie on another comes before it. */
extern const struct runtime runtimes[];

/* What the recorder saw loaded when it began a tape: the name of the first such runtime. */
#define SETTING_RUNTIME "FABTAPE_RUNTIME"
#define SETTING_ALL_TRAFFIC "FABTAPE_ALL_TRAFFIC"

bool patterns_fit(const char *patterns, const char *text);
/* NULL if there is none. */
const struct runtime *runtime_named(const char *name);
/* NULL if it belongs to none. The name may have a folder. */
const struct runtime *runtime_of_library(const char *file_name);
/*
 * For a frame of any binary; the symbol and the library's runtime may be NULL. `entry` becomes
 * "MPI_Recv" for PMPI_Recv, mpi_recv_ and the like, and empty for an inner function.
 */
const struct runtime *runtime_of_function(const char *symbol, const struct runtime *of_its_library,
					  struct phrase *entry);

/* What an entry is for, by its name. The later, the more it is a place where all come to wait. */
enum runtime_call_role {
	RUNTIME_OTHER,
	RUNTIME_TEST, /* it returns at once, whatever it finds */
	RUNTIME_COLLECTIVE,
	RUNTIME_BARRIER,
	RUNTIME_STARTS,
	RUNTIME_ENDS
};

enum runtime_call_role runtime_call_role(const char *entry);

struct tape;

/* The first of the table that its process is known to have loaded, or NULL. */
const struct runtime *runtime_of_tape(const struct tape *tape);

/* That of the library which made the call itself, or NULL. It needs no binary. */
const struct runtime *runtime_of_call(const struct tape *tape, uint64_t site);

/* What the user gave to a send or a receive. */
struct envelope {
	bool internal;		/* of a collective or a protocol, and not the user's */
	bool acknowledges;	/* internal: it answers the user's send with this tag */
	const char *collective; /* internal: such as "allreduce", which another may be made of */
	bool any_tag;
	/* With neither, a receive names its source by its address, and without one takes any. */
	bool any_source, has_source;
	int64_t tag;
	int64_t source;	      /* a rank in the communicator */
	int64_t communicator; /* the runtime's number for it; MPI_COMM_WORLD has zero */
};

/* What a tape says about its runtime's tags. Finding it reads the start of the tape. */
struct tag_reader {
	const struct runtime *runtime;
	uint64_t layouts; /* a bit for each that it may have used */
};

struct tag_reader tag_reader_of(const struct tape *tape);
/* False where the layout is not certain. */
bool runtime_decode_tag(struct tag_reader reader, uint64_t tag, uint64_t ignore, bool has_data,
			uint64_t data, struct envelope *out);
