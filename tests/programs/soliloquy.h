/* One endpoint that sends to itself, for programs that each reach libfabric in their own way. */
#pragma once

#include <rdma/fabric.h>

struct library {
	__typeof__(fi_getinfo) *getinfo;
	__typeof__(fi_freeinfo) *freeinfo;
	__typeof__(fi_fabric) *fabric;
};

/* Sends that many messages and closes all that it opened. It exits with 1 if anything fails. */
void soliloquy(struct library library, const char *provider, int messages,
	       void (*on_message)(void));
