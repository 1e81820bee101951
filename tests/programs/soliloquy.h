/* One endpoint that sends to itself, for programs that each reach libfabric in their own way. */
#pragma once

#include <rdma/fabric.h>
#include <stdbool.h>

struct library {
	__typeof__(fi_getinfo) *getinfo;
	__typeof__(fi_freeinfo) *freeinfo;
	__typeof__(fi_fabric) *fabric;
};

struct speaker *speaker_open(struct library library, const char *provider);
/* Sends one message, and tells whether it came as it was sent. */
bool speaker_say(const struct speaker *it, uint64_t word);

/* Sends that many messages and closes all that it opened. It exits with 1 if anything fails. */
void soliloquy(struct library library, const char *provider, int messages,
	       void (*on_message)(void));
