/* MPI programs of four ranks that hang or crash. The tests find a line by the name in its comment.
 */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { LARGE = 1 << 20 };

static int rank;
static char buffer[LARGE];

static void other_tag(void)
{
	MPI_Request request;

	if (rank == 3)
		MPI_Send(buffer, 8, MPI_CHAR, 1, 5, MPI_COMM_WORLD); /* sends 5 */
	if (rank != 1)
		return;
	MPI_Irecv(buffer, 8, MPI_CHAR, 3, 6, MPI_COMM_WORLD, &request); /* wants 6 */
	MPI_Wait(&request, MPI_STATUS_IGNORE);				/* waits for 6 */
}

static void probes_for_other_tag(void)
{
	if (rank == 3)
		MPI_Send(buffer, 8, MPI_CHAR, 1, 5, MPI_COMM_WORLD);
	if (rank == 1)
		MPI_Probe(3, 6, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* probes */
}

static void both_send_first(void)
{
	MPI_Send(buffer, LARGE, MPI_CHAR, rank ^ 1, 0, MPI_COMM_WORLD); /* sends first */
	MPI_Recv(buffer, LARGE, MPI_CHAR, rank ^ 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void one_skips_the_sum(void)
{
	int sum;

	if (rank != 2)
		MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* sums */
}

static void one_spins(void)
{
	for (volatile long left = rank == 2 ? 1L << 36 : 0; left; left = left - 1) /* spins */
		;
}

static void one_crashes(void)
{
	static int *volatile nowhere;

	if (rank == 2)
		*nowhere = 1; /* crashes */
}

static void one_aborts(void)
{
	if (rank == 2)
		MPI_Abort(MPI_COMM_WORLD, 3);
}

int main(int count, char **arguments)
{
	static const struct {
		const char *name;
		void (*make)(void);
	} mistakes[] = {{"other_tag", other_tag},
			{"probes_for_other_tag", probes_for_other_tag},
			{"both_send_first", both_send_first},
			{"one_skips_the_sum", one_skips_the_sum},
			{"one_spins", one_spins},
			{"one_crashes", one_crashes},
			{"one_aborts", one_aborts}};

	MPI_Init(&count, &arguments);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Alltoall(buffer, 1, MPI_CHAR, buffer + LARGE / 2, 1, MPI_CHAR, MPI_COMM_WORLD);
	/* Rank 2 may make no more calls, so the others must have all that it owes them. */
	MPI_Gather(buffer, 1, MPI_CHAR, buffer + LARGE / 2, 1, MPI_CHAR, 2, MPI_COMM_WORLD);
	puts("connected");
	fflush(stdout);
	for (size_t i = 0; count > 1 && i < sizeof(mistakes) / sizeof(*mistakes); i++)
		if (!strcmp(arguments[1], mistakes[i].name))
			mistakes[i].make();
	MPI_Barrier(MPI_COMM_WORLD); /* meets */
	return MPI_Finalize();
}
