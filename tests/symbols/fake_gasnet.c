#include "fake_gasnet.h"

#include "tests/programs/soliloquy.h"

/* The test gives these names to the functions of soliloquy.c. */
__typeof__(speaker_open) gasnetc_open;
__typeof__(speaker_say) gasnetc_say;

static struct speaker *speaker;

void gasnet_init(void)
{
	speaker = gasnetc_open((struct library){fi_getinfo, fi_freeinfo, fi_fabric}, "udp");
}

/* Nothing in its name says whose it is. */
static void helper(void)
{
	gasnetc_say(speaker, 1);
}

void gasnetc_transfer(void)
{
	helper();
}

void gasnetc_AMPoll(void (*handler)(void))
{
	handler();
}
