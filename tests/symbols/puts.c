#include "fake_gasnet.h"

static void handler(void)
{
	gex_RMA_PutBlocking(); /* callback */
}

int main(void)
{
	gasnet_init();
	gex_RMA_PutBlocking();	 /* put */
	gasnetc_AMPoll(handler); /* dispatch */
	return 0;
}
