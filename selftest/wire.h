/* One reliable way between two processes, which each API provides. A call that fails exits. */
#pragma once

#include "format/record.h"

enum wire_action { WIRE_SEND, WIRE_RECEIVE, WIRE_WRITE, WIRE_READ };

/* Empty leaves the choice to the library. */
struct wire_choice {
	const char *provider, *device;
	bool is_local; /* both processes are on this machine */
};

/* What the two tell each other. */
struct card {
	unsigned char name[ENDPOINT_NAME_SIZE];
	uint64_t pointer, addr, key; /* of its memory */
	bool has_one_sided;
	char platform[128]; /* for people */
};

void wire_open(struct wire_choice choice, unsigned char *memory, size_t size, struct card *own);
void wire_connect(const struct card *other);
/* At that offset of the memory, here and there. A write completes when it has landed. False if the
 * provider has no room for it yet. */
bool wire_post(enum wire_action action, size_t offset, size_t len);
/* How many operations have completed. */
unsigned wire_poll(void);
void wire_close(void);
