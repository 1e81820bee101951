/* Frames are given to the right runtime, and entries and tags are told as the user wrote them. */
#include "format/runtimes.h"

#include "base/memory.h"
#include "expect.h"
#include "format/ofi.h"
#include "format/writer.h"

#include <inttypes.h>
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

/* What a tape says of its tags. */
struct start {
	const char *runtime;
	bool has_hints;
	uint64_t format, data_size;
	const char *mode;
};

static const struct start open_mpi = {"Open MPI", true, .data_size = 4},
			  open_mpi_1 = {"Open MPI", true, .mode = "ofi_tag_1"},
			  open_mpi_2 = {"Open MPI", true, .mode = "ofi_tag_2"},
			  open_mpi_1_or_2 = {"Open MPI", .has_hints = true},
			  mpich = {"MPICH", true, .format = 0xc000007fffffff},
			  mpich_4_0 = {"MPICH", true, .format = 0x7000007fffffff},
			  mpich_cxi = {"MPICH", true, .format = 0x1800000fffff},
			  mpich_unhinted = {.runtime = "MPICH"},
			  mpich_derived = {"MPICH", true, .format = 0xaaaaaaaaaaaaaaaa},
			  mercury = {.runtime = "Mercury"};

enum { NO_DATA = -1 };

static const struct {
	const struct start *start;
	uint64_t tag, ignore;
	int64_t data;
	const char *meaning;
} posts[] = {
	{&open_mpi, 0x2a, 0, 1, "tag 42 from 1"},
	{&open_mpi, 0x2a, 0x100000000, NO_DATA, "tag 42"},
	{&open_mpi, 0, 0x17fffffff, NO_DATA, "any tag"},
	{&open_mpi, 0x10000002d, 0, 1, "tag 45 from 1"},
	{&open_mpi, 0x20000002d, 0, NO_DATA, "acknowledgement of tag 45"},
	{&open_mpi, 0xc0000002e, 0, 0, "tag 46 from 0 in 3"},
	{&open_mpi, 0xcfffffff0, 0, 1, "barrier from 1 in 3"},
	{&open_mpi, 0xffffffe0, 0, 1, "internal from 1"},
	{&open_mpi_1, 0x3000040000002e, 0, NO_DATA, "tag 46 from 1 in 3"},
	{&open_mpi_1, 0x2c, 0xffffd00000000, NO_DATA, "tag 44 from any"},
	{&open_mpi_2, 0x4ffff4, 0, NO_DATA, "allreduce from 1"},
	{&open_mpi_1_or_2, 0x40002a, 0x100000, NO_DATA, "tag 42 from 1"},
	{&mpich, 0x2b, 0xc0000000000000, NO_DATA, "tag 43"},
	{&mpich, 0, 0xc000007fffffff, NO_DATA, "any tag"},
	{&mpich, 0x4000000000002d, 0, 1, "tag 45 from 1"},
	{&mpich, 0x8000000000002d, 0, 0x10000000000002, "tag 45 from 2"},
	{&mpich, 0x800000000002d, 0, NO_DATA, "acknowledgement of tag 45"},
	{&mpich, 0xf80000002e, 0, 0, "tag 46 from 0 in 248"},
	{&mpich, 0x8000000e, 0, 1, "allreduce from 1"},
	{&mpich, 0x10780000000001, 0, 0, "internal in 30720"},
	{&mpich_4_0, 0x1000000000002d, 0, 1, "tag 45 from 1"},
	{&mpich_cxi, 0x10000e, 0, 1, "allreduce from 1"},
	{&mpich_unhinted, 0x2a, 0, 1, "tag 42 from 1"},
	/* Several layouts fit and disagree, or none does. */
	{&open_mpi_1_or_2, 0x40002a, 0, NO_DATA, "unsure"},
	{&mpich_unhinted, 0x8000000e, 0, 1, "unsure"},
	{&mpich_derived, 0x2a, 0, 1, "unsure"},
	{&open_mpi, 0x2a, 0, NO_DATA, "unsure"},
	{&open_mpi, 0x2a, 0xff, NO_DATA, "unsure"},
	{&mercury, 0x2a, 0, NO_DATA, "unsure"},
};

static void add_setting(struct record_list *list, const char *name, const char *value)
{
	union record_buffer room;
	struct setting_record *setting = record_start(&room, CALL_SETTING, 1);

	setting->name = record_attach_text(&room.head, name);
	setting->value = record_attach_text(&room.head, value);
	record_list_add(list, &room.head);
}

static struct tape *tape_with(const struct start *start)
{
	struct writer *writer = writer_start(0);
	struct record_list facts = {0}, calls = {0};
	union record_buffer room;

	record_start(&room, CALL_PROCESS, 1);
	record_list_add(&facts, &room.head);
	add_setting(&facts, SETTING_RUNTIME, start->runtime);
	if (start->mode)
		add_setting(&facts, "OMPI_MCA_mtl_ofi_tag_mode", start->mode);
	writer_add_thread(writer, THREAD_NONE, &facts);

	struct info_record *hints = record_start(&room, CALL_HINTS, 2);

	hints->caps = start->has_hints ? OFI_TAGGED : OFI_RMA;
	hints->mem_tag_format = start->format;
	hints->cq_data_size = start->data_size;
	record_list_add(&calls, &room.head);
	writer_add_thread(writer, 1, &calls);
	return writer_finish(writer, "made up");
}

static struct phrase say(const struct envelope *envelope)
{
	struct phrase text =
		envelope->acknowledges ? phrase("acknowledgement of tag %" PRId64, envelope->tag)
		: envelope->internal
			? phrase("%s", envelope->collective ? envelope->collective : "internal")
		: envelope->any_tag ? phrase("any tag")
				    : phrase("tag %" PRId64, envelope->tag);

	if (envelope->any_source)
		phrase_add(&text, " from any");
	if (envelope->has_source)
		phrase_add(&text, " from %" PRId64, envelope->source);
	if (envelope->communicator)
		phrase_add(&text, " in %" PRId64, envelope->communicator);
	return text;
}

static void tags_are_decoded(void)
{
	for (size_t i = 0; i < countof(posts); i++) {
		struct tape *tape = tape_with(posts[i].start);
		struct envelope envelope;
		struct phrase meaning =
			runtime_decode_tag(tag_reader_of(tape), posts[i].tag, posts[i].ignore,
					   posts[i].data != NO_DATA, (uint64_t)posts[i].data,
					   &envelope)
				? say(&envelope)
				: phrase("unsure");

		printf("%#" PRIx64 " is %s\n", posts[i].tag, meaning.text);
		EXPECT(!strcmp(meaning.text, posts[i].meaning));
		tape_close(tape);
	}
}

int main(void)
{
	frames_are_known();
	tags_are_decoded();
	return 0;
}
