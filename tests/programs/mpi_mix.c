/* Point-to-point, collective and one-sided calls of MPI, with their results checked. */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

enum { LARGEST = 64 * 1024, SHARES = 64 * 100, ROUNDS = 3, LIFETIME_SECONDS = 60 };

static int rank, ranks, next, previous;
static int out[LARGEST], in[LARGEST];

static void fill(int count, int seed)
{
	for (int i = 0; i < count; i++)
		out[i] = seed * 1000003 + i;
}

static bool holds(const int *values, int count, int seed)
{
	for (int i = 0; i < count; i++)
		if (values[i] != seed * 1000003 + i)
			return false;
	return true;
}

static bool point_to_point(int round)
{
	bool right = true;

	for (int count = 1; count <= LARGEST; count *= 16) {
		MPI_Request request;
		MPI_Status status;

		fill(count, round + rank);
		MPI_Isend(out, count, MPI_INT, next, count % 1000, MPI_COMM_WORLD, &request);
		MPI_Probe(MPI_ANY_SOURCE, count % 1000, MPI_COMM_WORLD, &status);
		MPI_Recv(in, count, MPI_INT, status.MPI_SOURCE, status.MPI_TAG, MPI_COMM_WORLD,
			 &status);
		MPI_Wait(&request, &status);
		right &= holds(in, count, round + previous);
	}
	return right;
}

static bool collectives(int round)
{
	int sum;

	fill(SHARES, rank ? -1 : round);
	MPI_Bcast(out, SHARES, MPI_INT, 0, MPI_COMM_WORLD);
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	MPI_Alltoall(out, 100, MPI_INT, in, 100, MPI_INT, MPI_COMM_WORLD);
	MPI_Barrier(MPI_COMM_WORLD);
	return holds(out, SHARES, round) && sum == ranks * (ranks - 1) / 2 &&
	       in[0] == out[(size_t)rank * 100];
}

static bool one_sided(int round, MPI_Win window, const int *memory)
{
	enum { COUNT = 4096 };
	int one = 1, before;

	fill(COUNT, round + rank);
	MPI_Win_fence(0, window);
	MPI_Put(out, COUNT, MPI_INT, next, 0, COUNT, MPI_INT, window);
	MPI_Win_fence(0, window);
	MPI_Get(in, COUNT, MPI_INT, next, 0, COUNT, MPI_INT, window);
	MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
	MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
	MPI_Fetch_and_op(&one, &before, MPI_INT, 0, COUNT, MPI_SUM, window);
	MPI_Win_unlock(0, window);
	return holds(in, COUNT, round + rank) && holds(memory, COUNT, round + previous);
}

int main(int count, char **arguments)
{
	static int memory[LARGEST];
	bool right = true;
	MPI_Win window;

	alarm(LIFETIME_SECONDS);
	MPI_Init(&count, &arguments);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	next = (rank + 1) % ranks;
	previous = (rank + ranks - 1) % ranks;
	MPI_Win_create(memory, sizeof(memory), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
	for (int round = 0; round < ROUNDS; round++) {
		right &= point_to_point(round);
		right &= collectives(round);
		right &= one_sided(round, window, memory);
	}
	MPI_Win_free(&window);
	MPI_Finalize();
	if (!right)
		printf("rank %d got wrong data\n", rank);
	return !right;
}
