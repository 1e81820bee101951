#include "format/runtimes.h"

#include "base/memory.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#define MPI_BINDINGS "?(P)MPI?(X)_* ?(p)mpi?(x)_* pmpi?(x)r_*_f08*"
#define SHMEM_BINDINGS "?(p)shmem?(x)_!(@(internal|transport|runtime|shr|util)_*)"
#define LIST(type, ...) ((const struct type[]){__VA_ARGS__, {0}})
#define ENTRIES(...) LIST(entry_points, __VA_ARGS__)
#define BITS(first, count) (((UINT64_C(1) << (count)) - 1) << (first))

/* From mtl_ofi_types.h. The tag is signed, and negative in collectives. */
#define OPEN_MPI_LAYOUT(tag_bits, source_bits, mode_names) \
	{ \
		.tag = BITS(0, (tag_bits)-1), .collective = BITS((tag_bits)-1, 1), \
		.passengers = BITS(tag_bits, 1), .acknowledgement = BITS((tag_bits) + 1, 1), \
		.source = BITS((tag_bits) + 2, source_bits), \
		.communicator = ~BITS(0, (tag_bits) + 2 + (source_bits)), .modes = (mode_names) \
	}

/* From ofi_types.h. A context is odd in collectives. The passengers are 0xe up to 4.0, 0xc in 4.1
 * and 0x18 since. */
#define MPICH_LAYOUT(tag_bits, source_bits, context_bits, passenger_bits) \
	{ \
		.tag = BITS(0, tag_bits), .source = BITS(tag_bits, source_bits), \
		.collective = BITS((tag_bits) + (source_bits), 1), \
		.communicator = BITS((tag_bits) + (source_bits) + 1, (context_bits)-1), \
		.acknowledgement = BITS((tag_bits) + (source_bits) + (context_bits), 1), \
		.passengers = UINT64_C(passenger_bits) \
			      << ((tag_bits) + (source_bits) + (context_bits)), \
		.hints_give_format = true \
	}

#define OPEN_MPI_PROVIDERS "OMPI_MCA_*_ofi_provider_??clude"

/* An entry with a name stands in for one that was inlined, or left by a tail call. */
/* clang-format off */
const struct runtime runtimes[] = {
	{
		.name = "Sandia OpenSHMEM",
		.libraries = "libsma.so*",
		.functions = "pshmem?(x)_* shmem_@(internal|transport|runtime)_*",
		.entries = ENTRIES({SHMEM_BINDINGS, NULL},
				   {"shmem_internal_init", "shmem_init"},
				   {"shmem_internal_@(finalize|shutdown)", "shmem_finalize"}),
		.other_ways = "XPMEM, CMA, Portals or UCX",
		.remedy = "Build it with --with-ofi, and without --with-xpmem and --with-cma.",
	},
	{
		.name = "GASNet",
		.libraries = "libgasnet[-_]*",
		.functions = "*(_)gasnet?([ceit])_* *(_)gex_* _GASNetT_*",
		.entries = ENTRIES({"gex_Client_Init_*", "gex_Client_Init"},
				   {"*(_)gasnet_* *(_)gex_*", NULL},
				   {"?(_)gasnet[ci]_AMPoll", "gasnet_AMPoll"},
				   {"gasnete_*barrier_wait", "gasnet_barrier_wait"},
				   {"gasnete_barrier_default", "gasnet_barrier"},
				   {"gasnetc_AMRequestShort[MV]", "gex_AM_RequestShort"},
				   {"gasnetc_AMRequestMedium[MV]", "gex_AM_RequestMedium"},
				   {"gasnetc_AMRequestLong[MV]", "gex_AM_RequestLong"},
				   {"gasnetc_AMReplyShort[MV]", "gex_AM_ReplyShort"},
				   {"gasnetc_AMReplyMedium[MV]", "gex_AM_ReplyMedium"},
				   {"gasnetc_AMReplyLong[MV]", "gex_AM_ReplyLong"},
				   {"gasnete_put?(_nb|_nbi)", "gex_RMA_Put"},
				   {"gasnete_get?(_nb|_nbi)", "gex_RMA_Get"},
				   {"gasnetc_exit", "gasnet_exit"}),
		.steerings = LIST(steering, {.name = "GASNET_SUPERNODE_MAXSIZE", .value = "1"}),
		.other_ways = "shared memory, or another conduit",
		.by_hand = "GASNET_SUPERNODE_MAXSIZE=1",
		.remedy = "Link the program with the ofi or the ibv conduit.",
		.no_shared_memory = "GASNET_SUPERNODE_MAXSIZE=1",
	},
	{
		.name = "Open MPI",
		.libraries = "libmpi.so.[2-9]0?(.*) liboshmem.so*",
		.parts = "libmpi_@(mpifh|usempi|cxx|java)* libopen[-_]@(pal|rte|orte|mpi)* "
			 "mca_*.so libmca_common_*",
		.functions = "ompi_* opal_* mca_@(pml|mtl|btl|osc|coll)_* PMPI_* pmpi_* "
			     "_ZN?(K)3MPI*",
		.entries = ENTRIES({MPI_BINDINGS " ompi_*_f " SHMEM_BINDINGS, NULL},
				   {"ompi_mpi_init", "MPI_Init"},
				   {"ompi_mpi_finalize", "MPI_Finalize"}),
		.layouts = LIST(tag_layout,
				OPEN_MPI_LAYOUT(32, 0, "auto ofi_tag_full"),
				OPEN_MPI_LAYOUT(32, 18, "auto ofi_tag_1"),
				OPEN_MPI_LAYOUT(20, 18, "ofi_tag_2")),
		.tag_mode = "OMPI_MCA_mtl_ofi_tag_mode",
		.collectives = LIST(collective_tag,
				    {-10, "allgather"}, {-11, "allgatherv"}, {-12, "allreduce"},
				    {-13, "alltoall"}, {-14, "alltoallv"}, {-15, "alltoallw"},
				    {-16, "barrier"}, {-17, "bcast"}, {-18, "exscan"},
				    {-19, "gather"}, {-20, "gatherv"}, {-21, "reduce"},
				    {-22, "reduce_scatter"}, {-23, "reduce_scatter_block"},
				    {-24, "scan"}, {-25, "scatter"}, {-26, "scatterv"}),
		/* These only exclude what would win over libfabric, so a job still runs where that
		 * is missing. They also lift the exclusions in Debian's configuration. */
		.steerings = LIST(steering,
			{.name = "OMPI_MCA_pml", .value = "^ucx,yalla"},
			{.name = "OMPI_MCA_mtl", .value = "^psm,psm2,portals4"},
			{.name = "OMPI_MCA_coll", .value = "^hcoll,ucc"},
			{.name = "OMPI_MCA_osc", .value = "^ucx"},
			/* The ofi btl of version 4 crashes on verbs. It also reads a list that is
			 * meant for the mtl too late, and then takes a provider without atomics. */
			{.name = "OMPI_MCA_osc_rdma_btls", .value = "ofi", .without_devices = true},
			{.name = "OMPI_MCA_btl", .value = "^uct,openib", .without_devices = true,
			 .rivals = OPEN_MPI_PROVIDERS},
			/* Plain tcp fails on a host with only loopback. The btl needs sockets. */
			{.name = "OMPI_MCA_opal_common_ofi_provider_include",
			 .value = "efa,cxi,opx,psm,gni,verbs,tcp;ofi_rxm,sockets",
			 .rivals = OPEN_MPI_PROVIDERS}),
		.other_ways = "shared memory, UCX or its own TCP",
		.by_hand = "--mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include PROVIDER",
		.remedy = "See that ompi_info lists mtl ofi, and that fi_info -c FI_TAGGED "
			  "lists a provider.",
		.no_shared_memory = "OMPI_MCA_pml=@(cm|^ucx,yalla)",
		.tags_carry_all = true,
	},
	{
		.name = "MPICH",
		.libraries = "libmpi.so.@(0|12)?(.*) libmpich.so* "
			     "libmpi_@(abi|cray|gnu|intel|nvidia)*",
		.parts = "libmpi@(ch|fort|cxx)*",
		.functions = "MPI@(R|C|D|DI|DIG|DU|I)_*",
		.entries = ENTRIES({MPI_BINDINGS " internal_[[:upper:]]*", NULL}),
		.layouts = LIST(tag_layout,
				MPICH_LAYOUT(31, 0, 20, 0x18), MPICH_LAYOUT(31, 0, 20, 0xc),
				MPICH_LAYOUT(31, 0, 20, 0xe),
				/* On cxi. */
				MPICH_LAYOUT(20, 0, 20, 0x18), MPICH_LAYOUT(20, 0, 20, 0xc),
				/* Without completion data. */
				MPICH_LAYOUT(19, 23, 16, 0x18), MPICH_LAYOUT(20, 23, 16, 0x18),
				MPICH_LAYOUT(20, 24, 16, 0xc), MPICH_LAYOUT(20, 24, 16, 0xe)),
		.collectives = LIST(collective_tag,
				    {1, "barrier"}, {2, "bcast"}, {3, "gather"}, {4, "gatherv"},
				    {5, "scatter"}, {6, "scatterv"}, {7, "allgather"},
				    {8, "allgatherv"}, {9, "alltoall"}, {10, "alltoallv"},
				    {11, "reduce"}, {14, "allreduce"}, {17, "reduce_scatter"},
				    {20, "scan"}, {24, "exscan"}, {25, "alltoallw"},
				    {28, "reduce_scatter_block"}),
		.steerings = LIST(steering,
			{.name = "MPIR_CVAR_CH4_NETMOD", .value = "ofi",
			 .rivals = "@(MPICH|MPIR_PARAM)_CH4_NETMOD", .library = "libfabric.so*"},
			{.name = "MPIR_CVAR_NOLOCAL", .value = "1",
			 .rivals = "@(MPICH|MPIR_CVAR|MPIR_PARAM)_NO?(_)LOCAL"},
			/* Software providers buffer any send, where shared memory would not. */
			{.name = "MPIR_CVAR_CH4_OFI_EAGER_THRESHOLD", .value = "65536",
			 .without_devices = true}),
		.other_ways = "shared memory or UCX",
		.by_hand = "MPIR_CVAR_CH4_NETMOD=ofi MPIR_CVAR_NOLOCAL=1",
		.remedy = "Use a build whose device is ch4:ofi; mpichversion shows that.",
		.no_shared_memory = "MPIR_CVAR_NO?(_)LOCAL=@(1|[Yy]es|[Tt]rue|on) I_MPI_FABRICS=ofi",
	},
	{
		.name = "Mercury",
		.libraries = "libmercury* libna?(_debug).so*",
		.parts = "libna_plugin_*",
		.functions = "HG_[[:upper:]][[:lower:]]* hg_core_* na_ofi_* "
			     "NA_@(Msg_*|Put|Get|Poll*|Progress)",
		.entries = ENTRIES({"HG_* NA_*", NULL}),
		.other_ways = "its sm or ucx plugin",
		.remedy = "Give HG_Init an ofi+ protocol, and leave auto_sm off.",
	},
	{
		.name = "NCCL",
		.libraries = "lib[nr]ccl.so*",
		.parts = "lib[nr]ccl-net* libnccom-net*",
		.functions = "nccl_?(net_)ofi_*",
		.entries = ENTRIES({"?(p)nccl@(AllReduce|AllGather|Broadcast|Bcast|Send|Recv) "
				    "?(p)ncclReduce?(Scatter) ?(p)ncclGroupEnd "
				    "?(p)ncclComm@(InitRank?(Config)|InitAll|Split|Destroy|Abort)",
				    NULL}),
		.steerings = LIST(steering, {.name = "NCCL_P2P_DISABLE", .value = "1"},
				  {.name = "NCCL_SHM_DISABLE", .value = "1"},
				  {.name = "NCCL_NVLS_ENABLE", .value = "0"}),
		.other_ways = "NVLink, PCIe, shared memory or sockets",
		.by_hand = "NCCL_P2P_DISABLE=1 NCCL_SHM_DISABLE=1",
		.remedy = "Install its plugin for libfabric; NCCL_DEBUG=INFO shows what it uses.",
		.no_shared_memory = "NCCL_P2P_DISABLE=1",
	},
	{
		.name = "UCX",
		.libraries = "libucp.so*",
		.parts = "libuc[mst].so* libuc[mst]_*",
		.functions = "ucp_@(worker|ep|tag|am|proto|request|wireup)_* "
			     "uct_@(ib|rc|ud|dc|mm|tcp)_*",
		.entries = ENTRIES({"uc[pt]_*", NULL}),
		/* Its mlx5 transports drive the device without verbs. */
		.steerings = LIST(steering,
			{.name = "UCX_TLS", .value = "^sm,tcp,rc_mlx5,dc_mlx5,ud_mlx5",
			 .device = "mlx5_*"},
			{.name = "UCX_TLS", .value = "^sm,tcp", .device = "*"}),
		.greets_on_fabric = true,
		.other_ways = "shared memory, TCP or its mlx5 transports",
		.by_hand = "UCX_TLS=rc_verbs,ud_verbs,self",
		.remedy = "It needs a verbs device with an active port; ucx_info -d lists those.",
		.no_shared_memory = "UCX_TLS=^*@(sm|shm)* UCX_TLS=!(^*|*@(sm|shm|mm|posix|sysv|all)*)",
	},
	{0},
};
/* clang-format on */

bool patterns_fit(const char *patterns, const char *text)
{
	for (const char *at = patterns; at && *at; at += strcspn(at, " "), at += *at == ' ')
		if (!fnmatch(phrase("%.*s", (int)strcspn(at, " "), at).text, text, FNM_EXTMATCH))
			return true;
	return false;
}

const struct runtime *runtime_named(const char *name)
{
	for (const struct runtime *runtime = runtimes; runtime->name; runtime++)
		if (!strcmp(runtime->name, name))
			return runtime;
	return NULL;
}

const struct runtime *runtime_of_library(const char *file_name)
{
	for (const struct runtime *runtime = runtimes; runtime->name; runtime++)
		if (patterns_fit(runtime->libraries, basename(file_name)) ||
		    patterns_fit(runtime->parts, basename(file_name)))
			return runtime;
	return NULL;
}

static void drop_suffix(char *text, const char *suffix)
{
	size_t length = strlen(text);

	if (length > strlen(suffix) && !strcmp(text + length - strlen(suffix), suffix))
		text[length - strlen(suffix)] = 0;
}

/* The name in the standard, for one of a profiling interface or a Fortran binding. */
static struct phrase spell(const char *symbol)
{
	static const char *const suffixes[] = {"_", "_", "_f08ts", "_f08", "_f"};
	struct phrase name = phrase("%s", symbol + strspn(symbol, "_"));

	for (size_t i = 0; i < countof(suffixes); i++)
		drop_suffix(name.text, suffixes[i]);
	if (!patterns_fit(MPI_BINDINGS " ompi_* internal_*", symbol) || !strchr(name.text, '_'))
		return phrase("%s", name.text + (*name.text == 'p'));

	char *call = strchr(name.text, '_') + 1;

	for (char *at = call; *at; at++)
		*at = (char)(at == call ? toupper((unsigned char)*at)
					: tolower((unsigned char)*at));
	return phrase("MPI%s_%s", patterns_fit("?([Pp])@(MPIX|mpix)*", symbol) ? "X" : "", call);
}

const struct runtime *runtime_of_function(const char *symbol, const struct runtime *of_its_library,
					  struct phrase *entry)
{
	const struct runtime *runtime = of_its_library;

	*entry = (struct phrase){{0}};
	if (!symbol)
		return runtime;

	/* Without a version, or the mark of a part that the compiler split off. */
	struct phrase name = phrase("%.*s", (int)strcspn(symbol, ".@"), symbol);

	for (const struct runtime *row = runtimes; !runtime && row->name; row++)
		if (patterns_fit(row->functions, name.text))
			runtime = row;
	for (const struct entry_points *at = runtime ? runtime->entries : NULL; at && at->pattern;
	     at++)
		if (patterns_fit(at->pattern, name.text)) {
			*entry = at->name ? phrase("%s", at->name) : spell(name.text);
			break;
		}
	return runtime;
}

enum runtime_call_role runtime_call_role(const char *entry)
{
	static const char *const patterns[] = {
		[RUNTIME_TEST] =
			"MPI_@(Test?(all|any|some)|I?(m)probe|Request_get_status*|Win_test) "
			"shmem*_test* gex_@(Event|NBI)_Test* gasnet_@(AMPoll|*try*) "
			"ucp_worker_progress",
		[RUNTIME_COLLECTIVE] =
			"MPI_?(All|Neighbor_all)@([Gg]ather|[Ss]catter|[Rr]educe|toall|Bcast|Scan|"
			"Exscan)* "
			"MPI_Comm_@(dup|split|create)* MPI_Win_@(fence|create|allocate|free)* "
			"shmem*_@(broadcast|?(f)collect|alltoall|reduce|to_all|malloc|free)* "
			"gex_Coll_*",
		[RUNTIME_BARRIER] = "*_[Bb]arrier* shmem_?(team_)sync*",
		[RUNTIME_STARTS] = "@(MPI|shmem|gasnet|gex_Client)_[Ii]nit?(_thread)",
		[RUNTIME_ENDS] =
			"@(MPI|MPI_Session|shmem|gasnet|HG|NA)_@([Ff]inalize|?(global_)exit) "
			"ncclCommDestroy ucp_@(cleanup|worker_destroy)"};

	for (enum runtime_call_role role = RUNTIME_ENDS; role; role--)
		if (patterns_fit(patterns[role], entry))
			return role;
	return RUNTIME_OTHER;
}
