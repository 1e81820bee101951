#include "fake_mpi.h"

#include <algorithm>
#include <vector>

static volatile int steps;

namespace halo
{
template <class Cell> struct Grid {
	__attribute__((always_inline)) void send(const std::vector<Cell> &) const
	{
		MPI_Send(); /* send */
		steps++;
	}

	__attribute__((noinline)) void exchange(const std::vector<Cell> &cells) const
	{
		send(cells); /* inlined */
		std::for_each(cells.begin(), cells.end(), [](Cell) {
			MPI_Recv(); /* lambda */
			steps++;
		});
	}
};
} // namespace halo

int main()
{
	MPI_Init();
	halo::Grid<double>().exchange({1}); /* first */
	halo::Grid<int>().exchange({1});
	return 0;
}
