#include "format/runtimes.h"

#include "base/memory.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#define MPI_BINDINGS "?(P)MPI?(X)_* ?(p)mpi?(x)_* pmpi?(x)r_*_f08*"
#define SHMEM_BINDINGS "?(p)shmem?(x)_!(@(internal|transport|runtime|shr|util)_*)"
#define ENTRIES(...) ((const struct entry_points[]){__VA_ARGS__, {NULL, NULL}})

/* A runtime that may lie on another comes before it. An entry with a name stands in for one that
 * was inlined, or left by a tail call. */
static const struct runtime runtimes[] = {
	{
		.name = "Open MPI",
		.libraries = "libmpi.so.[2-9]0?(.*) libmpi_@(mpifh|usempi|cxx|java)* liboshmem.so* "
			     "libopen[-_]@(pal|rte|orte|mpi)* mca_*.so libmca_common_*",
		.functions =
			"ompi_* opal_* mca_@(pml|mtl|btl|osc|coll)_* PMPI_* pmpi_* _ZN?(K)3MPI*",
		.entries = ENTRIES({MPI_BINDINGS " ompi_*_f " SHMEM_BINDINGS, NULL},
				   {"ompi_mpi_init", "MPI_Init"},
				   {"ompi_mpi_finalize", "MPI_Finalize"}),
	},
	{
		.name = "MPICH",
		.libraries = "libmpi.so.@(0|12)?(.*) libmpi@(ch|fort|cxx)* "
			     "libmpi_@(abi|cray|gnu|intel|nvidia)*",
		.functions = "MPI@(R|C|D|DI|DIG|DU|I)_*",
		.entries = ENTRIES({MPI_BINDINGS " internal_[[:upper:]]*", NULL}),
	},
	{
		.name = "Sandia OpenSHMEM",
		.libraries = "libsma.so*",
		.functions = "pshmem?(x)_* shmem_@(internal|transport|runtime)_*",
		.entries = ENTRIES({SHMEM_BINDINGS, NULL}, {"shmem_internal_init", "shmem_init"},
				   {"shmem_internal_@(finalize|shutdown)", "shmem_finalize"}),
	},
	{
		.name = "GASNet",
		.libraries = "libgasnet[-_]*",
		.functions = "*(_)gasnet?([ceit])_* *(_)gex_* _GASNetT_*",
		.entries = ENTRIES(
			{"gex_Client_Init_*", "gex_Client_Init"}, {"*(_)gasnet_* *(_)gex_*", NULL},
			{"?(_)gasnet[ci]_AMPoll", "gasnet_AMPoll"},
			{"gasnete_*barrier_wait", "gasnet_barrier_wait"},
			{"gasnete_barrier_default", "gasnet_barrier"},
			{"gasnetc_AMRequestShort[MV]", "gex_AM_RequestShort"},
			{"gasnetc_AMRequestMedium[MV]", "gex_AM_RequestMedium"},
			{"gasnetc_AMRequestLong[MV]", "gex_AM_RequestLong"},
			{"gasnete_put?(_nb|_nbi)", "gex_RMA_Put"},
			{"gasnete_get?(_nb|_nbi)", "gex_RMA_Get"}, {"gasnetc_exit", "gasnet_exit"}),
	},
	{
		.name = "Mercury",
		.libraries = "libmercury* libna?(_debug).so* libna_plugin_*",
		.functions = "HG_[[:upper:]][[:lower:]]* hg_core_* na_ofi_* "
			     "NA_@(Msg_*|Put|Get|Poll*|Progress)",
		.entries = ENTRIES({"HG_* NA_*", NULL}),
	},
	{
		.name = "NCCL",
		.libraries = "lib[nr]ccl.so* lib[nr]ccl-net* libnccom-net*",
		.functions = "nccl_?(net_)ofi_*",
		.entries = ENTRIES({"?(p)nccl@(AllReduce|AllGather|Broadcast|Bcast|Send|Recv) "
				    "?(p)ncclReduce?(Scatter) ?(p)ncclGroupEnd "
				    "?(p)ncclComm@(InitRank?(Config)|InitAll|Split|Destroy|Abort)",
				    NULL}),
	},
	{
		.name = "UCX",
		.libraries = "libuc[mpst].so* libuc[mst]_*",
		.functions = "ucp_@(worker|ep|tag|am|proto|request|wireup)_* "
			     "uct_@(ib|rc|ud|dc|mm|tcp)_*",
		.entries = ENTRIES({"uc[pt]_*", NULL}),
	},
};

static bool fits(const char *patterns, const char *text)
{
	for (const char *at = patterns; *at; at += strcspn(at, " "), at += *at == ' ')
		if (!fnmatch(phrase("%.*s", (int)strcspn(at, " "), at).text, text, FNM_EXTMATCH))
			return true;
	return false;
}

const struct runtime *runtime_of_library(const char *file_name)
{
	for (size_t i = 0; i < countof(runtimes); i++)
		if (fits(runtimes[i].libraries, basename(file_name)))
			return &runtimes[i];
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
	if (!fits(MPI_BINDINGS " ompi_* internal_*", symbol) || !strchr(name.text, '_'))
		return phrase("%s", name.text + (*name.text == 'p'));

	char *call = strchr(name.text, '_') + 1;

	for (char *at = call; *at; at++)
		*at = (char)(at == call ? toupper((unsigned char)*at)
					: tolower((unsigned char)*at));
	return phrase("MPI%s_%s", fits("?([Pp])@(MPIX|mpix)*", symbol) ? "X" : "", call);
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

	for (size_t i = 0; !runtime && i < countof(runtimes); i++)
		if (fits(runtimes[i].functions, name.text))
			runtime = &runtimes[i];
	for (const struct entry_points *at = runtime ? runtime->entries : NULL; at && at->pattern;
	     at++)
		if (fits(at->pattern, name.text)) {
			*entry = at->name ? phrase("%s", at->name) : spell(name.text);
			break;
		}
	return runtime;
}
