/* The tests find a line by the comment at its end. */
#include "fake_mpi.h"

#include <string.h>

static volatile int steps;

static __attribute__((noinline)) void exchange(void)
{
	MPI_Send(); /* send */
	MPI_Recv(); /* receive */
	steps++;
}

static __attribute__((noinline)) void finish(void)
{
	steps++;
	MPI_Allreduce(); /* tail */
}

static void handler(void)
{
	if (steps < 0)
		*(volatile int *)(long)-steps = 1; /* fault */
	MPI_Send();				   /* callback */
	steps++;
}

int main(int count, char **arguments)
{
	void (*volatile pointer)(void) = MPI_Allreduce;
	const char *mode = arguments[count - 1];

	MPI_Init();
	if (!strcmp(mode, "inside"))
		MPI_Get_count(NULL); /* inside */
	exchange();		     /* first */
	exchange();		     /* second */
	finish();		     /* finish */
	pointer();		     /* pointer */
	steps = strcmp(mode, "handler") ? 0 : -1;
	MPI_Comm_call_errhandler(handler); /* dispatch */
	return 0;
}
