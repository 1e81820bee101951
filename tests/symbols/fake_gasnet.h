/* A runtime that is linked statically, with an entry that is an inline function. */
#pragma once

void gasnet_init(void);
void gasnetc_transfer(void);
/* It calls the handler. */
void gasnetc_AMPoll(void (*handler)(void));

static inline __attribute__((always_inline)) void gasneti_transfer(void)
{
	gasnetc_transfer();
}

static inline __attribute__((always_inline)) void gex_RMA_PutBlocking(void)
{
	gasneti_transfer();
}
