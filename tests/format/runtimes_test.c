/* Frames are given to the right runtime, and entries are spelled as the user wrote them. */
#include "format/runtimes.h"

#include "base/memory.h"
#include "expect.h"

#include <string.h>

static const struct {
	const char *file, *symbol, *runtime, *entry;
} frames[] = {
	{"/usr/lib/libmpi.so.40.30.4", "PMPI_Recv", "Open MPI", "MPI_Recv"},
	{"libmpi.so.40", "ompi_request_default_wait", "Open MPI", ""},
	{"libmpi.so.40", "ompi_mpi_finalize", "Open MPI", "MPI_Finalize"},
	{"libmpi_mpifh-gfortran.so.40.30.0", "ompi_comm_dup_f", "Open MPI", "MPI_Comm_dup"},
	{"libmpi_mpifh.so.40", "PMPI_WIN_FENCE", "Open MPI", "MPI_Win_fence"},
	{"libmpi_mpifh.so.40", "MPI_Recv_f08", "Open MPI", "MPI_Recv"},
	{"libmpi_mpifh.so.40", "mpi_recv__", "Open MPI", "MPI_Recv"},
	{"libmpi_usempif08.so.40", "mpi_allreduce_f08_", "Open MPI", "MPI_Allreduce"},
	{"mca_mtl_ofi.so", NULL, "Open MPI", ""},
	{"libopen-pal.so.80.0.6", "opal_progress", "Open MPI", ""},
	{"liboshmem.so.40", "pshmem_barrier_all", "Open MPI", "shmem_barrier_all"},
	{"libmpi.so.12.6.2", "PMPI_Send.part.0", "MPICH", "MPI_Send"},
	{"libmpi.so.12.6.2", "internal_Waitall", "MPICH", "MPI_Waitall"},
	{"libmpi.so.12.6.2", "MPIR_Wait", "MPICH", ""},
	{"libmpich.so.12.2.2", "PMPIX_Stream_irecv", "MPICH", "MPIX_Stream_irecv"},
	{"libmpifort.so.12", "pmpir_recv_f08ts_", "MPICH", "MPI_Recv"},
	{"libsma.so.0.0.0", "pshmem_long_wait_until", "Sandia OpenSHMEM", "shmem_long_wait_until"},
	{"libsma.so.0.0.0", "shmem_barrier_all_", "Sandia OpenSHMEM", "shmem_barrier_all"},
	{"libsma.so.0.0.0", "shmem_internal_sync_tree", "Sandia OpenSHMEM", ""},
	{"app", "gasnetc_ofi_poll", "GASNet", ""},
	{"app", "gasnete_amdbarrier_wait", "GASNet", "gasnet_barrier_wait"},
	{"app", "_gex_RMA_PutBlocking", "GASNet", "gex_RMA_PutBlocking"},
	{"app", "gex_Client_Init_GASNET_202330SEQpshmFAST", "GASNet", "gex_Client_Init"},
	{"libmercury.so.2.4.1", "HG_Forward", "Mercury", "HG_Forward"},
	{"libnccl-net-ofi.so", "nccl_net_ofi_isend", "NCCL", ""},
	{"libnccl.so.2", "pncclAllReduce", "NCCL", "ncclAllReduce"},
	{"libuct_ib.so.0.0.0", NULL, "UCX", ""},
	{"libucp.so.0", "ucp_tag_send_nbx", "UCX", "ucp_tag_send_nbx"},
	/* The user's own, however they sound. */
	{"app", "mpi_setup", NULL, ""},
	{"app", "MPI_helper", NULL, ""},
	{"app", "internal_Solve", NULL, ""},
	{"app", "shmem_attach", NULL, ""},
	{"libmpi_helpers.so", "exchange", NULL, ""},
	{"libnames.so", NULL, NULL, ""},
};

static void frames_are_known(void)
{
	for (size_t i = 0; i < countof(frames); i++) {
		struct phrase entry;
		const struct runtime *runtime = runtime_of_function(
			frames[i].symbol, runtime_of_library(frames[i].file), &entry);

		printf("%s in %s\n", frames[i].symbol ? frames[i].symbol : "?", frames[i].file);
		EXPECT(frames[i].runtime ? runtime && !strcmp(runtime->name, frames[i].runtime)
					 : !runtime);
		EXPECT(!strcmp(entry.text, frames[i].entry));
	}
}

int main(void)
{
	frames_are_known();
	return 0;
}
