/* A stripped library with the name of MPICH's, and the frames that a runtime can have. */
#include "fake_mpi.h"

#include "tests/programs/soliloquy.h"

static struct speaker *speaker;
/* Counting after a call keeps it from being a tail call. */
static volatile int calls;

void MPI_Init(void)
{
	speaker = speaker_open((struct library){fi_getinfo, fi_freeinfo, fi_fabric}, "udp");
}

static __attribute__((noinline)) void transfer(void)
{
	speaker_say(speaker, (uint64_t)calls + 1);
	calls++;
}

void MPI_Send(void)
{
	transfer();
	calls++;
}

void MPI_Recv(void)
{
	transfer();
}

static __attribute__((noinline)) void reduce(void)
{
	void (*volatile send)(void) = MPI_Send;

	send();
	calls++;
}

void MPI_Allreduce(void)
{
	reduce();
}

void MPI_Comm_call_errhandler(void (*handler)(void))
{
	handler();
	calls++;
}

static __attribute__((noinline)) void store(int *count)
{
	*count = calls;
}

void MPI_Get_count(int *count)
{
	store(count);
}

void mpi_init_(void)
{
	MPI_Init();
}

void mpi_send_(void)
{
	MPI_Send();
}
